"""What every kind of source is asked for, and how it answers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import pyarrow as pa

from etlcore.definitions.flow import Flow
from etlcore.definitions.loads import Load
from etlcore.fields import Structure
from etlcore.messages import MessageLog

# Plain JSON. Its "label" is what pages and commands show of it.
Pointer = dict[str, Any]


@dataclass(frozen=True)
class Order:
    flow: Flow
    load: Load
    source: str
    update_mode: str  # full, init, delta or repeat.
    pointers: Sequence[Pointer] = ()  # Where earlier deltas left off. The last is the load's pointer.
    file: Path | None = None  # Read in place of the source's path.
    accumulates: bool = False  # The target sums or appends, so a row that is read again counts twice.

    @property
    def structure(self) -> Structure:
        return self.flow.structure(self.source)


@dataclass(frozen=True)
class Scope:
    bounds: dict[str, Any]  # Plain JSON. It is kept, so that an interrupted extraction reads the same again.
    pointer: Pointer | None = None  # Where the request leaves the pointer once it is green.


class Reader(Protocol):
    """Both methods raise MessageError where the source fails."""

    def scope(self, log: MessageLog) -> Scope: ...

    def read(self, bounds: dict[str, Any], log: MessageLog) -> Iterator[pa.Table]: ...
