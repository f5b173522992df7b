"""Graphs as the pages draw them."""
