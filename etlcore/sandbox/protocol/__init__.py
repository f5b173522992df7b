"""What crosses between a worker, its launcher and their children."""
