"""The rows that a package made, written so that a store can adopt the file as it is."""

from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.columns import arrow_schema
from etlcore.definitions.targets import Destination, Store
from etlcore.fields import POSITION, RECORDMODE, WRITES, Structure
from etlcore.storage.files import Storage
from etlcore.stores.layout import column_name
from etlcore.stores.parts import write_table
from etlcore.stores.state import Part, ResultFile


def write_result(
    storage: Storage, path: str, store: Store | Destination, structure: Structure, rows: pa.Table
) -> ResultFile:
    """Every kind of store takes the same form, so that an empty one may still change its kind."""
    types = {column.name: column.type for column in arrow_schema(structure)} | {RECORDMODE: pa.string()}
    rows = rows.cast(
        pa.schema([(column.name, types.get(column.name, column.type)) for column in rows.schema])
    )
    return ResultFile(
        **write_table(storage, path, structure, rows, structure.key),
        modes=sorted(pc.unique(rows[RECORDMODE]).to_pylist()),
        writes=sorted(pc.unique(rows[WRITES]).to_pylist()) if WRITES in rows.column_names else (),
        positions=(rows[POSITION][0].as_py(), rows[POSITION][-1].as_py()) if rows.num_rows else (0, 0),
        numbers_with_nulls=[f.name for f in structure if f.type.is_number and rows[f.name].null_count],
    )


def read_result(storage: Storage, file: ResultFile) -> pa.Table:
    rows = storage.read_parquet(file.path)
    return rows.rename_columns({column_name(name): name for name in file.fields})


def adopted(
    file: ResultFile, mode: str | None, request: int | None = None, only: Collection[str] | None = None
) -> Part:
    """The file as a part of a store. Fields other than `only` read as empty."""
    folded = {name.casefold() for name in (file.fields if only is None else only)}
    return Part(
        path=file.path,
        rows=file.rows,
        size=file.size,
        crc32=file.crc32,
        fields={name: kind for name, kind in file.fields.items() if name.casefold() in folded},
        ranges=file.ranges,
        unpacked=file.unpacked,
        widest_row=file.widest_row,
        mode=mode,
        requests={} if request is None else {request: file.rows},
    )
