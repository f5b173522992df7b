"""A target's keys: which were written, and which have grown or are spelled in another way."""
