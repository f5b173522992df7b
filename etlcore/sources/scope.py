"""What a request reads, and where it leaves its load's pointer. Importing this is quick.

Each reader derives its own models, in the scope.py of its folder.
"""

from dataclasses import dataclass

from etlcore.stored import Stored


class Bounds(Stored):
    """What a request reads. They are kept, so that an interrupted extraction reads the same again."""


class Pointer(Stored):
    """Where a delta has left off. After a source has changed, it may be that of another reader."""

    label: str  # What pages and commands show of it.


class DeltaPointer(Pointer):
    """Says which `Delta` has left it. Any pointer can be read as one."""

    type: str = ""
    field: str = ""  # Folded.


@dataclass(frozen=True)
class Scope:
    bounds: Bounds
    pointer: Pointer | None = None  # Where the request leaves the pointer once it is green.
