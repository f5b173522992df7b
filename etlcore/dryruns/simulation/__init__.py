"""Trying a draft on real records, and showing what it does to them."""
