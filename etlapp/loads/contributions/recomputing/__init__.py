"""Contributions for a load that has none, and whether its target agrees with them."""
