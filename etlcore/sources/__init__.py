"""Where records come from: reading them as they are written, and converting them to their types."""
