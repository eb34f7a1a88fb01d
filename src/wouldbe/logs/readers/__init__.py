"""Files and queries, read as Parquet parts."""
