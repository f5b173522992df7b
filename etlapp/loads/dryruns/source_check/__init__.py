"""Trying a source, and proposing one for a file or a table."""
