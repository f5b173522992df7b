"""What a late, replaced or corrected file does to a target."""
