"""What the database keeps of looked-up keys, and knows of a store's changes. Importing this is quick."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from etlcore.definitions.base import Spec
from etlcore.definitions.targets import Store
from etlcore.fields import Structure
from etlcore.stores.state import ChangeLog, StoreState


class LookupFile(Spec):
    """Keys of one store, each with the POSITION of a record that asked for it, or null for any record."""

    path: str
    rows: int
    size: int
    crc32: int
    store: str
    request: int  # Of a merged file, the last.
    key: dict[str, str] = {}  # Names and types when it was written. Empty for a read of the whole store.
    fields: tuple[str, ...] | None = None  # Those that were read. None for all.
    has_day: bool = False
    ranged: str = ""  # A field in which each row wanted a range of numbers.
    is_unfit: bool = False  # The key fields could not hold these values.
    is_merged: bool = False  # Each row names its own request, in SEGMENT.

    @property
    def shape(self) -> tuple[object, ...]:
        """Files of one shape have the same columns, and are affected by the same changes."""
        return (
            self.store,
            tuple(sorted(self.key.items())),
            self.fields,
            self.has_day,
            self.ranged,
            self.is_unfit,
        )


@dataclass(frozen=True)
class StoreChanges:
    """What has happened to one store, by the numbers of its versions, and its present definition."""

    store: Store
    structure: Structure
    logs: Mapping[int, ChangeLog] = field(default_factory=dict)
    # The states before and after a version that has no change log, as when a request was deleted.
    swaps: Mapping[int, tuple[StoreState, StoreState]] = field(default_factory=dict)
    unknown_at: int = 0  # The last version in which any key may have changed.

    @property
    def last(self) -> int:
        return max([*self.logs, *self.swaps, self.unknown_at])
