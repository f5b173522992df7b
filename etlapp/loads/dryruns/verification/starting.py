"""Asking a worker to verify a load, from a page or a command."""

from collections.abc import Iterable
from typing import Any, TypedDict

from etlapp.loads.jobs import background
from etlapp.loads.models import BackgroundTask
from etlcore.definitions.flow import Flow


class Verify(background.Arguments):
    kind = "verify"

    load: str

    def draft_code(self, subject: str) -> Iterable[Flow]:
        return ()


class Verified(TypedDict):
    load: str
    source: str
    target: str
    request: int
    ok: bool
    records: dict[str, int]
    differing_keys: int
    differences: list[dict[str, Any]]  # The first, each with its key, its kind and its fields.
    cut: dict[str, Any] | None
    notes: list[str]


def start(load: str, user: str) -> BackgroundTask:
    return background.start(Verify(load=load), user, subject=load)
