"""A store's rows as a table and as files."""
