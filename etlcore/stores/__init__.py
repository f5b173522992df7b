"""Stores as lists of immutable Parquet files: activating, reading and querying them."""
