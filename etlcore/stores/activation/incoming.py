"""The records that outputs bring, as SQL or as tables."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from etlcore.fields import POSITION, RECORDMODE, WRITES, Structure
from etlcore.storage.duckdb_connection import Database, quote_all, stream
from etlcore.storage.files import Storage
from etlcore.storage.sorting import sorted_rows
from etlcore.stores.activation.fold import FIRST_DELIVERED, Writes
from etlcore.stores.layout import PART, ROW
from etlcore.stores.parts import scan_file
from etlcore.stores.selects import for_each_file, read_files, select_fields
from etlcore.stores.state import Output, ResultFile
from etlcore.stores.widths import are_wide, widest_of

OUTPUT = "__output"  # From 1.
ORDER_COLUMNS = (OUTPUT, POSITION, PART, ROW)
DELIVERED_ORDER = ", ".join(ORDER_COLUMNS)


def writes_of(outputs: Sequence[Output]) -> list[Writes]:
    return [writes for output in outputs for writes in output.writes]


def select_incoming(storage: Storage, structure: Structure, outputs: Sequence[Output]) -> str:
    """Fields, RECORDMODE, WRITES (as Fold counts them), OUTPUT, POSITION, PART and ROW."""
    alike: dict[tuple, list[tuple[ResultFile, int, int, int]]] = defaultdict(list)
    for file, first_writes, number, index in _numbered_files(outputs):
        alike[tuple(file.fields.items()), bool(file.writes)].append((file, first_writes, number, index))

    def select(entries: list[tuple[ResultFile, int, int, int]]) -> str:
        files, writes, numbers, indexes = zip(*entries, strict=True)
        return f"""
            SELECT {select_fields(files[0].fields, structure)}, {RECORDMODE},
                ({for_each_file(writes)} + {f"file.{WRITES}" if files[0].writes else 0})::INTEGER AS {WRITES},
                {for_each_file(numbers)}::INTEGER AS {OUTPUT}, {POSITION},
                {for_each_file(indexes)}::INTEGER AS {PART}, file.file_row_number::INTEGER AS {ROW}
            FROM {read_files(storage, files)}"""

    return " UNION ALL ".join(map(select, alike.values()))


def scan_incoming(storage: Storage, structure: Structure, outputs: Sequence[Output]) -> Iterator[pa.Table]:
    """The rows and columns of `select_incoming`, file by file."""
    for file, first_writes, number, index in _numbered_files(outputs):
        stored, start = [RECORDMODE, POSITION, *([WRITES] if file.writes else [])], 0
        for rows in scan_file(storage, file, structure.fields, stored):
            writes = first_writes + (rows[WRITES].to_numpy().astype(np.int32) if file.writes else 0)
            places = np.arange(start, start + rows.num_rows)
            numbers = {WRITES: writes, OUTPUT: number, POSITION: rows[POSITION].to_numpy()}
            yield with_numbers(
                rows.select([*structure.names, RECORDMODE]), numbers | {PART: index, ROW: places}
            )
            start += rows.num_rows


def with_numbers(rows: pa.Table, numbers: dict[str, np.ndarray | int]) -> pa.Table:
    for name, values in numbers.items():
        kind = np.int64 if name == POSITION else np.int32
        rows = rows.append_column(name, pa.array(np.full(rows.num_rows, values, kind)))
    return rows


def sorted_incoming(
    database: Database,
    storage: Storage,
    structure: Structure,
    outputs: Sequence[Output],
    order: Sequence[str],
    extras: Sequence[str] = (),
) -> Iterator[pa.Table]:
    """The fields and `extras` of `select_incoming`, in batches whose size is bounded."""
    columns, files = [*structure.names, *extras], [file for each in outputs for file in each.files]
    if are_wide(storage, files):
        tables = sorted_rows(database, storage, scan_incoming(storage, structure, outputs), order)
        return (rows.select(columns) for rows in tables)
    incoming = select_incoming(storage, structure, outputs)
    sql = f"SELECT {quote_all(columns)} FROM ({incoming}) ORDER BY {quote_all(order)}"
    return stream(database, sql, widest_of(storage, files))


def _numbered_files(outputs: Sequence[Output]) -> Iterator[tuple[ResultFile, int, int, int]]:
    """Each with its output's first WRITES, its OUTPUT and its PART."""
    first_writes = FIRST_DELIVERED
    for number, output in enumerate(outputs, 1):
        for index, file in enumerate(output.files):
            yield file, first_writes, number, index
        first_writes += len(output.writes)
