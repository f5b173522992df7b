"""An extractor that a user has written in Python as a source."""
