"""Whether a delta that starts at its pointer leaves the target whole."""
