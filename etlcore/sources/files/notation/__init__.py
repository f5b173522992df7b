"""Finding out how a file writes numbers and dates."""
