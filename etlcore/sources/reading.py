"""What every kind of source is asked for, and how it answers."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import pyarrow as pa

from etlcore.databases.connections import Database
from etlcore.definitions.flow import Flow
from etlcore.definitions.loads import Load
from etlcore.fields import Structure
from etlcore.messages import Message, MessageKind, MessageLog
from etlcore.sources.files.choosing.replaced_files import Replacement
from etlcore.sources.scope import Bounds, Pointer, Scope
from etlcore.stores.reader import StoreReader

NO_DATA = MessageKind("I", "DELTA", 11)


@dataclass(frozen=True)
class Extraction:
    flow: Flow
    load: Load
    source: str
    update_mode: str  # full, init, delta or repeat.
    pointers: Sequence[Pointer] = ()  # Where earlier deltas left off. The last is the load's pointer.
    file: Path | None = None  # Read in place of the source's path.
    is_upload: bool = False  # That file lies in a folder of its own, so only its name tells which it is.
    # A remedy has deleted what these paths brought last, so their present content takes the place of that.
    replaced_paths: Collection[str] = ()
    replacements: Sequence[Replacement] = ()  # The latest comes last.
    # Raises MessageError for a file that the source's own path must not lead to.
    check_file: Callable[[Path], None] = lambda file: None
    accumulates: bool = False  # The target sums or appends, so a row that is read again counts twice.
    feeds_overwriting: bool = False  # It appends, but another load overwrites a target from there.
    reads_dropped: bool = False  # A full load or an init must also see the rows that have left its filter.
    database: Database | None = None  # The source's connection, if it has one.
    source_id: int = 0  # Names its triggers, as it never changes. A trial needs none.
    reached: Pointer | None = None  # A repeat starts before the load's pointer, which is then this.
    numbers_restart: bool = False  # A person has said that the table's numbers have started again.
    # Of all loads of this source, those from which a delta may still start. None keeps all of a trigger log.
    needed_pointers: Sequence[Pointer] | None = None
    is_trial: bool = False  # Nothing may be written to the source's database.
    request: int = 0
    load_name: str = ""  # For the remedies of a request.
    stores: Mapping[str, StoreReader] = field(default_factory=dict)  # What an extractor may look up.

    @property
    def structure(self) -> Structure:
        return self.flow.structure(self.source)


class Reader(Protocol):
    """Both methods raise MessageError where the source fails.

    One that can hang also has `kill()`. One that keeps something open after `scope` also has `close(log)`,
    as `read` may never follow.
    """

    def scope(self, log: MessageLog) -> Scope: ...

    def read(self, bounds: Bounds, log: MessageLog) -> Iterator[pa.Table]: ...


class WrappedReader:
    """Passes everything on to another reader. A subclass replaces what it does in another way."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self.kill = getattr(reader, "kill", lambda: None)
        self.close = getattr(reader, "close", lambda log: None)

    def scope(self, log: MessageLog) -> Scope:
        return self._reader.scope(log)

    def read(self, bounds: Bounds, log: MessageLog) -> Iterator[pa.Table]:
        return self._reader.read(bounds, log)


class WithoutData(WrappedReader):
    """An init that sets the pointer and takes no rows."""

    def read(self, bounds: Bounds, log: MessageLog) -> Iterator[pa.Table]:
        log.add(Message(NO_DATA, "This init reads no data. The next delta takes what changes from here on."))
        return iter(())
