"""A database table or query as a source, read whole, by a generic delta or by triggers."""
