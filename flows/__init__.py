"""The Prefect flow, and what it runs on: a server, a schedule, a cluster."""
