"""Keeping a key's records in order: those behind a rejected one must not overtake it."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.columns import contiguous, counting
from etlcore.extraction.keys import columns_behind, key_texts
from etlcore.fields import POSITION, RECORD, Field


class Blockers:
    """For each key, the position after which its records have to wait."""

    def __init__(self, fields: Sequence[Field], rejected: Sequence[pa.Table]) -> None:
        self._fields = fields
        self.columns = [*columns_behind(fields), POSITION]  # All that `records_behind` reads.
        places = [pa.table({"key": key_texts(rows, fields), POSITION: rows[POSITION]}) for rows in rejected]
        first = pa.concat_tables(places).group_by("key").aggregate([(POSITION, "min")])
        self._keys, self._positions = contiguous(first["key"]), contiguous(first[f"{POSITION}_min"])

    def records_behind(self, staged: pa.Table) -> pa.Array:
        limits = self._positions.take(pc.index_in(key_texts(staged, self._fields), self._keys))
        return counting(staged.num_rows, 1).filter(pc.greater(contiguous(staged[POSITION]), limits))


def without_records(result: pa.Table, records: pa.Array) -> tuple[pa.Table, list[int]]:
    """The rest of the result, and those of the records that had rows in it."""
    is_held = pc.is_in(result[RECORD], records)
    return result.filter(pc.invert(is_held)), pc.unique(result[RECORD].filter(is_held)).to_pylist()
