"""The forms of the panel in which one rule is edited."""
