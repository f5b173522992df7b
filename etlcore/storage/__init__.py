"""Where files lie, how many rows are held at a time, and the DuckDB connection that reads them."""
