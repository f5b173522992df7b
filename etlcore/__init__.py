"""The engine: Arrow tables and a frozen plan in, results out."""
