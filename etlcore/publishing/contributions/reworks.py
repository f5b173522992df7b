"""The staged form of records that are reworked, and of those that come with them."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlcore.columns import arrow_schema, empty_column
from etlcore.fields import RECORDMODE, SET_ASIDE
from etlcore.publishing.contributions.files import CAUSE, CHANGED, IS_LATEST, NEW, ORIGIN, PLACE, RUN_AS
from etlcore.publishing.contributions.shapes import Shape
from etlcore.stores.layout import REQUEST


def alike(
    shape: Shape, batches: Iterable[pa.Table], is_timed: bool, head: pa.Schema | None = None
) -> Iterator[pa.Table]:
    """With the same columns, so that a semantic key can bring any of them together.

    `head` has the records' own columns, if not the store's. If `is_timed`, a batch has one ORIGIN.
    """
    layout = shape.layout
    numbers = [*([REQUEST] if shape.source_type == "append" and head is None else []), CAUSE, ORIGIN, PLACE]
    extras = [
        *((name, pa.bool_()) for name in (SET_ASIDE, IS_LATEST)),
        *((name, pa.int64()) for name in numbers),
    ]
    own = head or [*arrow_schema(layout.source), (RECORDMODE, pa.string())]
    schema = pa.schema([*own, *arrow_schema(layout.key_fields), *extras])
    defaults = {SET_ASIDE: False, IS_LATEST: True, CAUSE: CHANGED if shape.has_states else NEW}
    for rows in filter(len, batches):
        columns = _columns(rows) | _columns(layout.keys_of(rows))
        for each in (each for each in schema if each.name not in columns):
            columns[each.name] = pa.repeat(pa.scalar(defaults.get(each.name), each.type), rows.num_rows)
        filled = pa.table(columns).select(schema.names).cast(schema)
        if is_timed:
            yield from (each.append_column(RUN_AS, each[ORIGIN]) for each in by_run(filled, ORIGIN))
        else:
            yield filled


def ends_of(shape: Shape, keys: pa.Table) -> pa.Table:
    """Reverse images that have nothing but these keys. Further columns of `keys` go along."""
    layout, count = shape.layout, keys.num_rows
    known = dict(zip(layout.by, keys.columns, strict=False))
    fields = {
        f.name: known[f.name] if f.name in known else empty_column(f.type, count) for f in layout.source
    }
    return pa.table(
        fields | _columns(keys) | {RECORDMODE: pa.repeat("R", count), SET_ASIDE: pa.repeat(True, count)}
    )


def by_run(rows: pa.Table, column: str) -> Iterator[pa.Table]:
    """Cut wherever the column's value changes."""
    values = pc.fill_null(rows[column], 0).to_numpy()
    starts = [0, *(np.flatnonzero(np.diff(values)) + 1), len(values)]
    return (rows.slice(start, end - start) for start, end in pairwise(starts))


def _columns(rows: pa.Table) -> dict[str, pa.ChunkedArray]:
    return dict(zip(rows.column_names, rows.columns, strict=True))
