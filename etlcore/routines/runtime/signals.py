"""What a routine raises to steer the engine."""


class Abort(Exception):
    """Stops the package and terminates the request."""


class SkipRecord(Exception):
    """In a field routine: drops the record, which counts as filtered."""


class SkipValue(Exception):
    """In a field routine: leaves the field empty."""
