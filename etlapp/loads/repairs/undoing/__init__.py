"""Taking one request out of its target."""
