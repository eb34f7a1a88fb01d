"""Checks that outcomes have arrived, and of the table of reward events."""
