"""How a file writes numbers and dates: finding that out, and rewriting cells in canonical form."""
