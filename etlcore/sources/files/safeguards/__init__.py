"""Noticing, while a file is read, that its values may not mean what they seem to."""
