"""Keeping later requests from bringing back what was undone or removed, and from taking it back twice."""
