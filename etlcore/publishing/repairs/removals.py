"""The rows of a store that a selection names, and how a removed row is known afterwards."""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.definitions.loads import Selection
from etlcore.fields import Field, Structure
from etlcore.storage.duckdb_connection import connect, quote, sql_type, stream
from etlcore.storage.files import Storage
from etlcore.stores.layout import REQUEST
from etlcore.stores.parts import scan_parts
from etlcore.stores.reader import StoreReader
from etlcore.stores.selects import read_files, select_fields, select_parts
from etlcore.stores.state import TableFile
from etlcore.transform.filters import FieldFilter

REMOVED_BY = "__removed_by"

Selections = Mapping[str, Sequence[Selection]]


def parse_selections(content: Mapping[str, Sequence[object]]) -> Selections:
    return {name: list(map(Selection.model_validate, lines)) for name, lines in content.items()}


def passing(rows: pa.Table, structure: Structure, *selections: Selections) -> pa.Array:
    """Whether each row passes all of the selections."""
    lines = [(structure[name], own) for each in selections for name, own in each.items() if own]
    masks = (FieldFilter(field.type, own).passes(rows[field.name]) for field, own in lines)
    return reduce(pc.and_, masks, pa.repeat(True, rows.num_rows))


def selected_rows(store: StoreReader, selection: Selections) -> Iterator[pa.Table]:
    """Of a cube also the keys that it hides, as their records would otherwise bring amounts back."""
    structure = store.structure
    if store.store.type == "cube":
        batches = _totals(store)
    else:
        batches = scan_parts(store.storage, store.state.parts, structure.fields)
    return filter(len, (rows.filter(passing(rows, structure, selection)) for rows in batches))


def _totals(cube: StoreReader) -> Iterator[pa.Table]:
    structure = cube.structure
    columns = ", ".join(
        f"CAST(coalesce(sum({quote(f.name)}), 0) AS {sql_type(f.type)}) AS {quote(f.name)}"
        if f.is_key_figure
        else quote(f.name)
        for f in structure
    )
    with connect(cube.storage) as database:
        rows = select_parts(database, cube.storage, cube.state.parts, structure)
        yield from stream(database, f"SELECT {columns} FROM ({rows}) GROUP BY ALL")


def select_removed(storage: Storage, fields: Sequence[Field], files: Sequence[TableFile]) -> str:
    """The rows that removals have kept of what they took, with REMOVED_BY."""
    structure = Structure("", tuple(fields))
    selects = [
        f"SELECT {select_fields(file.fields, structure)}, file.{REQUEST} AS {REMOVED_BY} "
        f"FROM {read_files(storage, [file])}"
        for file in files
    ]
    nothing = f"SELECT {select_fields({}, structure)}, 0::BIGINT AS {REMOVED_BY} WHERE false"
    return " UNION ALL ".join(selects) or nothing
