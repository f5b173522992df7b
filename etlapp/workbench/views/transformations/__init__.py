"""A transformation's page, with its rules and its sample values."""
