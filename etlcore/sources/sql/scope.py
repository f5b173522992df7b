"""The bounds and the pointers of a table's deltas. Importing this is quick."""

from etlcore.sources.scope import Bounds, DeltaPointer, Pointer
from etlcore.stored import Stored

# Pairs of numbers as text: above the first, up to and with the second. None is below all numbers.
GapTexts = list[list[str | None]]


class TableBounds(Bounds):
    """What a table adds to the `WindowBounds` of a generic delta."""

    has_empty: bool = False  # Some rows have no value in the delta field.
    skipped: GapTexts = []  # Inside the window, but loaded already or left to the next delta.


class Watch(Stored):
    """The numbers that may still commit late."""

    floor: str | None  # Nothing up to here is watched.
    gaps: GapTexts  # Passed without a row.
    rows: int  # How many there were above the floor.
    stands: list[tuple[str | None, float]]  # Where the pointer has stood, and since which Unix time.


class Known(Stored):
    """A few rows that the pointer has passed."""

    layout: str = ""  # A digest of the columns that were read.
    rows: dict[str, list[str]] = {}  # By number, the digests of the key and of the values.


class TableMarks(Stored):
    """What a table adds to the `GenericPointer`, to notice rows that a delta would miss."""

    empty: int | None = None  # How many rows had no value in the delta field.
    # The rest is only of a number delta.
    watch: Watch | None = None
    known: Known | None = None
    amounts: dict[str, str] = {}  # By column, a digest of the amount in the row at the pointer.


class TriggerPointer(DeltaPointer):
    source: int  # The id that names the triggers.
    log: str  # The token of their installation.
    batch: int  # The last that was read.


class TriggerBounds(Bounds):
    after: TriggerPointer | None  # None reads the whole table.
    up_to: int | None  # A batch. None takes all that is logged, as a trial closes no batch.


def as_trigger_pointer(pointer: Pointer | None) -> TriggerPointer | None:
    """None also for the pointer of another delta."""
    return TriggerPointer.of(pointer) if pointer and DeltaPointer.of(pointer).type == "trigger" else None
