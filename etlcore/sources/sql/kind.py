"""The entry of the kind `sql`."""

import re
from typing import TYPE_CHECKING

from etlcore.definitions.kinds import Faults, Place
from etlcore.sources.kinds import SourceKind
from etlcore.sources.sql.spec import SqlSource

if TYPE_CHECKING:
    from etlcore.sources.reading import Extraction, Reader


def _reader(source: SqlSource, extraction: "Extraction") -> "Reader":
    from etlcore.sources.sql.reader import TableReader
    from etlcore.sources.sql.triggered import TriggerReader

    if extraction.update_mode != "full" and source.delta and source.delta.type == "trigger":
        return TriggerReader(extraction, source, source.delta)
    return TableReader(extraction, source)


def _check(source: SqlSource) -> Faults:
    if bool(source.table.strip()) == bool(source.query.strip()):
        yield (), 'A source of type sql has either "table" or "query".'


def _place(source: SqlSource) -> Place:
    rows = re.split(r"(?i)\bfrom\b", source.query, maxsplit=1)[-1]
    return Place(table=source.table, query=" ".join(rows.split()))


SQL = SourceKind(
    spec=SqlSource,
    title="Database table or query",
    noun="database",
    summary=lambda source: ("Database", f"{source.connection}: {source.table or 'a query'}"),
    reader=_reader,
    check=_check,
    place=_place,
    code_settings=("query",),
    reads_files=False,
    reads_table=True,
    runs_extractor=False,
    applies_filter=True,
    deltas=("date", "timestamp", "number", "trigger"),
    watches_numbers=True,
)
