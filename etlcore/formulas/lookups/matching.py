"""Finds at most one row of a table for each key, so that a lookup never multiplies rows."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlcore.columns import contiguous

Column: TypeAlias = pa.Array | pa.ChunkedArray
MISS = -1

# Days since 1970 and numbers of the form YYYYMMDD both lie between these.
_EARLIEST, _LATEST = -(2**27), 2**27
_SPAN = 2**29


def groups(columns: Sequence[Column]) -> tuple[np.ndarray, np.ndarray]:
    """The number of each row's combination of values, and one row for each number."""
    group_of_row, _, _ = _shared_groups(columns, [column[:0] for column in columns])
    examples = np.zeros(group_of_row.max(initial=-1) + 1, np.int64)
    examples[group_of_row] = np.arange(len(group_of_row))
    return group_of_row, examples


def find_rows(keys: Sequence[Column], table_keys: Sequence[Column]) -> np.ndarray:
    """For each key the table's last row that has it, or MISS. Both sides must have the same types."""
    group_of_key, rows, group_of_row = _shared_groups(keys, table_keys)
    last = np.full(group_of_key.max(initial=-1) + 1, MISS)
    np.maximum.at(last, group_of_row, rows)
    return last[group_of_key]


def find_rows_at(
    keys: Sequence[Column],
    days: Column,
    table_keys: Sequence[Column],
    valid_from: Column | None,
    valid_to: Column | None = None,
) -> np.ndarray:
    """As `find_rows`, among the rows valid on the day. Bounds are inclusive, and an empty one is open.

    Of overlapping rows the one that starts last wins, and of those the one that ends first.
    """
    if not keys:
        keys = [pa.repeat(0, len(days))]
        table_keys = [pa.repeat(0, max(len(bound) for bound in (valid_from, valid_to) if bound is not None))]
    group_of_key, rows, group_of_row = _shared_groups(keys, table_keys)
    if not len(rows):
        return np.full(len(days), MISS)
    # Each group gets a stretch of one time line, so that one search serves all.
    starts = group_of_row * _SPAN + (_EARLIEST if valid_from is None else _days(valid_from, _EARLIEST)[rows])
    ends = group_of_row * _SPAN + (_LATEST if valid_to is None else _days(valid_to, _LATEST)[rows])
    order = np.lexsort((-ends, starts))
    rows, starts, ends = rows[order], starts[order], ends[order]
    wanted = group_of_key * _SPAN + _days(days, _LATEST + 1)
    found = np.searchsorted(starts, wanted, side="right") - 1
    is_hit = (found >= 0) & (np.maximum.accumulate(ends)[found] >= wanted)
    expired = np.flatnonzero(is_hit & (ends[found] < wanted))
    while len(expired):
        found[expired] -= 1
        expired = expired[ends[found[expired]] < wanted[expired]]
    return np.where(is_hit, rows[found], MISS)


def take_found(column: Column, rows: np.ndarray) -> pa.Array:
    """The column's values in those rows, and null for a miss."""
    return contiguous(column.take(pa.array(rows, mask=rows == MISS)))


def _days(column: Column, empty: int) -> np.ndarray:
    numbers = column.cast(pa.int32()).fill_null(empty)
    return np.asarray(numbers, np.int64)


def _shared_groups(
    keys: Sequence[Column], table_keys: Sequence[Column]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each key's group; the table's rows that are in any group; and their groups."""
    rows = np.arange(len(table_keys[0]))
    for position, (key, table_key) in enumerate(zip(keys, table_keys, strict=True)):
        candidates = table_key if len(rows) == len(table_key) else table_key.take(rows)
        key_codes, row_codes, count = _encode(key, candidates)
        if position == 0:
            group_of_key, group_of_row = key_codes, row_codes
        else:
            pairs = np.where(row_codes == MISS, MISS, group_of_row * count + row_codes)
            group_of_key, group_of_row, _ = _encode(
                pa.array(group_of_key * count + key_codes), pa.array(pairs)
            )
        is_match = group_of_row != MISS
        rows, group_of_row = rows[is_match], group_of_row[is_match]
    return group_of_key, rows, group_of_row


def _encode(key: Column, other: Column) -> tuple[np.ndarray, np.ndarray, int]:
    encoded = contiguous(key).dictionary_encode(null_encoding="encode")
    codes = pc.index_in(other, value_set=encoded.dictionary).fill_null(MISS) if len(other) else []
    return np.asarray(encoded.indices, np.int64), np.asarray(codes, np.int64), len(encoded.dictionary)
