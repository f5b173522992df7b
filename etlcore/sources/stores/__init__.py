"""A store as the source of a load."""
