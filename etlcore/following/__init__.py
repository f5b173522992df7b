"""Which keys of which stores each record has looked up, and which records a change of them affects."""
