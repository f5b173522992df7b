"""Activating a standard store: records change the active table by key, and the change log says how."""

from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlcore.columns import arrow_schema
from etlcore.fields import POSITION, RECORDMODE, WRITES, Structure
from etlcore.stores.compaction import compacted
from etlcore.stores.database import Database, quote_all, stream
from etlcore.stores.faults import overflow
from etlcore.stores.fold import STORED, Fold, Outcome, differs, replaced
from etlcore.stores.incoming import DELIVERED_ORDER, DELIVERY, delivered_writes, select_incoming
from etlcore.stores.layout import PART, ROW
from etlcore.stores.masks import read_masks, superseded_rows, write_masks
from etlcore.stores.parts import PartWriter
from etlcore.stores.ranges import may_hold, may_overlap
from etlcore.stores.results import adopted
from etlcore.stores.selects import same_values, select_parts
from etlcore.stores.state import Activated, ChangeLog, Delivery, Part, ResultFile, StoreState

_MAX_KEYS_IN_MEMORY = 1_000_000
_FEW_STORED_ROWS = 100_000  # Reading them costs less than finding out whether that is needed.


def activate_standard(
    database: Database, writer: PartWriter, state: StoreState, deliveries: Sequence[Delivery]
) -> Activated:
    incoming = select_incoming(writer.storage, writer.structure, deliveries)
    files = [file for delivery in deliveries for file in delivery.files]
    touched = _touched_parts(database, writer.structure, state.parts, files, incoming)
    if not touched and (parts := _adoptable(database, writer.structure, deliveries, incoming)):
        parts = compacted(writer, parts, "N")
        return Activated(
            state=StoreState(parts=compacted(writer, [*state.parts, *parts], "N")),
            changes=ChangeLog(parts=parts),
            new=sum(part.rows for part in parts),
        )
    changes = _Changes(writer, touched)
    fold = Fold(writer.structure, delivered_writes(deliveries))
    for outcome in fold.outcomes(_records_by_key(database, writer, touched, incoming)):
        changes.add(outcome)
    return changes.applied_to(state)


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
    database: Database, structure: Structure, deliveries: Sequence[Delivery], incoming: str
) -> list[Part] | None:
    """The result files as parts, if each of their rows is just what its new key would hold."""
    parts = []
    for delivery in deliveries:
        for file in delivery.files:
            writes, *others = (delivery.writes[index] for index in file.writes or [0])
            summed = {name.casefold() for name, how in writes.items() if how == "sum"}
            sums_a_null = any(name.casefold() in summed for name in file.numbers_with_nulls)
            if sums_a_null or any(other != writes for other in others) or set(file.modes) - {"", "N", "A"}:
                return None
            parts.append(adopted(file, "N", only=[*structure.key, *writes]))
    # Two keys with one hash only send the load the longer way.
    sql = f"SELECT count(*) = count(DISTINCT hash({quote_all(structure.key)})) FROM ({incoming})"
    return parts if database.execute(sql).fetchall()[0][0] else None


def _records_by_key(
    database: Database, writer: PartWriter, touched: Sequence[Part], incoming: str
) -> Iterator[pa.Table]:
    """Each incoming key's stored row, if it has one, and then its records."""
    structure = writer.structure
    fields, key = quote_all(structure.names), quote_all(structure.key)
    condition = same_values((structure[name] for name in structure.key), "stored", "incoming")
    sql = f"""
        SELECT {fields}, {RECORDMODE}, {WRITES}, {PART}, {ROW} FROM (
            {incoming}
            UNION ALL
            SELECT {fields}, '', {STORED}, 0 AS {DELIVERY}, 0 AS {POSITION}, {PART}::INTEGER, {ROW}::INTEGER
            FROM ({select_parts(database, writer.storage, touched, structure)}) AS stored
            SEMI JOIN ({incoming}) AS incoming ON {condition}
        ) ORDER BY {key}, {DELIVERED_ORDER}"""
    return stream(database, sql)


class _Changes:
    """Writes the change log and the new rows as keys pass, and notes the rows that they supersede."""

    def __init__(self, writer: PartWriter, touched: Sequence[Part]) -> None:
        self._writer = writer
        self._touched = touched
        self._masks = read_masks(writer.storage, touched)
        self._superseded: dict[str, np.ndarray] = {}
        self._log: list[Part] = []
        self._added: list[Part] = []
        self._counts = {"new": 0, "changed": 0, "deleted": 0}

    def add(self, keys: Outcome) -> None:
        structure = self._writer.structure
        others = [name for name in structure.names if name not in structure.key]
        new = keys.exists & ~keys.was_stored
        changed = keys.exists & keys.was_stored & differs(keys.before, keys.after, others)
        deleted = keys.was_stored & ~keys.exists
        for name, chosen in (("new", new), ("changed", changed), ("deleted", deleted)):
            self._counts[name] += int(chosen.sum())
        leaving, entering = changed | deleted, changed | new
        before, after = keys.before.filter(leaving), keys.after.filter(entering)
        if after.num_rows:
            self._added.append(self._writer.write(after, "N"))
        if before.num_rows:
            self._supersede(before[PART].to_numpy(), before[ROW].to_numpy())
            images = [
                _with_modes(_reversed(before.select(structure.names), structure), deleted[leaving], "R", "X"),
                _with_modes(after, new[entering], "N", ""),
            ]
            places = np.concatenate([np.flatnonzero(leaving), np.flatnonzero(entering)])
            log = pa.concat_tables(images).take(np.argsort(places, kind="stable"))
            self._log.append(self._writer.write(log, None))
        elif after.num_rows:
            self._log.append(self._added[-1])

    def _supersede(self, parts: np.ndarray, rows: np.ndarray) -> None:
        for index in np.unique(parts):
            part = self._touched[index]
            if part.path not in self._superseded:
                self._superseded[part.path] = superseded_rows(part, self._masks)
            self._superseded[part.path][rows[parts == index]] = True

    def applied_to(self, state: StoreState) -> Activated:
        if not self._log:
            return Activated(state=state)
        mask = self._writer.new_path("mask")
        if self._superseded:
            write_masks(self._writer.storage, mask, self._superseded)
        kept = [
            part.model_copy(update={"mask": mask, "hidden": int(self._superseded[part.path].sum())})
            if part.path in self._superseded
            else part
            for part in state.parts
        ]
        parts = compacted(self._writer, kept + self._added, "N")
        return Activated(state=StoreState(parts=parts), changes=ChangeLog(parts=self._log), **self._counts)


def _with_modes(rows: pa.Table, chosen: np.ndarray, mode: str, otherwise: str) -> pa.Table:
    return rows.append_column(RECORDMODE, pc.if_else(chosen, mode, otherwise))


def _reversed(rows: pa.Table, structure: Structure) -> pa.Table:
    for name in structure.key_figures:
        values, kind = rows[name], structure[name].type.kind
        if kind == "int" and (row := pc.index(values, -(2**63)).as_py()) >= 0:
            opposite = replaced(rows.slice(row, 1), name, pa.array([2**63], pa.uint64()))
            raise overflow(structure, structure[name], opposite)
        # Negating a float zero would give -0.0.
        rows = replaced(rows, name, pc.subtract(0.0, values) if kind == "float" else pc.negate(values))
    return rows
