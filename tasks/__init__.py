"""Prefect tasks, one file a stage. The work itself is the library's."""
