"""The keys that a load wrote before and no longer delivers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from etlcore.columns import counting, empty_column
from etlcore.fields import POSITION, RECORD, RECORDMODE, Structure
from etlcore.messages import EXAMPLES, MessageKind
from etlcore.publishing.keys.written import IS_THERE, Written, select_keys
from etlcore.storage.duckdb_connection import Database, connect, quote_all, stream
from etlcore.storage.files import Storage
from etlcore.stores.activation.faults import key_text
from etlcore.stores.activation.incoming import select_incoming
from etlcore.stores.layout import REQUEST
from etlcore.stores.selects import same_values
from etlcore.stores.state import Output, ResultFile

KEYS_DELETED = MessageKind("I", "SNAPSHOT", 1)


@dataclass(frozen=True)
class History:
    """A load's requests into one store or table, from the last that accounted for all its keys."""

    since: int
    requests: Sequence[Written]


@dataclass(frozen=True)
class Vanished:
    keys_before: int = 0
    count: int = 0
    examples: tuple[str, ...] = ()
    taken_over: int = 0  # Gone as well, but delivered by another load since.
    deletions: list[ResultFile] = field(default_factory=list)


def find_vanished(
    storage: Storage,
    target: Structure,
    own: Sequence[History],
    now: Output,
    rivals: Callable[[], Sequence[Written]],
    write: Callable[[pa.Table], ResultFile] | None,
    keeps_spelling: bool = False,
) -> Vanished:
    """`rivals` gives the other loads' requests that write the same fields. Without `write` it only counts.

    A table `keeps_spelling`: unlike a store, it does not pad its keys when their type grows.
    """
    if all(written.is_empty for history in own for written in history.requests):
        return Vanished()
    key = quote_all(target.key)
    same_key = same_values((target[name] for name in target.key), "written", "other")
    undelivered = ""
    if now.files:
        undelivered = f"ANTI JOIN ({select_incoming(storage, target, [now])}) AS other ON {same_key}"
    with connect(storage) as database:
        keys_before = make_table(database, "written", _select_there(storage, target, own))
        count, taken_over = make_table(database, "gone", f"SELECT * FROM written {undelivered}"), 0
        if count and (others := rivals()):
            # Also if the other load has deleted the row: what stands there now is not this load's.
            theirs = f"({select_keys(storage, target, others)}) AS other ON {same_key}"
            later = f"{theirs} AND other.{REQUEST} > written.{REQUEST}"
            make_table(database, "lost", f"SELECT other.* FROM gone AS written JOIN {later}")
            taken_over = database.execute(f"SELECT count(*) FROM lost WHERE {IS_THERE}").fetchall()[0][0]
            count = make_table(
                database, "gone", f"FROM gone AS written ANTI JOIN lost AS other ON {same_key}"
            )
        examples = first_keys(database, "gone", target)
        deleted = f"SELECT {key} FROM gone"
        if keeps_spelling and _has_padded(storage, target, own):
            unpadded = f"({_select_there(storage, target, own, pads=False)}) AS written"
            deleted += f" UNION SELECT {key} FROM {unpadded} ANTI JOIN written AS other ON {same_key}"
        batches = stream(database, f"FROM ({deleted}) ORDER BY {key}")
        files = [write(deletion_rows(keys, target)) for keys in batches] if write else []
    return Vanished(keys_before, count, examples, taken_over, files)


def _select_there(storage: Storage, target: Structure, own: Sequence[History], pads: bool = True) -> str:
    key = quote_all(target.key)
    each = [
        f"""SELECT {key}, {REQUEST} FROM ({select_keys(storage, target, history.requests, pads)})
        WHERE {IS_THERE} AND {REQUEST} >= {history.since}"""
        for history in own
    ]
    together = f"SELECT {key}, max({REQUEST}) AS {REQUEST} FROM ({' UNION ALL '.join(each)}) GROUP BY {key}"
    return together if each[1:] else each[0]


def _has_padded(storage: Storage, target: Structure, own: Sequence[History]) -> bool:
    return _select_there(storage, target, own) != _select_there(storage, target, own, pads=False)


def first_keys(database: Database, table: str, target: Structure) -> tuple[str, ...]:
    key = quote_all(target.key)
    first = stream(database, f"SELECT {key} FROM {table} ORDER BY {key} LIMIT {EXAMPLES}")
    return tuple(key_text(rows.slice(row, 1), target.key) for rows in first for row in range(rows.num_rows))


def make_table(database: Database, table: str, sql: str) -> int:
    return database.execute(f"CREATE OR REPLACE TEMP TABLE {table} AS {sql}").fetchall()[0][0]


def deletion_rows(keys: pa.Table, structure: Structure) -> pa.Table:
    count = keys.num_rows
    fields = {
        f.name: keys[f.name] if f.name in structure.key else empty_column(f.type, count) for f in structure
    }
    added = {RECORDMODE: pa.repeat("D", count), RECORD: pa.nulls(count, pa.int64())}
    return pa.table(fields | added | {POSITION: counting(count, 1)})
