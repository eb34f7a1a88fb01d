"""Finds the columns whose rows are not independent, beyond any cluster that is declared."""
