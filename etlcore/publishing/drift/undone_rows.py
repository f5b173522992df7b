"""The keys of a table that deleted requests wrote last, and that no output puts right."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import pyarrow as pa

from etlcore.fields import Structure
from etlcore.publishing.keys.written import IS_THERE, Written, select_keys
from etlcore.publishing.snapshot_deletions import deletion_rows, first_keys, make_table
from etlcore.storage.duckdb_connection import connect, quote_all, stream
from etlcore.storage.files import Storage
from etlcore.stores.activation.incoming import select_incoming
from etlcore.stores.layout import REQUEST
from etlcore.stores.selects import same_values
from etlcore.stores.state import Output, ResultFile


@dataclass(frozen=True)
class Undone:
    added: int  # No other request has written them.
    added_examples: tuple[str, ...]
    changed: int  # Another request's row was overwritten or deleted.
    changed_examples: tuple[str, ...]
    deletions: list[ResultFile]  # Of those that were added.


def find_undone(
    storage: Storage,
    target: Structure,
    history: Sequence[Written],
    deleted: Collection[int],
    now: Output,
    write: Callable[[pa.Table], ResultFile] | None,
    replaced: Collection[int] = (),
) -> Undone:
    """`history` includes the `deleted` requests. Without `write` it only counts.

    What the `replaced` requests wrote is no row to go back to.
    """
    same_key = same_values((target[name] for name in target.key), "written", "other")
    delivered = (
        f"ANTI JOIN ({select_incoming(storage, target, [now])}) AS other ON {same_key}" if now.files else ""
    )
    kept = select_keys(storage, target, (each for each in history if each.request not in deleted))
    # Requests may share a file of keys.
    is_kept = f"{IS_THERE} AND {REQUEST} NOT IN {[*deleted, *replaced]}"
    in_kept = f"JOIN (FROM ({kept}) WHERE {is_kept}) AS other ON {same_key}"
    with connect(storage) as database:
        last = f"FROM ({select_keys(storage, target, history)}) WHERE {REQUEST} IN {list(deleted)}"
        make_table(database, "written", f"FROM ({last}) AS written {delivered}")
        added = make_table(database, "added", f"FROM written ANTI {in_kept} WHERE written.{IS_THERE}")
        changed = make_table(database, "changed", f"FROM written SEMI {in_kept}")
        examples = [first_keys(database, table, target) for table in ("added", "changed")]
        batches = stream(database, f"SELECT {quote_all(target.key)} FROM added ORDER BY ALL")
        files = [write(deletion_rows(keys, target)) for keys in batches] if write else []
    return Undone(added, examples[0], changed, examples[1], files)
