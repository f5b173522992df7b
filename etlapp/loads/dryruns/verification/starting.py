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
    is_table: bool  # The target is a destination. Earlier releases verified none, and stored no such key.
    overwrites: bool  # The load sums and appends nothing, so reading its source again mends rows.
    mode: str
    request: int
    ok: bool
    records: dict[str, int]
    differing_keys: int
    differences: list[dict[str, Any]]  # The first, each with its key, its kind and its fields.
    cut: dict[str, Any] | None
    notes: list[str]


def objection(flow: Flow, load: str) -> str:
    """Why the load's target cannot be verified, if it cannot."""
    target = flow.ends_of(load)[1]
    if target in flow.stores or flow.structure(target).key:
        return ""
    return (
        f"{load} cannot be verified: its destination {target} has no key, so nothing tells which of the rows "
        "there stands for which record. Verify works for stores, and for destinations with a key."
    )


def start(load: str, user: str) -> BackgroundTask:
    return background.start(Verify(load=load), user, subject=load)
