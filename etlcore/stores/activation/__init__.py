"""Turning one version of a store into the next."""
