"""Other people's databases: reaching them, reading them, and following their changes."""
