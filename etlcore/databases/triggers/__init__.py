"""Triggers that log the keys of changed rows, and reading that log."""
