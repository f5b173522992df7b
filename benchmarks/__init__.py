"""Loadlight against its peers and against itself. docs/performance.md has the method and the figures."""
