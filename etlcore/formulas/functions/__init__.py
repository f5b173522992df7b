"""One module for each family of functions. A function is one entry, with its help and its example."""
