"""Keeping a key's records in order: those behind a rejected one must not overtake it."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.columns import contiguous, counting
from etlcore.fields import POSITION, RECORD, Field
from etlcore.staging.keys import columns_behind, key_texts


class Blockers:
    """For each value of each key, the position after which its records have to wait."""

    def __init__(self, keys: Sequence[Sequence[Field]], rejected: Sequence[pa.Table]) -> None:
        self._firsts = [(key, _first_places(key, rejected)) for key in keys]

    def rows_behind(self, staged: pa.Table) -> pa.Table:
        """With their RECORD."""
        is_behind = pa.repeat(False, staged.num_rows)
        for key, first in self._firsts:
            limits = first[f"{POSITION}_min"].take(pc.index_in(key_texts(staged, key), first["key"]))
            is_behind = pc.or_kleene(is_behind, pc.greater(contiguous(staged[POSITION]), contiguous(limits)))
        return staged.append_column(RECORD, counting(staged.num_rows, 1)).filter(is_behind)


def columns_to_order(keys: Sequence[Sequence[Field]]) -> list[str]:
    """All that `Blockers` reads."""
    return [*columns_behind([field for key in keys for field in key]), POSITION]


def _first_places(key: Sequence[Field], rejected: Sequence[pa.Table]) -> pa.Table:
    places = [pa.table({"key": key_texts(rows, key), POSITION: rows[POSITION]}) for rows in rejected]
    return pa.concat_tables(places).group_by("key").aggregate([(POSITION, "min")]).combine_chunks()


def without_records(result: pa.Table, records: pa.Array) -> tuple[pa.Table, list[int]]:
    """The rest of the result, and those of the records that had rows in it."""
    is_held = pc.is_in(result[RECORD], records)
    return result.filter(pc.invert(is_held)), pc.unique(result[RECORD].filter(is_held)).to_pylist()
