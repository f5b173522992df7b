"""Letting go of old requests and files, and keeping what later requests still need."""
