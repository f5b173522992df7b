"""What MariaDB and MySQL do in their own way: reading, triggers and writing."""
