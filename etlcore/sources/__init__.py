"""Where records come from. Each kind of source has a folder here, and an entry in `kinds`."""
