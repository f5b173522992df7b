"""Recognising records and amounts that a target has been given before."""
