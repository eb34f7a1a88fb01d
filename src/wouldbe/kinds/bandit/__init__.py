"""One decision a row, among a fixed list of actions."""
