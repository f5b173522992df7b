"""The steps by which a file that has no declared fields gets a source."""
