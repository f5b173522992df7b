"""Loadlight against its peers and itself. docs/reference/performance.md has the method and the figures."""
