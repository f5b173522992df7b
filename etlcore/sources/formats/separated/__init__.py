"""The parts of the reader of separated text."""
