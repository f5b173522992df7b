"""Noticing that a tab started from a text that someone has changed since, and showing how."""

import hashlib
from dataclasses import dataclass
from difflib import unified_diff

from etlcore.errors import LoadlightError

_TONES = {"-": "red", "+": "green", "@": "neutral"}


@dataclass(frozen=True)
class DiffLine:
    text: str
    tone: str


class StaleError(LoadlightError):
    def __init__(self, saved: str, mine: str, edited_by: str) -> None:
        super().__init__(
            f"Not saved: this has changed since you opened it. The last edit was by {edited_by}."
        )
        self.fingerprint = fingerprint(saved)
        lines = list(unified_diff(saved.splitlines(), mine.splitlines(), lineterm=""))[2:]
        self.difference = [DiffLine(line, _TONES.get(line[:1], "")) for line in lines]


def fingerprint(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def refuse_if_stale(base: str, saved: str, mine: str, edited_by: str) -> None:
    """`base` is the fingerprint of what the tab showed. Saving what is saved already harms nobody."""
    if base != fingerprint(saved) and mine != saved:
        raise StaleError(saved, mine, edited_by)
