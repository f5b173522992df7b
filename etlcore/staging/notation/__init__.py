"""How a file writes numbers and dates, and its cells rewritten in canonical form."""
