"""What a simulation gives, as `run --simulate --json` prints it."""

from typing import Any, TypedDict


class Deletions(TypedDict):
    count: int
    are_flagged: bool  # The load has DELETE_FLAG(), so their rows stay.
    keys: list[dict[str, str]]  # The first.


class HeldRecord(TypedDict):
    package: int
    record: int
    line: int | None
    key: dict[str, str]


class HeldRecords(TypedDict):
    count: int
    records: list[HeldRecord]  # The first.


class Simulated(TypedDict):
    message_counts: list[dict[str, Any]]
    messages: list[dict[str, Any]]
    request: None
    state: str
    load: str
    source: str
    target: str
    light: str
    drafts: list[str]
    origin: str
    is_whole: bool
    is_cut_short: bool
    packages: int
    records: dict[str, int]
    shown_package: int | None
    steps: list[dict[str, Any]]
    printed: str
    # Each of these three is None where it was not covered. Earlier releases stored only the first.
    effect: dict[str, int] | None
    held_back: HeldRecords | None
    deletions: Deletions | None
    differences: dict[str, Any] | None
    notes: list[str]
