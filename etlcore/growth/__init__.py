"""Fields that a later file has outgrown, columns that it has gained, and the step that follows them."""
