"""Deleting a request, and taking its data back out of its target."""
