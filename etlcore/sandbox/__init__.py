"""The confined processes in which users' code runs, and the worker's end of them."""
