"""What a delta from a store stages: the changes, and the records that it reworks."""
