"""What each policy would choose, and where the logging policy supports that."""
