"""A source's first records, and running a draft's code on them."""
