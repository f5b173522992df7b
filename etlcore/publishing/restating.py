"""Giving reposted records their old place among a keyed target's writes.

A repost arrives last, though its records were read earlier. So it is followed by all writes to the same key
since then, its own among them, in the order in which they were read. Applying these again is harmless for a
field that one of them overwrites, and for every field if one of them deletes the row. Other fields are only
added up, which needs no order, and they are left out.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from etlcore.fields import POSITION, RECORD, RECORDMODE, WRITES, Structure
from etlcore.messages import EXAMPLES
from etlcore.storage.duckdb_connection import Database, connect, quote_all, stream
from etlcore.storage.files import Storage
from etlcore.stores.activation.faults import key_text
from etlcore.stores.activation.fold import FIRST_DELIVERED, Writes
from etlcore.stores.activation.incoming import DELIVERED_ORDER, OUTPUT, select_incoming, writes_of
from etlcore.stores.layout import PART, ROW
from etlcore.stores.selects import same_values
from etlcore.stores.state import Output, ResultFile
from etlcore.stores.widths import widest_of

ORIGINS = pa.schema(
    {
        "load": pa.int64(),
        "sequence": pa.int64(),
        "request": pa.int64(),
        "position": pa.int64(),
        "has_new_key": pa.bool_(),
    }
)
_AFTER_ALL_RECORDS = 2**62


@dataclass(frozen=True)
class Written:
    output: Output
    stack_of: int = 0  # For a repost, the load whose stack it read. Its POSITIONs are `sequence`s there.
    is_last: bool = False  # It follows its request's records, as a snapshot's deletions do.


@dataclass(frozen=True)
class Keys:
    count: int = 0
    examples: tuple[str, ...] = ()


@dataclass(frozen=True)
class Restated:
    outputs: list[Output] = field(default_factory=list)  # One, if there is anything to apply again.
    overtaken: Keys = field(default_factory=Keys)  # Those for which a later write stays.
    newly_keyed: Keys = field(default_factory=Keys)  # The same, where a correction has given the key.
    out_of_order: Keys = field(default_factory=Keys)  # A field mixes sums, minima and maxima.


def restate(
    storage: Storage,
    structure: Structure,
    repost: Written,
    earlier: Sequence[Written],
    origins: pa.Table,
    write: Callable[[pa.Table], ResultFile],
) -> Restated:
    """`earlier` is what the target has got since the oldest reposted record. `origins` has ORIGINS."""
    everything = [*earlier, repost]
    outputs = [each.output for each in everything]
    known = [
        {structure[name].name: how for name, how in writes.items() if structure.find(name)}
        for writes in writes_of(outputs)
    ]
    writes: dict[int, Writes] = dict(enumerate(known, FIRST_DELIVERED))
    incoming = select_incoming(storage, structure, outputs)
    with connect(storage) as database:
        database.register("origins", origins)
        _make_timeline(database, structure, everything, incoming)
        _make_keys(database, writes)
        again = _choose_writes(database, structure, writes)
        overtaken = "kind IN (SELECT kind FROM chosen)"
        found = [
            _keys(database, structure, condition)
            for condition in (
                f"{overtaken} AND NOT has_new_key",
                f"{overtaken} AND has_new_key",
                "kind IN (SELECT kind FROM mixed)",
            )
        ]
        if not again:
            return Restated([], *found)
        width = widest_of(storage, [file for each in outputs for file in each.files])
        files = list(map(write, stream(database, _select_again(database, structure, incoming), width)))
    return Restated([Output(repost.output.request, files, again)], *found)


def _make_timeline(
    database: Database, structure: Structure, everything: Sequence[Written], incoming: str
) -> None:
    """Each write to a reposted key, from the first reposted one on, with the time at which it was read."""

    def of_output(numbers: Iterable[int]) -> str:
        return f"({list(numbers)}::BIGINT[])[{OUTPUT}]"

    key, is_reposted = quote_all(structure.key), f"{OUTPUT} = {len(everything)}"
    request = of_output(each.output.request for each in everything)
    offset = of_output(_AFTER_ALL_RECORDS * each.is_last for each in everything)
    same_key = same_values((structure[name] for name in structure.key), "written", "reposted")
    database.execute(f"""
        CREATE TEMP TABLE timeline AS
        WITH written AS NOT MATERIALIZED (
            SELECT {key}, {RECORDMODE}, {WRITES}, {DELIVERED_ORDER} FROM ({incoming})
        ), origin AS (
            SELECT load AS __load, sequence AS __sequence, request AS __request, position AS __place,
                has_new_key AS __has_new_key FROM origins
        )
        SELECT written.*, {is_reposted} AS __is_reposted, __has_new_key,
            [coalesce(__request, {request}), coalesce(__place, {offset} + {POSITION})] AS __time,
            dense_rank() OVER (ORDER BY {key}) AS __key
        FROM written SEMI JOIN (FROM written WHERE {is_reposted}) AS reposted ON {same_key}
        LEFT JOIN origin ON __load = {of_output(each.stack_of for each in everything)}
            AND __sequence = {POSITION}
        QUALIFY __is_reposted OR __time > min(__time) FILTER (__is_reposted) OVER (PARTITION BY {key})""")


def _make_keys(database: Database, writes: dict[int, Writes]) -> None:
    """The keys with a later write. Those of one `kind` have the same sets of fields written."""
    summing = [index for index, fields in writes.items() if "sum" in fields.values()]
    database.execute(f"""
        ALTER TABLE timeline ADD COLUMN __removes BOOLEAN;
        UPDATE timeline SET __removes = {RECORDMODE} = 'D'
            OR {RECORDMODE} = 'R' AND NOT list_contains({summing}::INTEGER[], {WRITES});
        CREATE TEMP TABLE keys AS
        SELECT *, dense_rank() OVER (ORDER BY removes, reposted, later, images) AS kind FROM (
            SELECT __key, bool_or(__removes) AS removes,
                coalesce(bool_or(__has_new_key) FILTER (__is_reposted), false) AS has_new_key,
                list_sort(list(DISTINCT {WRITES}) FILTER (__is_reposted)) AS reposted,
                list_sort(list(DISTINCT {WRITES}) FILTER (NOT __is_reposted)) AS later,
                list_sort(list(DISTINCT {WRITES}) FILTER ({RECORDMODE} NOT IN ('X', 'R'))) AS images
            FROM timeline GROUP BY __key HAVING NOT bool_and(__is_reposted))""")


def _choose_writes(database: Database, structure: Structure, writes: dict[int, Writes]) -> list[Writes]:
    """What each kind of key writes again. The table `chosen` points into the list."""
    again: list[Writes] = []
    chosen, mixed = [], []

    def ways(indexes: Iterable[int] | None, name: str) -> set[str]:
        return {writes[index][name] for index in indexes or () if name in writes[index]}

    kinds = database.execute("SELECT DISTINCT kind, removes, reposted, later, images FROM keys ORDER BY kind")
    for kind, removes, reposted, later, images in kinds.fetchall():
        shared = [
            n for n in structure.names if n not in structure.key and ways(reposted, n) and ways(later, n)
        ]
        fields = structure.names if removes else [n for n in shared if "overwrite" in ways(images, n)]
        if any(len(ways([*reposted, *later], n) - {"overwrite"}) > 1 for n in shared if n not in fields):
            mixed.append(kind)
        for index in [*reposted, *later] if fields else ():
            kept = {name: how for name, how in writes[index].items() if name in (*structure.key, *fields)}
            again += [] if kept in again else [kept]
            chosen.append({"kind": kind, "before": index, "after": again.index(kept)})
    columns = pa.schema(dict.fromkeys(("kind", "before", "after"), pa.int64()))
    database.register("chosen", pa.Table.from_pylist(chosen, columns))
    database.register("mixed", pa.table({"kind": pa.array(mixed, pa.int64())}))
    return again


def _keys(database: Database, structure: Structure, condition: str) -> Keys:
    [(count,)] = database.execute(f"SELECT count(*) FROM keys WHERE {condition}").fetchall()
    first = database.sql(f"""
        SELECT {quote_all(structure.key)}, max(__time[1]) AS __request FROM timeline
        WHERE NOT __is_reposted
            AND __key IN (SELECT __key FROM keys WHERE {condition} ORDER BY __key LIMIT {EXAMPLES})
        GROUP BY ALL ORDER BY ALL""").to_arrow_table()
    rows = (first.slice(row, 1) for row in range(first.num_rows))
    return Keys(
        count, tuple(f"{key_text(row, structure.key)} in request {row['__request'][0]}" for row in rows)
    )


def _select_again(database: Database, structure: Structure, incoming: str) -> str:
    """An `R` that has lost its sums would delete the row. An `X` does all else that it did."""
    database.execute(f"""
        CREATE TEMP TABLE again AS
        SELECT {OUTPUT}, {PART}, {ROW}, chosen.after::SMALLINT AS __writes_again,
            CASE WHEN {RECORDMODE} = 'R' AND NOT __removes THEN 'X' ELSE {RECORDMODE} END AS __mode,
            row_number() OVER (ORDER BY __time, {DELIVERED_ORDER}) AS __place
        FROM timeline JOIN (SELECT __key, kind AS __kind FROM keys) USING (__key)
        JOIN (SELECT DISTINCT * FROM chosen) AS chosen
            ON chosen.kind = __kind AND chosen.before = {WRITES}""")
    return f"""
        SELECT {quote_all(structure.names)}, __mode AS {RECORDMODE}, NULL::BIGINT AS {RECORD},
            __place AS {POSITION}, __writes_again AS {WRITES}
        FROM ({incoming}) JOIN again USING ({OUTPUT}, {PART}, {ROW})"""
