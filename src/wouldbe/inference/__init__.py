"""From per-row terms to estimates and intervals. NumPy and SciPy only."""
