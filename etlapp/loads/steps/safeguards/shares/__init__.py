"""Targets that several loads fill: whose rows are whose."""
