"""Files that come late, are corrected or replaced, or differ from their source's earlier ones."""
