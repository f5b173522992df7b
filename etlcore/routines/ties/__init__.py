"""Which record has asked for each key that a routine looks up."""
