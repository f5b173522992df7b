"""Setting up a home, serving it, and looking after it: backups, housekeeping and the integrity check."""
