"""Rejected records: how they get into a load's error stack, what people do to them, and their repost."""
