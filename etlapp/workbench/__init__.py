"""All the pages on which objects are modelled."""
