"""The form of a destination, and that of each built-in kind."""
