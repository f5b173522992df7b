"""A page of a package's records, as they were read from the source."""

from collections import defaultdict
from dataclasses import dataclass

import pyarrow as pa

from etlapp.loads import warehouse
from etlapp.loads.models import DataPackage, LoadMessage
from etlcore.fields import DEFECT, FILE, INTERNAL_PREFIX, LINE
from monitor.requests.tree import GRAVEST_FIRST
from monitor.stores.grid import Cell, text_cells


@dataclass(frozen=True)
class StagedRow:
    record: int
    file: str
    line: int | None
    cells: list[Cell]
    defect: str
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
    files, lines, defects = (
        rows[name].to_pylist() if name in rows.column_names else [None] * rows.num_rows
        for name in (FILE, LINE, DEFECT)
    )
    return [
        StagedRow(record, file or "", line, cells, defect or "", messages[record])
        for record, file, line, defect, *cells in zip(records, files, lines, defects, *columns, strict=True)
    ]
