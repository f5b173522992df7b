"""What differs between databases when they are read."""
