"""Renders a result for people: a page, a notebook cell, a terminal, a data frame."""
