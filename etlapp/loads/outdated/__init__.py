"""Loads whose rows are no longer what the present definitions and looked-up values would give."""
