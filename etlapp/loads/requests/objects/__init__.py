"""Renaming and deleting objects that requests have used."""
