"""Users' code: checked without running it, and run in a child process."""
