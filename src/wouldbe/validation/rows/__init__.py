"""Checks of single rows, of how they were selected, and of the SQL that reads them."""
