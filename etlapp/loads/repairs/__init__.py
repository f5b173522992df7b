"""Rebuild, undo and remove, and the snapshots that replace earlier rows in the same way."""
