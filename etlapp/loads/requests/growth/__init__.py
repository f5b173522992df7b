"""What a request offers when its source has outgrown a field or gained a column."""
