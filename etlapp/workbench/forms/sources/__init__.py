"""The forms of a source, of its checker, and of the way from a file or a table to a load."""
