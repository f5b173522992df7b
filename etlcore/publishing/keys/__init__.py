"""The keys that requests write: whose they are, how they are spelled, and where they collide."""
