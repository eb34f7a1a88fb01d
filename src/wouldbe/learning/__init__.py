"""Policies learned from the log."""
