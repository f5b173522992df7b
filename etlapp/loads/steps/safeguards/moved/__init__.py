"""Rows that a record leaves behind when it goes to another key of the target."""
