"""Expressions: parsed, checked against a closed list of functions, and run as column operations."""
