"""The `wouldbe` command."""
