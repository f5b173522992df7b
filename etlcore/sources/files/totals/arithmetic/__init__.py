"""Finding the figures that are sums or differences of others."""
