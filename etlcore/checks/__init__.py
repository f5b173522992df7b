"""Finds what is wrong with a flow before it is activated. No user code runs here."""
