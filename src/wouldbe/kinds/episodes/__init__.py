"""Several decisions in a row, each of which may change what follows."""
