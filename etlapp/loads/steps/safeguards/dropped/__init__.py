"""Rows whose record has been dropped, or has left its source."""
