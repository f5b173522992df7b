"""Cutting a source's records into packages, keeping groups together, and typing them."""
