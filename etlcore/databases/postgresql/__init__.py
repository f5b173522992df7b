"""What PostgreSQL does in its own way: reading, triggers and writing."""
