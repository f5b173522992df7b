"""CSV, other separated text, and SAP's list downloads."""
