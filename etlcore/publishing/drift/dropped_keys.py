"""The keys that a load has written, and whose record in a later file or run it has dropped."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import pyarrow as pa

from etlcore.fields import POSITION, RECORDMODE, Structure
from etlcore.publishing.snapshot_deletions import Vanished, deletion_rows, first_keys, make_table
from etlcore.storage.duckdb_connection import Database, connect, quote_all, stream
from etlcore.storage.files import Storage
from etlcore.stores.activation.incoming import select_incoming
from etlcore.stores.selects import same_values
from etlcore.stores.state import Output, ResultFile

FILE_START = "__file_start"
KEEPS_KEY = "__keeps_key"  # True for a rejected record, and for a dropped copy of a written one.


def find_dropped(
    storage: Storage,
    target: Structure,
    unwritten: Iterable[pa.Table],
    now: Sequence[ResultFile],
    select_owned: Callable[[str], str],
    write: Callable[[pa.Table], ResultFile] | None,
    settled: Iterable[pa.Table] = (),
) -> Vanished:
    """Without `write` it only counts.

    `unwritten` has the key of each dropped or rejected record, KEEPS_KEY, and the position at which its
    file starts. `select_owned` gives those keys of a table that the load holds once `now` is written.
    The `settled` keys are left out, and are read only if there is any to leave out.
    """
    key = quote_all(target.key)
    same_key = same_values((target[name] for name in target.key), "gone", "settled")
    with connect(storage) as database:
        if not (count := _make_gone(database, storage, target, unwritten, now, select_owned)):
            return Vanished()
        for keys in settled:
            database.register("settled", keys)
            if not (count := make_table(database, "gone", f"FROM gone ANTI JOIN settled ON {same_key}")):
                return Vanished()
        examples = first_keys(database, "gone", target)
        batches = stream(database, f"SELECT {key} FROM gone ORDER BY {key}")
        files = [write(deletion_rows(keys, target)) for keys in batches] if write else []
    return Vanished(count=count, examples=examples, deletions=files)


def list_dropped(
    storage: Storage,
    target: Structure,
    unwritten: Iterable[pa.Table],
    now: Sequence[ResultFile],
    select_owned: Callable[[str], str],
) -> Iterator[pa.Table]:
    """The keys that `find_dropped` counts, if there are any."""
    with connect(storage) as database:
        if _make_gone(database, storage, target, unwritten, now, select_owned):
            yield database.sql(f"SELECT {quote_all(target.key)} FROM gone").to_arrow_table()


def _make_gone(
    database: Database,
    storage: Storage,
    target: Structure,
    unwritten: Iterable[pa.Table],
    now: Sequence[ResultFile],
    select_owned: Callable[[str], str],
) -> int:
    key = quote_all(target.key)
    same_key = same_values((target[name] for name in target.key), "dropped", "other")
    count = 0
    for rows in unwritten:
        database.register("package", rows)
        database.execute(f"{'INSERT INTO seen' if count else 'CREATE TEMP TABLE seen AS'} FROM package")
        count += 1
    if not count:
        return 0
    last = f"SELECT {key}, max({FILE_START}) AS {FILE_START} FROM seen GROUP BY {key}"
    make_table(database, "suspects", last)
    if not make_table(database, "owned", select_owned("suspects")):
        return 0
    # Lines of several kinds may share a key, so a record anywhere in the same file keeps it.
    kept = f"SELECT {key}, {FILE_START} AS {POSITION} FROM seen WHERE {KEEPS_KEY}"
    if now:
        incoming = select_incoming(storage, target, [Output(0, now, [])])
        kept += f" UNION ALL SELECT {key}, {POSITION} FROM ({incoming}) WHERE {RECORDMODE} <> 'X'"
    outdated = f"""FROM suspects AS dropped
        ANTI JOIN ({kept}) AS other ON {same_key} AND other.{POSITION} >= dropped.{FILE_START}"""
    return make_table(
        database, "gone", f"FROM owned AS other SEMI JOIN ({outdated}) AS dropped ON {same_key}"
    )
