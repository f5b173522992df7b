"""Which files a request reads, and in which order."""
