"""Reading and writing the files of a store, one at a time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from typing import Any
from uuid import uuid4

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.columns import empty_column
from etlcore.fields import RECORDMODE, Field, FieldType, Structure
from etlcore.storage.batches import widest_row
from etlcore.storage.files import Storage
from etlcore.stores.layout import REQUEST, column_name, layout_of, spelling, widened
from etlcore.stores.masks import read_masks, superseded_rows
from etlcore.stores.ranges import ranges_of
from etlcore.stores.state import Part, TableFile
from etlcore.stores.widths import read_batches, rows_at_once


def write_table(
    storage: Storage, path: str, structure: Structure, rows: pa.Table, ranged: Iterable[str]
) -> dict[str, Any]:
    """Returns what every TableFile says of its file."""
    stored = rows.rename_columns([column_name(name) for name in rows.column_names])
    unpacked, widest = rows.nbytes, widest_row(rows)
    file = storage.write_parquet(
        path,
        stored,
        row_group_size=2 * rows_at_once(unpacked, widest),
        use_dictionary=[name for name in stored.column_names if _repeats(stored[name])],
        # Those of texts are slow to gather and, outside the key, seldom let a query skip a file.
        write_statistics=[c.name for c in stored.schema if c.type != pa.string() or c.name in structure.key],
        store_decimal_as_integer=True,
        store_schema=False,
    )
    sizes = {"unpacked": unpacked, "widest_row": widest}
    return asdict(file) | sizes | {"fields": layout_of(structure), "ranges": ranges_of(rows, ranged)}


def _repeats(column: pa.ChunkedArray) -> bool:
    sample = column.slice(0, 2000)
    return len(pc.unique(sample)) <= 0.9 * len(sample)


def scan_parts(
    storage: Storage, parts: Sequence[Part], fields: Sequence[Field], extras: Sequence[str] = ()
) -> Iterator[pa.Table]:
    """The visible rows in order, in the fields' present types. `extras` may name RECORDMODE and REQUEST."""
    masks = read_masks(storage, parts)
    for part in parts:
        superseded = superseded_rows(part, masks)
        start = 0
        stored = [RECORDMODE] if RECORDMODE in extras and part.mode is None else []
        stored += [REQUEST] if part.is_shared else []
        for batch in scan_file(storage, part, fields, stored):
            columns = {field.name: batch[field.name] for field in fields}
            rows = pa.table(columns | {name: _extra_column(batch, part, name) for name in extras})
            if part.mask:
                rows = rows.filter(pa.array(~superseded[start : start + batch.num_rows]))
            elif part.hidden:
                rows = rows.filter(pc.is_in(batch[REQUEST], pa.array(list(part.requests), pa.int64())))
            start += batch.num_rows
            if rows.num_rows:
                yield rows


def scan_file(
    storage: Storage, file: TableFile, fields: Sequence[Field], stored: Sequence[str] = ()
) -> Iterator[pa.Table]:
    """All its rows in the fields' present types, and the internal columns that `stored` names."""
    names = [column_name(name) for field in fields if (name := spelling(file.fields, field))]
    for batch in read_batches(storage, file, [*names, *stored]):
        columns = {field.name: _field_column(batch, file, field) for field in fields}
        yield pa.table(columns | {name: batch[name] for name in stored})


def _field_column(batch: pa.RecordBatch, file: TableFile, field: Field) -> pa.Array:
    name = spelling(file.fields, field)
    if name is None:
        return empty_column(field.type, batch.num_rows)
    values = batch[column_name(name)]
    return values if FieldType.parse(file.fields[name]) == field.type else widened(values, field.type)


def _extra_column(batch: pa.Table, part: Part, name: str) -> pa.Array | pa.ChunkedArray:
    if name in batch.schema.names:
        return batch[name]
    return pa.repeat(part.mode if name == RECORDMODE else next(iter(part.requests)), batch.num_rows)


class PartWriter:
    """Writes the new files of one activation."""

    def __init__(self, storage: Storage, structure: Structure, folder: str, ranged: Sequence[str]) -> None:
        self.storage = storage
        self.structure = structure
        self._folder = folder
        self._ranged = ranged

    def new_path(self, suffix: str) -> str:
        return f"{self._folder}/{uuid4().hex[:16]}.{suffix}"

    def write(self, rows: pa.Table, mode: str | None) -> Part:
        """`mode` is the record mode of all rows, or None if they have a RECORDMODE column."""
        requests = {}
        if REQUEST in rows.column_names:
            requests = {
                count["values"]: count["counts"] for count in rows[REQUEST].value_counts().to_pylist()
            }
            rows = rows if len(requests) > 1 else rows.drop_columns(REQUEST)
        file = write_table(self.storage, self.new_path("parquet"), self.structure, rows, self._ranged)
        return Part(**file, mode=mode, requests=requests, is_shared=len(requests) > 1)
