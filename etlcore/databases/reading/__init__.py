"""Reading a table or a query, in the ways that all databases share."""
