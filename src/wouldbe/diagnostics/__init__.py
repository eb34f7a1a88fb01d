"""Numbers that say how far the estimates can be trusted."""
