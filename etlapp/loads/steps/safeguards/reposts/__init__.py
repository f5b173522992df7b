"""Reposts that would bring a record that is out of date, doubled or parted from its group."""
