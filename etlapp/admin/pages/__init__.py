"""The pages for housekeeping and the system."""
