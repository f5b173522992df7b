"""Runs that change no data. Each is started by a page or a command, and runs as a background task."""
