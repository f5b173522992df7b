"""Flow files: the YAML form in which objects are imported and exported."""
