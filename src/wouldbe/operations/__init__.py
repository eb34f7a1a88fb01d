"""What outlives a run: stored results, their history, and their delivery to MLflow."""
