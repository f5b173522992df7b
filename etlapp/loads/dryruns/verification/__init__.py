"""Recomputing a load's target, and saying where the stored one differs."""
