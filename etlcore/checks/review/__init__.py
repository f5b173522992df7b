"""Warns of what can make a delta load drift from a full load."""
