"""A request's records as the rows that a destination gets, a batch at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Protocol

import numpy as np
import pyarrow as pa

from etlcore.columns import arrow_schema
from etlcore.definitions.targets import Destination
from etlcore.destinations.layout import REQUEST_FIELD, written_structure
from etlcore.destinations.writer import Payload
from etlcore.fields import RECORDMODE, WRITES, Field, FieldType, Structure
from etlcore.storage.duckdb_connection import Database, connect, quote_all, stream
from etlcore.storage.files import Storage
from etlcore.stores.activation.fold import Fold
from etlcore.stores.activation.incoming import (
    ORDER_COLUMNS,
    select_incoming,
    sorted_incoming,
    writes_of,
)
from etlcore.stores.parts import scan_file
from etlcore.stores.state import Output, ResultFile

_REMOVING = {"D", "R"}


class Records(Protocol):
    """A payload, or what a verification has recomputed."""

    @property
    def storage(self) -> Storage: ...

    @property
    def structure(self) -> Structure: ...

    @property
    def outputs(self) -> Sequence[Output]: ...


@dataclass(frozen=True)
class Deletion:
    keys: pa.Table


@dataclass(frozen=True)
class Upsert:
    rows: pa.Table  # All fields, as a new key gets them.
    overwritten: frozenset[str]  # The fields that change where the key exists.


def appended_rows(payload: Payload, spec: Destination) -> Iterator[pa.Table]:
    """Every record, in the order in which the source delivered it."""
    schema = arrow_schema(written_structure(spec, payload.structure))
    for rows in _in_delivered_order(payload):
        request = pa.repeat(payload.request, rows.num_rows)
        yield rows.append_column(REQUEST_FIELD, request).select(schema.names).cast(schema)


def changes_by_key(payload: Records) -> Iterator[Deletion | Upsert]:
    """What the records of each key come to: first the deletions, then at most one upsert for a key.

    They come in the key's order, in which a database builds and searches its index several times as fast.
    """
    structure, files = payload.structure, _files(payload)
    if not files:
        return
    key, modes = quote_all(structure.key), {mode for file in files for mode in file.modes}
    incoming = select_incoming(payload.storage, structure, payload.outputs)
    with connect(payload.storage) as database:
        if modes & _REMOVING:
            removed = f"SELECT DISTINCT {key} FROM ({incoming}) WHERE {RECORDMODE} IN ('D', 'R') ORDER BY ALL"
            yield from map(Deletion, stream(database, removed))
        written = {
            frozenset(output.writes[index])
            for output in payload.outputs
            for file in output.files
            for index in file.writes or [0]
        }
        # Two keys with one hash only send the load the longer way.
        are_unique = f"SELECT count(*) = count(DISTINCT hash({key})) FROM ({incoming})"
        if modes <= {"", "N"} and len(written) == 1 and database.execute(are_unique).fetchall()[0][0]:
            [fields] = written
            yield from (Upsert(rows, fields) for rows in _sorted(database, payload, structure.key))
        else:
            yield from _folded(database, payload)


def _folded(database: Database, payload: Records) -> Iterator[Upsert]:
    """Each set of written fields gets a witness: a field that only it writes, and that is null otherwise."""
    structure, every = payload.structure, writes_of(payload.outputs)
    witnesses = {f"__wrote_{index}": writes for index, writes in enumerate(every)}
    added = (Field(name, FieldType("bool")) for name in witnesses)
    fold = Fold(
        replace(structure, fields=(*structure.fields, *added)),
        [{**writes, name: "overwrite"} for name, writes in witnesses.items()],
    )

    def witnessed(records: pa.Table) -> pa.Table:
        for name in witnesses:
            records = records.append_column(name, pa.repeat(True, records.num_rows))
        return records

    by_key = _sorted(database, payload, [*structure.key, *ORDER_COLUMNS], [RECORDMODE, WRITES])
    for outcome in fold.outcomes(map(witnessed, by_key)):
        rows = outcome.after.filter(outcome.exists)
        wrote = np.column_stack([rows[name].is_valid().to_numpy() for name in witnesses])
        unsent = np.ones(rows.num_rows, bool)
        while unsent.any():
            pattern = wrote[unsent.argmax()]
            alike = (wrote == pattern).all(axis=1)
            fields = frozenset(name for index in np.flatnonzero(pattern) for name in every[index])
            yield Upsert(rows.select(structure.names).filter(alike), fields)
            unsent &= ~alike


def _in_delivered_order(payload: Payload) -> Iterator[pa.Table]:
    files = _files(payload)
    if all(first.positions[1] <= second.positions[0] for first, second in pairwise(files)):
        for file in files:
            yield from scan_file(payload.storage, file, payload.structure.fields, [RECORDMODE])
        return
    # A semantic key has cut the packages out of order.
    with connect(payload.storage) as database:
        yield from _sorted(database, payload, ORDER_COLUMNS, [RECORDMODE])


def _sorted(
    database: Database, payload: Records, order: Sequence[str], extras: Sequence[str] = ()
) -> Iterator[pa.Table]:
    storage, structure = payload.storage, payload.structure
    return sorted_incoming(database, storage, structure, payload.outputs, order, extras)


def _files(payload: Records) -> list[ResultFile]:
    return [file for output in payload.outputs for file in output.files if file.rows]
