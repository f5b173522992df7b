"""Noticing that a tab started from a text that someone has changed since."""

import hashlib

from etlcore.errors import LoadlightError


class StaleError(LoadlightError):
    def __init__(self, saved: str, mine: str, edited_by: str) -> None:
        super().__init__(
            f"Not saved: this has changed since you opened it. The last edit was by {edited_by}."
        )
        self.fingerprint = fingerprint(saved)
        self.saved, self.mine = saved, mine


def fingerprint(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def refuse_if_stale(base: str, saved: str, mine: str, edited_by: str) -> None:
    """`base` is the fingerprint of what the tab showed. Saving what is saved already harms nobody."""
    if base != fingerprint(saved) and mine != saved:
        raise StaleError(saved, mine, edited_by)
