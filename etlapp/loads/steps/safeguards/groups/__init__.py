"""Routines that relate records which a package or a delta has parted."""
