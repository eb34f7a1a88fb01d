"""What outlives a run: its record in the home, and the history that records make."""
