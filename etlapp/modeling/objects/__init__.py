"""What is done to whole objects: creating, copying, renaming, deleting, and changing single settings."""
