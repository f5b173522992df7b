"""What a worker does for a request: extraction, transformation of each package, and publishing."""
