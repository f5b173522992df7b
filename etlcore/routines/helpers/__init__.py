"""What routines do most, on single values and on Series alike."""
