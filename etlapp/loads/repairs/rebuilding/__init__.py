"""Rebuilds a load that is no delta from a store, from its source or from what its requests have read."""
