"""Activating a standard store: records change the active table by key, and the change log says how."""

from collections.abc import Iterator, Sequence
from itertools import chain, compress

import numpy as np
import pyarrow as pa

from etlcore.columns import arrow_schema
from etlcore.fields import POSITION, RECORDMODE, WRITES, Structure
from etlcore.storage.duckdb_connection import Database, quote_all, stream
from etlcore.storage.sorting import sorted_rows
from etlcore.stores.activation.changes import apply_changes
from etlcore.stores.activation.compaction import compacted
from etlcore.stores.activation.fold import STORED, Fold
from etlcore.stores.activation.incoming import (
    DELIVERED_ORDER,
    ORDER_COLUMNS,
    OUTPUT,
    scan_incoming,
    select_incoming,
    with_numbers,
    writes_of,
)
from etlcore.stores.activation.results import adopted
from etlcore.stores.layout import PART, ROW
from etlcore.stores.parts import PartWriter, scan_file
from etlcore.stores.ranges import may_hold, may_overlap
from etlcore.stores.selects import same_values, select_parts
from etlcore.stores.state import Activated, ChangeLog, Output, Part, ResultFile, StoreState
from etlcore.stores.widths import are_wide, widest_of

_MAX_KEYS_IN_MEMORY = 1_000_000
_FEW_STORED_ROWS = 100_000  # Reading them costs less than finding out whether that is needed.


def activate_standard(
    database: Database, writer: PartWriter, state: StoreState, outputs: Sequence[Output]
) -> Activated:
    incoming = select_incoming(writer.storage, writer.structure, outputs)
    files = [file for output in outputs for file in output.files]
    touched = _touched_parts(database, writer.structure, state.parts, files, incoming)
    if not touched and (parts := _adoptable(database, writer.structure, outputs, incoming)):
        parts = compacted(writer, parts, "N")
        return Activated(
            state=StoreState(parts=compacted(writer, [*state.parts, *parts], "N")),
            changes=ChangeLog(parts=parts),
            new=sum(part.rows for part in parts),
        )
    fold = Fold(writer.structure, writes_of(outputs))
    outcomes = fold.outcomes(_records_by_key(database, writer, touched, outputs))
    return apply_changes(writer, state, touched, outcomes)


def _touched_parts(
    database: Database, structure: Structure, parts: Sequence[Part], files: list[ResultFile], incoming: str
) -> list[Part]:
    """Those that may hold an incoming key."""
    parts = list(compress(parts, may_overlap(parts, structure, files)))
    stored_rows, incoming_rows = (sum(file.rows for file in listed) for listed in (parts, files))
    if stored_rows <= _FEW_STORED_ROWS or incoming_rows > _MAX_KEYS_IN_MEMORY:
        return parts
    keys = database.sql(f"SELECT {quote_all(structure.key)} FROM ({incoming})").to_arrow_table()
    keys = keys.cast(arrow_schema(structure[name] for name in structure.key))
    return list(compress(parts, may_hold(parts, structure, keys)))


def _adoptable(
    database: Database, structure: Structure, outputs: Sequence[Output], incoming: str
) -> list[Part] | None:
    """The result files as parts, if each of their rows is just what its new key would hold."""
    parts = []
    for output in outputs:
        for file in output.files:
            writes, *others = (output.writes[index] for index in file.writes or [0])
            summed = {name.casefold() for name, how in writes.items() if how == "sum"}
            sums_a_null = any(name.casefold() in summed for name in file.numbers_with_nulls)
            if sums_a_null or any(other != writes for other in others) or set(file.modes) - {"", "N", "A"}:
                return None
            parts.append(adopted(file, "N", only=[*structure.key, *writes]))
    if len(outputs) == 1 and outputs[0].has_unique_keys:
        return parts
    # Two keys with one hash only send the load the longer way.
    sql = f"SELECT count(*) = count(DISTINCT hash({quote_all(structure.key)})) FROM ({incoming})"
    return parts if database.execute(sql).fetchall()[0][0] else None


def _records_by_key(
    database: Database, writer: PartWriter, touched: Sequence[Part], outputs: Sequence[Output]
) -> Iterator[pa.Table]:
    """Each incoming key's stored row, if it has one, and then its records."""
    storage, structure = writer.storage, writer.structure
    incoming = select_incoming(storage, structure, outputs)
    condition = same_values((structure[name] for name in structure.key), "stored", "incoming")
    met = f"""({select_parts(database, storage, touched, structure)}) AS stored
        SEMI JOIN ({incoming}) AS incoming ON {condition}"""
    files = [*touched, *(file for output in outputs for file in output.files)]
    if are_wide(storage, files):
        rows = chain(_scan_met(database, writer, touched, met), scan_incoming(storage, structure, outputs))
        return sorted_rows(database, storage, rows, [*structure.key, *ORDER_COLUMNS])
    fields = quote_all(structure.names)
    sql = f"""
        SELECT {fields}, {RECORDMODE}, {WRITES}, {PART}, {ROW} FROM (
            {incoming}
            UNION ALL
            SELECT {fields}, '', {STORED}, 0 AS {OUTPUT}, 0 AS {POSITION}, {PART}::INTEGER, {ROW}::INTEGER
            FROM {met}
        ) ORDER BY {quote_all(structure.key)}, {DELIVERED_ORDER}"""
    return stream(database, sql, widest_of(storage, files))


def _scan_met(
    database: Database, writer: PartWriter, touched: Sequence[Part], met: str
) -> Iterator[pa.Table]:
    """The stored rows that `met` selects, with the columns of incoming ones. DuckDB reads only their keys."""
    is_met = [np.zeros(part.rows, bool) for part in touched]
    for places in stream(database, f"SELECT {PART}, {ROW} FROM {met}"):
        indexes, rows = (column.to_numpy() for column in places.columns)
        for index in np.unique(indexes):
            is_met[index][rows[indexes == index]] = True
    for index, part in enumerate(touched):
        start = 0
        for batch in scan_file(writer.storage, part, writer.structure.fields) if is_met[index].any() else ():
            chosen = np.flatnonzero(is_met[index][start : start + batch.num_rows])
            stored = batch.take(chosen).append_column(RECORDMODE, pa.repeat("", len(chosen)))
            numbers = {WRITES: STORED, OUTPUT: 0, POSITION: 0, PART: index}
            yield with_numbers(stored, {**numbers, ROW: start + chosen})
            start += batch.num_rows
