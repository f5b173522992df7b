"""A transformation's draft."""
