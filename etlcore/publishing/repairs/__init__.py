"""The computations of a rebuild, an undo and a removal."""
