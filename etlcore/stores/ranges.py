"""The range of each key field in each file, by which files that cannot hold a key stay unread."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlcore.columns import contiguous
from etlcore.fields import Field, Structure
from etlcore.stores.layout import spelling, widened
from etlcore.stores.state import TableFile

_MAX_BOUND_LENGTH = 100


def ranges_of(rows: pa.Table, names: Iterable[str]) -> dict[str, tuple[str, str]]:
    """A field with nulls gets no range, so that a file with one is known to hold none."""
    ranges = {}
    for name in names:
        if rows.num_rows and not rows[name].null_count:
            low, high = (bound.cast(pa.string()).as_py() for bound in pc.min_max(rows[name]).values())
            if max(len(low), len(high)) <= _MAX_BOUND_LENGTH:
                ranges[name] = (low, high)
    return ranges


def bounds(files: Sequence[TableFile], field: Field) -> tuple[pa.Array, pa.Array]:
    """Each file's lowest and highest value, in the field's present type. Null where unknown."""
    pairs = [_range(file, field) for file in files]
    lows, highs = (pa.array([pair[end] for pair in pairs], pa.string()) for end in (0, 1))
    if field.type.kind in ("char", "text"):
        return lows, highs
    return widened(lows, field.type), widened(highs, field.type)


def _range(file: TableFile, field: Field) -> tuple[str | None, str | None]:
    """Numbers that have become text are in another order, and a day is no timestamp's text."""
    name = spelling(file.ranges, field)
    written = file.fields.get(name or "")
    if name is None or (written, field.type.kind) in (
        ("int", "char"),
        ("int", "text"),
        ("date", "timestamp"),
    ):
        return None, None
    return file.ranges[name]


def may_hold(files: Sequence[TableFile], structure: Structure, wanted: pa.Table) -> np.ndarray:
    """For each file, whether every one of its ranges includes some wanted value."""
    possible = np.ones(len(files), bool)
    for name in wanted.column_names:
        lows, highs = bounds(files, structure[name])
        if lows.null_count < len(files) and not pa.types.is_decimal(lows.type):  # Arrow cannot search those.
            values = contiguous(pc.unique(wanted[name])).drop_null().sort()
            first, end = pc.search_sorted(values, lows), pc.search_sorted(values, highs, side="right")
            possible &= _unless_ruled_out(pc.or_(lows.is_null(), pc.less(first, end)))
    return possible


def may_overlap(files: Sequence[TableFile], structure: Structure, others: Sequence[TableFile]) -> np.ndarray:
    """For each file, whether it may share a key with the others. Reads no data."""
    possible = np.ones(len(files), bool)
    for name in structure.key:
        lows, highs = bounds(files, structure[name])
        other_lows, other_highs = bounds(others, structure[name])
        possible &= _unless_ruled_out(pc.less_equal(lows, pc.max(other_highs, skip_nulls=False)))
        possible &= _unless_ruled_out(pc.greater_equal(highs, pc.min(other_lows, skip_nulls=False)))
    return possible


def _unless_ruled_out(test: pa.Array) -> np.ndarray:
    return test.fill_null(True).to_numpy(zero_copy_only=False)
