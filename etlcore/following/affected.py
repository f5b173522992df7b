"""Finds the records whose looked-up values have changed."""

from collections.abc import Mapping, Sequence
from uuid import uuid4

from etlcore.fields import POSITION, SEGMENT, Structure
from etlcore.following.asked import DAY, HIGH, LOW
from etlcore.following.changed_keys import VERSION, ChangedKeys
from etlcore.following.files import by_shape, select_lookups
from etlcore.following.listing import LookupFile, StoreChanges
from etlcore.storage.duckdb_connection import Database, literal
from etlcore.storage.files import Storage
from etlcore.stores.selects import same_values, select_fields

__all__ = ["STORE", "StoreChanges", "select_affected"]

STORE = "__store"


def select_affected(
    database: Database,
    storage: Storage,
    files: Sequence[LookupFile],
    changes: Mapping[str, StoreChanges],
    seen: Mapping[int, int] | None = None,
) -> str | None:
    """SQL for SEGMENT, POSITION and STORE, or None if no record can be affected. It needs this `database`.

    A null POSITION stands for any record. `seen` gives each request the version up to which it knew them.
    """
    known = "0"
    if seen is not None:
        known = f"({list(seen.values())}::BIGINT[])[list_position({list(seen)}::BIGINT[], asked.{SEGMENT})]"
    selects = (
        _select(database, storage, alike, ChangedKeys(changes[alike[0].store], alike[0]), known)
        for alike in by_shape(file for file in files if file.store in changes)
    )
    found = " UNION ALL ".join(filter(None, selects))
    return f"SELECT DISTINCT * FROM ({found})" if found else None


def _select(
    database: Database, storage: Storage, files: Sequence[LookupFile], changed: ChangedKeys, known: str
) -> str | None:
    if changed.is_beyond_change:
        return None
    first, rows = files[0], select_lookups(storage, files)
    head = f"SELECT asked.{SEGMENT}, asked.{POSITION}, {literal(first.store)} AS {STORE}"
    for_any_key = changed.changes.last if changed.is_any_key else changed.changes.unknown_at
    selects = [f"{head} FROM ({rows}) AS asked WHERE {for_any_key} > {known}"] if for_any_key else []
    if for_any_key < changed.changes.last:
        table = f"changed_{uuid4().hex}"
        sql = f"CREATE TEMPORARY TABLE {table} AS {changed.select(database, storage)}"
        if database.execute(sql).fetchall()[0][0]:
            selects.append(f"{head} FROM {_joined(rows, table, changed, known)}")
    return " UNION ALL ".join(selects) or None


def _joined(rows: str, table: str, changed: ChangedKeys, known: str) -> str:
    asked, key = changed.asked, Structure("", tuple(changed.key))
    columns = [SEGMENT, POSITION, select_fields(asked.key, key)]
    conditions = [same_values(key, "asked", "changed")]
    if changed.has_day:
        columns.append(DAY)
        conditions.append(f"asked.{DAY} BETWEEN changed.{LOW} AND changed.{HIGH}")
    if asked.ranged:
        columns += [LOW, HIGH]
        conditions.append(f"changed.{LOW} BETWEEN asked.{LOW} AND asked.{HIGH}")
    if known != "0":
        conditions.append(f"changed.{VERSION} > {known}")
    return f"""(SELECT {", ".join(filter(None, columns))} FROM ({rows}) AS file) AS asked
        SEMI JOIN {table} AS changed ON {" AND ".join(filter(None, conditions)) or "true"}"""
