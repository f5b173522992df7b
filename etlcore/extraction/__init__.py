"""What a request reads, and how that is cut into packages."""
