"""Rows that a record leaves behind when it moves to another key of the target."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pyarrow as pa

from etlcore.fields import POSITION, RECORDMODE, Structure
from etlcore.publishing.snapshot_deletions import deletion_rows, first_keys, make_table
from etlcore.storage.duckdb_connection import Database, connect, quote_all, stream
from etlcore.storage.files import Storage
from etlcore.stores.activation.incoming import select_incoming
from etlcore.stores.selects import same_values
from etlcore.stores.state import Output, ResultFile


@dataclass(frozen=True)
class Moved:
    count: int
    examples: tuple[str, ...]
    deletions: list[ResultFile]


def select_moved(
    storage: Storage, target: Structure, identity: Sequence[str], owned: str, now: Output, has_states: bool
) -> str:
    """`identity` has the key fields that name a record, and `owned` selects the load's keys after `now`.

    With `has_states`, `now` may hold several states of a record.
    """
    same_record, same_key = (
        same_values([target[name] for name in names], "owned", "latest") for names in (identity, target.key)
    )
    last = f"QUALIFY {POSITION} = max({POSITION}) OVER (PARTITION BY {quote_all(identity)})"
    latest = f"""
        SELECT {quote_all(target.key)} FROM ({select_incoming(storage, target, [now])})
        WHERE {RECORDMODE} <> 'X' {last if has_states else ""}"""
    return f"""WITH latest AS ({latest})
        FROM ({owned}) AS owned SEMI JOIN latest ON {same_record} ANTI JOIN latest ON {same_key}"""


def select_listed(storage: Storage, target: Structure, owned: str, keys: ResultFile) -> str:
    same_key = same_values([target[name] for name in target.key], "owned", "listed")
    listed = select_incoming(storage, target, [Output(0, [keys], [])])
    return f"FROM ({owned}) AS owned SEMI JOIN ({listed}) AS listed ON {same_key}"


def find_moved(
    storage: Storage, target: Structure, moved: str, write: Callable[[pa.Table], ResultFile] | None
) -> Moved:
    with connect(storage) as database:
        return moved_in(database, target, moved, write)


def moved_in(
    database: Database, target: Structure, moved: str, write: Callable[[pa.Table], ResultFile] | None
) -> Moved:
    """Without `write` it only counts the keys that `moved` selects."""
    count = make_table(database, "moved", moved)
    examples = first_keys(database, "moved", target)
    batches = stream(database, f"SELECT {quote_all(target.key)} FROM moved ORDER BY ALL")
    files = [write(deletion_rows(keys, target)) for keys in batches] if write and count else []
    return Moved(count, examples, files)
