"""What `init` and `demo` need: a proposed config, and a simulated log."""
