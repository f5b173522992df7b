"""JSON Lines, and JSON documents that hold their records in an array."""
