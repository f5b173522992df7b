"""Looking after a home: housekeeping, backups and the integrity check."""
