"""Tells a file's totals, subtotals and notes from its records, whatever its format."""
