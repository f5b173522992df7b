"""The keys where a file would overwrite, with other values, what a file with a later name has brought."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa

from etlcore.fields import POSITION, RECORDMODE, WRITES, Structure
from etlcore.messages import EXAMPLES
from etlcore.publishing.drift.dropped_keys import FILE_START, KEEPS_KEY
from etlcore.publishing.keys.written import IS_THERE, Written, select_keys
from etlcore.storage.duckdb_connection import Database, connect, quote, quote_all
from etlcore.storage.files import Storage
from etlcore.stores.activation.faults import key_text
from etlcore.stores.activation.incoming import DELIVERED_ORDER, OUTPUT, select_incoming
from etlcore.stores.layout import REQUEST
from etlcore.stores.selects import same_values
from etlcore.stores.state import Output


@dataclass(frozen=True)
class FileRows:
    output: Output  # Without files where its rows are no longer known.
    # By the POSITION at which each file starts, its index in name order. -1 for one that does not count.
    starts: Mapping[int, int]
    # The keys of its other records, each with a FILE_START. One without KEEPS_KEY was dropped.
    unwritten: Iterable[pa.Table] = ()
    hides_keys: bool = False  # It had such records whose keys can no longer be told.


def find_overtaken(
    storage: Storage,
    target: Structure,
    now: FileRows,
    earlier: Sequence[FileRows],
    history: Sequence[Written],
    names: Sequence[str],
) -> tuple[int, tuple[str, ...]]:
    """Their count, and examples. `history` tells which request wrote each key last."""
    everything, key = [now, *earlier], quote_all(target.key)
    starts = [
        {"number": number, "request": each.output.request, "start": start, "file": file}
        | {"hides_keys": each.hides_keys}
        for number, each in enumerate(everything, 1)
        for start, file in each.starts.items()
    ]

    def same_key(other: str) -> str:
        return same_values((target[name] for name in target.key), "own", other)

    with connect(storage) as database:
        database.register("starts", pa.Table.from_pylist(starts))
        database.execute(f"CREATE TEMP TABLE written AS {select_keys(storage, target, history)}")
        database.execute(f"CREATE TEMP TABLE states AS {_select_delivered(storage, target, everything)}")
        _add_unwritten(database, target, everything)
        database.execute(f"""
            CREATE TEMP TABLE latest AS
            SELECT *, max(__own_file) OVER (PARTITION BY {key}, __values) AS __file FROM states""")
        found = database.sql(f"""
            WITH own AS (
                SELECT own.*, coalesce(written.{REQUEST}, 0) AS __writer
                FROM latest AS own LEFT JOIN written ON {same_key("written")}
                WHERE own.{REQUEST} = {now.output.request}
            ), lasts AS (
                SELECT request, max(file) AS file, bool_or(hides_keys) AS hides_keys
                FROM starts GROUP BY request
            ), meetings AS (
                SELECT own.*, coalesce(theirs.__file, lasts.file) AS __later
                FROM own JOIN lasts ON lasts.request = own.__writer JOIN written ON {same_key("written")}
                LEFT JOIN latest AS theirs ON {same_key("theirs")} AND theirs.{REQUEST} = own.__writer
                WHERE theirs.__values IS DISTINCT FROM own.__values
                    AND (own.__values <> 0 OR written.{IS_THERE})
                UNION ALL
                SELECT own.*, theirs.__file FROM own JOIN latest AS theirs ON {same_key("theirs")}
                WHERE theirs.__is_unwritten AND theirs.{REQUEST} <> own.{REQUEST}
                    AND theirs.{REQUEST} >= own.__writer AND theirs.__values <> own.__values
                UNION ALL
                SELECT own.*, lasts.file FROM own JOIN lasts ON lasts.request > own.__writer
                WHERE lasts.hides_keys AND own.__values <> 0
            )
            SELECT {key}, min(__own_file) AS __file, max(__later) AS __later, count(*) OVER () AS __count
            FROM meetings WHERE __later > __own_file GROUP BY {key}
            ORDER BY ALL LIMIT {EXAMPLES}""").to_arrow_table()
    examples = tuple(
        f"{names[row['__file']]} overwrites {key_text(found.slice(index, 1), target.key)} "
        f"of {names[row['__later']]}"
        for index, row in enumerate(found.select(["__file", "__later"]).to_pylist())
    )
    return (found["__count"][0].as_py() if examples else 0), examples


def _select_delivered(storage: Storage, target: Structure, requests: Sequence[FileRows]) -> str:
    """For each request and key: a hash of what its rule groups left, 0 for a deletion, and its last file."""
    key, writes = quote_all(target.key), requests[0].output.writes
    if not any(each.output.files for each in requests):
        numbers = f"{REQUEST}, 0::HUGEINT AS __values, 0 AS __own_file"
        return f"SELECT {key}, {numbers}, false AS __is_unwritten FROM written WHERE false"
    overwritten = [name for name in target.names if any(each.get(name) == "overwrite" for each in writes)]
    texts = ", ".join(f"{quote(name)}::TEXT" for name in overwritten or target.key)
    values = f"if({RECORDMODE} IN ('D', 'R'), 0, hash({texts}))"
    return f"""
        SELECT {key}, {REQUEST}, sum(__values) AS __values, max(__file) AS __own_file, false AS __is_unwritten
        FROM (
            SELECT {key}, {REQUEST}, max(__file) AS __file,
                arg_max({values}, ({DELIVERED_ORDER})) AS __values
            FROM ({select_incoming(storage, target, [each.output for each in requests])})
            ASOF JOIN (
                SELECT number AS __number, request AS {REQUEST}, start AS __start, file AS __file FROM starts
            ) ON {OUTPUT} = __number AND {POSITION} >= __start
            WHERE {RECORDMODE} <> 'X' GROUP BY {key}, {REQUEST}, {WRITES}
        ) GROUP BY {key}, {REQUEST}"""


def _add_unwritten(database: Database, target: Structure, requests: Sequence[FileRows]) -> None:
    """A dropped record counts as a deletion. A rejected one has values that no other request has.

    Lines of several kinds may share a key, so any other record in the same file outweighs a dropped one.
    """
    key = quote_all(target.key)
    columns = f"{key}, {REQUEST}, 0::BIGINT AS {FILE_START}, false AS {KEEPS_KEY}"
    database.execute(f"CREATE TEMP TABLE unwritten AS SELECT {columns} FROM written WHERE false")
    for each in requests:
        for rows in each.unwritten:
            database.register("package", rows)
            database.execute(f"""
                INSERT INTO unwritten
                SELECT {key}, {each.output.request}, {FILE_START}, {KEEPS_KEY} FROM package""")
    same_key = same_values((target[name] for name in target.key), "last", "delivered")
    database.execute(f"""
        INSERT INTO states SELECT last.*, true FROM (
            SELECT {key}, {REQUEST},
                if(arg_max({KEEPS_KEY}, (__file, {KEEPS_KEY})), -{REQUEST}, 0) AS __values,
                max(__file) AS __own_file
            FROM unwritten
            ASOF JOIN (SELECT request AS __of, start AS __start, file AS __file FROM starts)
                ON {REQUEST} = __of AND {FILE_START} >= __start
            GROUP BY {key}, {REQUEST}
        ) AS last
        ANTI JOIN states AS delivered ON {same_key} AND delivered.{REQUEST} = last.{REQUEST}
            AND delivered.__own_file >= last.__own_file + (last.__values <> 0)::INTEGER""")
