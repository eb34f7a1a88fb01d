"""Finds the columns whose rows are not independent, in a log that declares no cluster."""
