"""One decision a row, where the action is a number such as a price."""
