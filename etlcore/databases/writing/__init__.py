"""Writing a table, in the ways that all databases share."""
