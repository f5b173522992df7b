"""Loads that read from an append store."""
