"""The reversals for a target that appends, each in the place of the image that it stands for."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import pyarrow as pa

from etlcore.fields import POSITION, RECORDMODE, WRITES
from etlcore.publishing.contributions.files import ALONG, CAUSE, EDITED, LOOKED_UP, NEW, REMOVED
from etlcore.publishing.contributions.netting import Netting, standing
from etlcore.publishing.snapshot_deletions import make_table
from etlcore.publishing.write_sets import negations, select_outputs
from etlcore.storage.duckdb_connection import quote, quote_all
from etlcore.stores.layout import PART, REQUEST, ROW
from etlcore.stores.state import Output

_IS_REVERSAL = f"{RECORDMODE} IN ('X', 'R')"
_REWORKED = f"({LOOKED_UP}, {ALONG}, {EDITED})"


def appended_rows(
    netting: Netting,
    records: Iterable[pa.Table],
    results: Output,
    amounts: Sequence[str] | None,
    flags: Mapping[str, str],
    has_states: bool,
    has_run_images: bool,
) -> Iterator[pa.Table]:
    """`records` have the key, POSITION, RECORDMODE and CAUSE of each staged record.

    `flags` are the SQL values of DELETE_FLAG() fields in a reverse image. Where the images have been run,
    only those rows are replaced that have come out as reversals.
    """
    database, layout, target = netting.database, netting.layout, netting.target
    for number, rows in enumerate(records):
        database.register("staged", rows)
        database.execute(f"{'INSERT INTO records' if number else 'CREATE TEMP TABLE records AS'} FROM staged")
    made = select_outputs(netting.storage, target, [results], netting.sets, REQUEST)
    ordinary = f"""SELECT made.* FROM ({made}) AS made
        ANTI JOIN (FROM records WHERE {CAUSE} IN {_REWORKED}) AS reworked USING ({POSITION})"""
    if netting.has_own_rows:
        own = f"SELECT {POSITION} FROM ({netting.new})"
        entries = f"SELECT *, 0 AS {PART} FROM ({standing(netting.new)}) WHERE {CAUSE} NOT IN {_REWORKED}"
        is_image = f"{POSITION} IN (SELECT {POSITION} FROM records WHERE {_IS_REVERSAL}) AND {has_states}"
        ordinary = f"""(FROM ({ordinary}) WHERE {POSITION} NOT IN ({own}) OR {is_image})
            UNION ALL BY NAME ({entries})"""
    columns = f"{quote_all(target.names)}, {WRITES}, {ROW}"
    parts = [f"SELECT {columns}, {RECORDMODE}, {POSITION}, {PART} AS __turn FROM ({ordinary})"]

    def reversed_(rows: str) -> str:
        """They have their own RECORDMODE, and `__mode` and `__at` for their reversal."""
        values = negations(amounts or ()) | {
            name: f"if(__mode = 'R', {value}, {quote(name)})" for name, value in flags.items()
        }
        fields = ", ".join(f"{values.get(name, quote(name))} AS {quote(name)}" for name in target.names)
        return f"""SELECT {fields}, {WRITES}, {ROW}, if({_IS_REVERSAL}, '', __mode) AS {RECORDMODE},
            __at AS {POSITION}, -1 AS __turn FROM ({rows}) WHERE {RECORDMODE} <> 'D'"""

    if has_states and amounts is not None:
        _make_images(netting, made if has_run_images else "")
        parts[0] += f" WHERE NOT ({_IS_REVERSAL} AND {POSITION} IN (SELECT __at FROM images))"
        parts.append(
            reversed_(f"""SELECT old.*, __mode, __at FROM ({netting.old}) AS old
                JOIN images ON {layout.same_key("old", "images")} AND __after IS NULL WHERE NOT {REMOVED}""")
        )
        parts.append(reversed_(f"FROM ({made}) AS made JOIN images ON __after = made.{POSITION}"))
    leaving, entering = _differences(netting)
    parts += [
        reversed_(leaving),
        f"SELECT {columns}, {RECORDMODE}, {POSITION}, 0 AS __turn FROM ({entering})",
    ]
    every = " UNION ALL BY NAME ".join(f"({part})" for part in parts)
    return netting.stream(f"{netting.rows(every)} ORDER BY {POSITION}, __turn, {ROW}")


def _make_images(netting: Netting, made: str) -> None:
    """Each record that ends a state of its key, with that state's position if this request has it."""
    key = netting.layout.key
    sql = f"""SELECT {key}, if({RECORDMODE} = 'R', 'R', 'X') AS __mode, {POSITION} AS __at,
            lag({POSITION}) OVER (PARTITION BY {key} ORDER BY {POSITION}) AS __after
        FROM records WHERE {CAUSE} NOT IN {_REWORKED} QUALIFY {_IS_REVERSAL} OR __after IS NULL"""
    if made:
        sql = f"FROM ({sql}) WHERE __at IN (SELECT {POSITION} FROM ({made}) WHERE {_IS_REVERSAL})"
    make_table(netting.database, "images", sql)


def _differences(netting: Netting) -> tuple[str, str]:
    """The reworked keys' rows that are no longer made, and those that were not made before."""
    layout = netting.layout
    make_table(
        netting.database,
        "reworked",
        f"SELECT {layout.key}, min({POSITION}) AS __at FROM records WHERE {CAUSE} IN {_REWORKED} GROUP BY "
        "ALL",
    )

    def numbered(entries: str) -> str:
        rows = f"""SELECT entry.*, __at, {netting.digest} AS __digest FROM ({standing(entries)}) AS entry
            JOIN reworked ON {layout.same_key("entry", "reworked")}"""
        return f"SELECT *, row_number() OVER (PARTITION BY {layout.key}, __digest) AS __copy FROM ({rows})"

    def without(left: str, right: str) -> str:
        same = f"{layout.same_key('a', 'b')} AND a.__digest = b.__digest AND a.__copy = b.__copy"
        return f"SELECT a.* FROM ({left}) AS a ANTI JOIN ({right}) AS b ON {same}"

    old, new = numbered(netting.old), numbered(f"FROM ({netting.new}) WHERE {CAUSE} <> {NEW}")
    entering = without(new, old)
    has_successor = f"EXISTS (FROM ({entering}) AS new WHERE {layout.same_key('gone', 'new')})"
    return f"SELECT *, if({has_successor}, 'X', 'R') AS __mode FROM ({without(old, new)}) AS gone", entering
