"""What a table as a destination needs: its columns, its marker, and each database's own ways."""
