"""Holding a target against what a load makes of its whole source."""
