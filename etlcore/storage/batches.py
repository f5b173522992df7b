"""How many rows are held in memory at a time: a number of rows, or fewer where they are wide."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

BATCH_ROWS = 100_000
BATCH_BYTES = 24_000_000  # Work on a batch takes up to ten times as much.

_OFFSET_BYTES = 4
_TEXT_TYPES = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())

T = TypeVar("T")


def rows_per_batch(widest_row: int) -> int:
    return max(1, min(BATCH_ROWS, BATCH_BYTES // max(1, widest_row)))


def row_bytes(rows: pa.Table) -> np.ndarray:
    """The memory that each row takes."""
    sizes = np.full(rows.num_rows, _fixed_bytes(rows.schema), np.int64)
    for lengths in _text_lengths(rows):
        sizes += lengths.fill_null(0).to_numpy()
    return sizes


def widest_row(rows: pa.Table) -> int:
    """The bytes of a row that has the longest cell of every column."""
    return _fixed_bytes(rows.schema) + sum(pc.max(lengths).as_py() or 0 for lengths in _text_lengths(rows))


def split(rows: pa.Table, sizes: np.ndarray | None = None) -> Iterator[pa.Table]:
    """Slices of at most BATCH_BYTES, or of one row. `sizes` stand in for the rows' own."""
    ends, start = np.cumsum(row_bytes(rows) if sizes is None else sizes), 0
    while start < rows.num_rows:
        limit = BATCH_BYTES + (ends[start - 1] if start else 0)
        end = max(start + 1, int(np.searchsorted(ends, limit, side="right")))
        yield rows.slice(start, end - start)
        start = end


def gathered(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """The same rows, with small tables joined until they fill half a batch."""
    waiting: list[pa.Table] = []
    rows = size = 0
    for table in tables:
        waiting.append(table)
        rows += table.num_rows
        size += table.nbytes
        if rows and (rows >= BATCH_ROWS // 2 or size >= BATCH_BYTES // 2):
            joined, waiting, rows, size = pa.concat_tables(waiting).combine_chunks(), [], 0, 0
            yield joined
    if rows:
        yield pa.concat_tables(waiting).combine_chunks()


def in_lists(items: Iterable[T], size: Callable[[T], int]) -> Iterator[list[T]]:
    """For rows that become Python's objects, which take many times their `size` in bytes."""
    waiting: list[T] = []
    weight = 0
    for item in items:
        waiting.append(item)
        weight += size(item)
        if weight >= BATCH_BYTES // 4:
            yield waiting
            waiting, weight = [], 0
    if waiting:
        yield waiting


def _fixed_bytes(schema: pa.Schema) -> int:
    return sum(
        -(-kind.bit_width // 8) if pa.types.is_primitive(kind) or pa.types.is_decimal(kind) else _OFFSET_BYTES
        for kind in schema.types
        if kind != pa.null()
    )


def _text_lengths(rows: pa.Table) -> Iterator[pa.ChunkedArray]:
    return (pc.binary_length(column) for column in rows.columns if column.type in _TEXT_TYPES)
