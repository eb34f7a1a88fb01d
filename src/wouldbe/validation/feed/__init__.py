"""Checks of the table of reward events."""
