"""Records that would count twice, or overwrite each other."""
