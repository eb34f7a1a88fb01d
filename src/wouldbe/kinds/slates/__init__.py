"""Several items shown together, a row for each position."""
