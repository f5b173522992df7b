"""What publishing a held request would do."""
