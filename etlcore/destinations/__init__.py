"""Targets outside Loadlight: one module for each kind, and what the kinds share."""
