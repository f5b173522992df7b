"""The kinds of sources. Importing this is quick, and so is importing an entry."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from etlcore.definitions.kinds import Faults, Kind, Registry, registry
from etlcore.definitions.sources import Source
from etlcore.sources.files.spec import FileSource

if TYPE_CHECKING:
    from etlcore.sources.reading import Extraction, Reader

ENTRY_POINTS = "loadlight.sources"

S = TypeVar("S", bound=Source)


@dataclass(frozen=True, kw_only=True, eq=False)
class SourceKind(Kind[S]):
    """docs/contributing/kinds.md has the contract of each part."""

    reader: Callable[[S, "Extraction"], "Reader"]
    summary: Callable[[S], tuple[str, str]]  # Its type and what it reads, for the list of sources.
    check: Callable[[S], Faults] = lambda source: ()
    # Why the source of this name cannot be read by a delta, beyond the lack of a "delta".
    objection_to_delta: Callable[[S, str], str] = lambda source, name: ""

    reads_files: bool
    reads_table: bool
    runs_extractor: bool
    applies_filter: bool
    deltas: tuple[str, ...]  # The types of Delta that its reader follows.
    # Its reader itself finds numbers that commit late or start again. Otherwise a guard holds the request.
    watches_numbers: bool = False

    def contradictions(self) -> Iterator[str]:
        if not issubclass(self.spec, Source):
            yield "Its spec must derive from Source."
            return
        yield from super().contradictions()
        if self.reads_files != issubclass(self.spec, FileSource):
            yield "A kind has reads_files if, and only if, its spec derives from FileSource."
        if self.reads_files + self.reads_table + self.runs_extractor > 1:
            yield "A kind has at most one of reads_files, reads_table and runs_extractor."
        if self.runs_extractor and "extractor" not in self.code_settings:
            yield 'A kind that runs an extractor has "extractor" among its code_settings.'
        if bool(self.deltas) != self.has("delta"):
            yield 'A kind names deltas if, and only if, its spec has the field "delta".'
        if "trigger" in self.deltas and not (self.reads_table and self.has("connection")):
            yield 'A trigger delta needs reads_table, and the field "connection".'


@cache
def source_kinds() -> Registry[SourceKind[Any]]:
    # The entries import this module.
    from etlcore.sources.files.kind import FILE
    from etlcore.sources.python.kind import PYTHON
    from etlcore.sources.sql.kind import SQL

    built_in: list[SourceKind[Any]] = [FILE, SQL, PYTHON]
    return registry(built_in, ENTRY_POINTS, SourceKind)


def reader_for(extraction: "Extraction") -> "Reader":
    from etlcore.sources.number_guard import NumberGuard  # It imports pyarrow.

    source = extraction.flow.sources[extraction.source]
    reader, delta = source.kind.reader(source, extraction), source.delta
    if (
        delta
        and delta.type == "number"
        and extraction.update_mode != "full"
        and not source.kind.watches_numbers
    ):
        return NumberGuard(reader, extraction, delta)
    return reader
