"""A page of a package's records, as they were read from the source."""

from collections import defaultdict
from dataclasses import dataclass

import pyarrow as pa

from etlapp.loads import warehouse
from etlapp.loads.models import DataPackage, LoadMessage
from etlcore.fields import DEFECT, FILE, INTERNAL_PREFIX, LINE, SET_ASIDE
from etlcore.publishing.contributions.files import ALONG, CAUSE, EDITED, LOOKED_UP
from monitor.requests.tree import GRAVEST_FIRST
from monitor.stores.grid import Cell, text_cells

_SET_ASIDE = "Meets no rule: what its key had booked is taken back"
_CAUSES: dict[int | None, str] = {
    LOOKED_UP: "Reworked: a value that it looked up has changed",
    ALONG: "Reworked",
    EDITED: "Reworked: rows of its key were replaced in the source",
}


@dataclass(frozen=True)
class StagedRow:
    record: int
    file: str
    line: int | None
    cells: list[Cell]
    defect: str
    why: str  # Why a delta from a store has read it, unless that is a plain change.
    messages: list[LoadMessage]


def read_staged(package: DataPackage) -> pa.Table | None:
    """None if its file is gone. Housekeeping lets go of a file a day before it may remove it."""
    if not package.request.has_files:
        return None
    try:
        return warehouse.storage().read_arrow(package.staged["path"])
    except OSError:
        return None


def field_names(rows: pa.Table) -> list[str]:
    return [name for name in rows.column_names if not name.startswith(INTERNAL_PREFIX)]


def staged_rows(package: DataPackage, staged: pa.Table, records: range) -> list[StagedRow]:
    rows = staged.slice(records.start - 1, len(records))
    messages = defaultdict(list)
    sent = package.messages.filter(record__gte=records.start, record__lt=records.stop)
    for message in sent.order_by(GRAVEST_FIRST, "pk"):
        messages[message.record].append(message)
    columns = [text_cells(rows[name]) for name in field_names(rows)]
    files, lines, defects, asides, causes = (
        rows[name].to_pylist() if name in rows.column_names else [None] * rows.num_rows
        for name in (FILE, LINE, DEFECT, SET_ASIDE, CAUSE)
    )
    whys = [
        _SET_ASIDE if aside else _CAUSES.get(cause, "") for aside, cause in zip(asides, causes, strict=True)
    ]
    return [
        StagedRow(record, file or "", line, cells, defect or "", why, messages[record])
        for record, file, line, defect, why, *cells in zip(
            records, files, lines, defects, whys, *columns, strict=True
        )
    ]
