"""Rows from before a store's key grew, beside which a request would write second rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import compress

import pyarrow as pa

from etlcore.columns import empty_column
from etlcore.fields import Structure
from etlcore.publishing.keys.written import Written, select_keys
from etlcore.publishing.snapshot_deletions import deletion_rows, first_keys, make_table
from etlcore.storage.duckdb_connection import Database, connect, quote_all, stream
from etlcore.stores.activation.incoming import select_incoming
from etlcore.stores.ranges import may_hold
from etlcore.stores.reader import StoreReader
from etlcore.stores.selects import same_values, select_fields
from etlcore.stores.state import Output, ResultFile


@dataclass(frozen=True)
class EarlierRows:
    count: int = 0
    examples: tuple[str, ...] = ()
    deletions: list[ResultFile] = field(default_factory=list)


def find_earlier_rows(
    store: StoreReader,
    waiting: Sequence[Output],
    now: Sequence[Output],
    old_keys: Sequence[Sequence[str]],
    written_since: Callable[[Sequence[str]], Sequence[Written]],
    write: Callable[[pa.Table], ResultFile] | None,
) -> EarlierRows:
    """`waiting` is not activated yet. `now` has the request's rows, and then any deletions of its own.

    `written_since` gives the requests under a longer key than an old one. Without `write` it only counts.
    """
    storage, target = store.storage, store.structure
    key, same_key = quote_all(target.key), _same(target, target.key)
    arriving, touched = (select_incoming(storage, target, each) for each in (now[:1], now))
    with connect(storage) as database:
        count = make_table(database, "earlier", f"SELECT {key} FROM ({arriving}) LIMIT 0")
        for old in old_keys:
            beside = f"""
                FROM ({_select_unfilled(database, store, waiting, old)}) AS stored
                SEMI JOIN ({arriving}) AS other ON {_same(target, old)}"""
            untouched = f"FROM ({beside}) AS stored ANTI JOIN ({touched}) AS other ON {same_key}"
            if make_table(database, "beside", untouched):
                # Under the longer key, an empty field is a value like any other.
                meant = select_keys(storage, target, written_since(old))
                left = f"SELECT {key} FROM beside AS stored ANTI JOIN ({meant}) AS other ON {same_key}"
                count = make_table(database, "earlier", f"SELECT {key} FROM earlier UNION {left}")
        examples = first_keys(database, "earlier", target)
        batches = stream(database, f"FROM earlier ORDER BY {key}") if write and count else ()
        files = [write(deletion_rows(keys, target)) for keys in batches if write]
    return EarlierRows(count, examples, files)


def _select_unfilled(
    database: Database, store: StoreReader, waiting: Sequence[Output], old_key: Sequence[str]
) -> str:
    """The keys in which every field that the old key lacks is empty."""
    target, parts = store.structure, store.state.parts
    added = [name for name in target.key if name not in old_key]
    empty = pa.table({name: empty_column(target[name].type, 1) for name in added})
    stored = [store.select_rows(database, list(compress(parts, may_hold(parts, target, empty))))]
    if any(each.files for each in waiting):
        stored.append(select_incoming(store.storage, target, waiting))
    keys = " UNION ALL ".join(f"SELECT {quote_all(target.key)} FROM ({each})" for each in stored)
    empty_row = f"SELECT {select_fields({}, target)}"
    return f"FROM ({keys}) AS stored SEMI JOIN ({empty_row}) AS other ON {_same(target, added)}"


def _same(target: Structure, names: Sequence[str]) -> str:
    return same_values((target[name] for name in names), "stored", "other")
