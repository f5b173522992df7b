"""The keys that leave a load, and that another load has delivered since."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.columns import counting
from etlcore.fields import POSITION, RECORDMODE, Structure
from etlcore.publishing.keys.written import ORDER, Written, select_keys, select_records
from etlcore.publishing.snapshot_deletions import make_table
from etlcore.storage.duckdb_connection import Database, connect, quote, quote_all
from etlcore.storage.files import Storage
from etlcore.stores.layout import REQUEST, ROW
from etlcore.stores.selects import same_values, select_parts
from etlcore.stores.state import Part

_REACH = pa.schema({"request": pa.int64(), "position": pa.int64(), "is_ahead": pa.bool_()})


@dataclass(frozen=True)
class Reach:
    """How far other requests have read the source that a request reads."""

    # By request, the last POSITION that it has seen too. Those from other sources are not listed.
    positions: Mapping[int, int]
    ahead: Collection[int] = ()  # Those that have read further than the request does.
    outdated: pa.Table | None = None  # The POSITION of each record whose row they have seen change again.


def find_moved(
    database: Database,
    storage: Storage,
    target: Structure,
    now: Written,
    own: Sequence[Written],
    others: Sequence[Written],
    reach: Reach,
) -> int:
    """Makes the table `moved`, of the keys for which another load has delivered a later state than `now`."""
    key, fields = quote_all(target.key), [target[name] for name in target.key]

    def select_last(history: Sequence[Written], among: str = "") -> str:
        columns = (f"arg_max({name}, {ORDER}) AS {name}" for name in (REQUEST, RECORDMODE, POSITION))
        records = select_records(storage, target, history, among=among)
        return f"SELECT {key}, {', '.join(columns)} FROM ({records}) GROUP BY {key}"

    # A before image is a key's last record where the filter has dropped its after image.
    leaves, is_outdated = f"{RECORDMODE} IN ('D', 'R', 'X')", "false"
    if reach.outdated:
        database.register("outdated", reach.outdated)
        is_outdated = f"{POSITION} IN (FROM outdated)"
    leaving = f"SELECT *, {leaves} AS __leaves FROM ({select_last([now])}) WHERE __leaves OR {is_outdated}"
    if not make_table(database, "leaving", leaving):
        return 0
    if not make_table(
        database, "theirs", f"FROM ({select_last(others, 'leaving')}) WHERE {RECORDMODE} <> 'X'"
    ):
        return 0
    seen = reach.positions
    columns = [list(seen), list(seen.values()), [request in reach.ahead for request in seen]]
    database.register("reach", pa.table(columns, schema=_REACH))
    sql = f"""
        SELECT {", ".join(f"other.{quote(name)}" for name in target.key)} FROM theirs AS other
        JOIN leaving ON {same_values(fields, "other", "leaving")}
        LEFT JOIN reach ON reach.request = other.{REQUEST}
        ANTI JOIN ({select_keys(storage, target, own, among="theirs")}) AS own
            ON {same_values(fields, "other", "own")} AND own.{REQUEST} > other.{REQUEST}
        WHERE if(__leaves, coalesce(reach.position >= leaving.{POSITION}, true), reach.is_ahead)"""
    return make_table(database, "moved", sql)


def outdated_positions(
    storage: Storage, source: Structure, staged: Iterable[pa.Table], changes: Sequence[Part]
) -> pa.Table:
    """Of the staged records whose source key is in these later changes."""
    key = [source[name] for name in source.key]
    with connect(storage) as database:
        database.register("staged", pa.concat_tables(staged))
        later = select_parts(database, storage, changes, source)
        sql = f"SELECT staged.{POSITION} FROM staged SEMI JOIN ({later}) AS later"
        return database.sql(f"{sql} ON {same_values(key, 'staged', 'later')}").to_arrow_table()


def without_moved(database: Database, target: Structure, rows: pa.Table) -> pa.Table:
    """The changes before the last go too, as they would overwrite the other load's row."""
    places = counting(rows.num_rows, 0)
    database.register("result", rows.select(target.key).append_column(ROW, places))
    same_key = same_values((target[name] for name in target.key), "result", "moved")
    found = database.sql(f"SELECT {ROW} FROM result SEMI JOIN moved ON {same_key}").to_arrow_table()
    return rows.filter(pc.invert(pc.is_in(places, found[ROW])))
