"""What can be told about users' code without running it."""
