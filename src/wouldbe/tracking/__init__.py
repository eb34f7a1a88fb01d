"""Delivers runs and learned policies to MLflow."""
