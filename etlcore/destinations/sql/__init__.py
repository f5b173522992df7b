"""A database table as a destination."""
