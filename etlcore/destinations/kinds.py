"""The kinds of destinations. Importing this is quick, and so is importing an entry."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from etlcore.databases.connections import Database
from etlcore.definitions.flow import Flow
from etlcore.definitions.kinds import Kind, Registry, registry
from etlcore.definitions.loads import Load
from etlcore.definitions.targets import Destination
from etlcore.destinations.files.spec import FileDestination
from etlcore.destinations.receipts import Receipt, rows_written
from etlcore.errors import Problem
from etlcore.fields import Structure
from etlcore.messages import MessageLog

if TYPE_CHECKING:
    import pyarrow as pa

    from etlcore.destinations.writer import Payload, Writer

ENTRY_POINTS = "loadlight.destinations"

D = TypeVar("D", bound=Destination)


class Access(NamedTuple):
    """What a writer needs to reach its destination."""

    database: Database | None  # The destination's connection, if it has one.
    check_file: Callable[[Path], None]  # Raises MessageError for a file that its path must not lead to.


class Published(NamedTuple):
    """What a request has written, as its undo sees it."""

    request: int
    receipt: Receipt
    is_latest: bool  # No later request has written to the receipt's place, and none is about to.


class Undone(NamedTuple):
    is_taken_back: bool  # Nothing that the request wrote is left.
    note: str


@dataclass(frozen=True, kw_only=True)
class Undo(Generic[D]):
    """What deleting a request does in a destination. Each part gives whole sentences for the user."""

    rule: Callable[[D], str]  # For any request.
    preview: Callable[[D, Published], str]  # For this one, as things stand.
    # Takes its rows back, and says what has happened. None leaves them, and `preview` then says so.
    run: Callable[[D, Published], Undone] | None
    pending: str = "What it wrote to {place} is about to be taken back."


class Fact(NamedTuple):
    label: str
    text: str
    is_literal: bool = False  # Shown as code.


class Description(NamedTuple):
    """A destination in the monitor's pages."""

    tag: str  # Beside its name.
    type: str  # In the list.
    writes_to: str
    facts: Sequence[Fact] = ()


class Alterations(NamedTuple):
    """What a table needs before it can hold a destination's new fields."""

    statements: list[str]
    is_automatic: bool  # The next request runs them.
    note: str


@dataclass(frozen=True, kw_only=True, eq=False)
class DestinationKind(Kind[D]):
    """docs/contributing/kinds.md has the contract of each part."""

    writer: Callable[[D, "Payload", Access], "Writer"]
    undo: Undo[D]
    describe: Callable[[D], Description]
    arrival: Callable[[Receipt], str] = lambda receipt: f"{rows_written(receipt)}."
    check: Callable[[Flow, D, Structure], Iterable[Problem]] = lambda flow, spec, structure: ()
    check_load: Callable[[D, str, Load], Iterable[Problem]] = lambda spec, name, load: ()
    check_rows: Callable[[D, Structure, "pa.Table", MessageLog], None] = lambda spec, target, rows, log: None
    alterations: Callable[[D, Structure, Database | None], Alterations] | None = None

    keeps_rows: bool
    writes_files: bool

    def contradictions(self) -> Iterator[str]:
        if not issubclass(self.spec, Destination):
            yield "Its spec must derive from Destination."
            return
        yield from super().contradictions()
        if self.writes_files != issubclass(self.spec, FileDestination):
            yield "A kind has writes_files if, and only if, its spec derives from FileDestination."
        if self.writes_files and self.keeps_rows:
            yield "A kind has at most one of keeps_rows and writes_files."
        if self.has("key") and not self.keeps_rows:
            yield 'Only a kind with keeps_rows can have the field "key".'


@cache
def destination_kinds() -> Registry[DestinationKind[Any]]:
    # The entries import this module.
    from etlcore.destinations.files.kind import FILE
    from etlcore.destinations.sql.kind import SQL

    built_in: list[DestinationKind[Any]] = [SQL, FILE]
    return registry(built_in, ENTRY_POINTS, DestinationKind)
