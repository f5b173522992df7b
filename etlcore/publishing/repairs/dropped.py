"""Which keys each request deletes for its dropped records, once a rebuild has run them under other rules."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import pyarrow as pa

from etlcore.fields import POSITION, RECORDMODE, Structure
from etlcore.publishing.drift.dropped_keys import FILE_START, KEEPS_KEY
from etlcore.publishing.keys.written import IS_THERE, Written, select_records
from etlcore.publishing.repairs.replay import ORIGINS
from etlcore.publishing.snapshot_deletions import make_table
from etlcore.storage.duckdb_connection import Database, quote_all, stream
from etlcore.storage.files import Storage
from etlcore.stores.layout import REQUEST
from etlcore.stores.selects import same_values

_PLACE = "__place"  # One number for a request and a position in it.


class DroppedKeys:
    """Its tables have keys with their REQUEST. A reposted record counts where it was first read."""

    def __init__(
        self, database: Database, storage: Storage, target: Structure, origins: Sequence[tuple]
    ) -> None:
        self._database, self._storage, self._target = database, storage, target
        self._key = quote_all(target.key)
        listed = pa.Table.from_pylist(
            [dict(zip(ORIGINS.names, row, strict=True)) for row in origins], ORIGINS
        )
        database.register("origins", listed.rename_columns([f"__{name}_" for name in ORIGINS.names]))
        make_table(database, "unwritten", f"SELECT *, true AS {KEEPS_KEY} FROM ({self._records([])})")

    def add_unwritten(self, request: int, batches: Iterable[pa.Table]) -> None:
        for keys in batches:
            self._database.register("package", keys)
            self._database.execute(
                f"""INSERT INTO unwritten BY NAME SELECT {self._key}, {KEEPS_KEY}, {request} AS {REQUEST},
                {FILE_START} AS {POSITION}, '' AS {RECORDMODE} FROM package"""
            )

    def compare(
        self,
        old: Sequence[Written],
        new: Sequence[Written],
        deleted: Sequence[Written],
        lost: Sequence[Written],
        answers_for: Mapping[int, int],
    ) -> None:
        """`old` and `new` have the requests' rows, and `deleted` the deletions that may have to go.

        `lost` are the other deletions and the rows of rivals. Requests with one number in `answers_for` have
        read the same share of the source, and one with 0 answers for all. The others delete no keys.
        """
        database, key, same = self._database, self._key, self._same
        make_table(database, "old", self._placed(self._records(old)))
        make_table(database, "new", self._placed(self._records(new)))
        unwritten = f"SELECT * FROM ({self._placed('FROM unwritten')})"
        kept = f"SELECT {key}, {REQUEST}, {_PLACE} FROM new UNION ALL BY NAME {unwritten} WHERE {KEEPS_KEY}"
        dropped = f"""SELECT DISTINCT {key}, {REQUEST} FROM ({unwritten} WHERE NOT {KEEPS_KEY}) AS own
            ANTI JOIN ({kept}) AS kept ON {same("own", "kept")}
                AND kept.{REQUEST} = own.{REQUEST} AND kept.{_PLACE} >= own.{_PLACE}"""
        make_table(database, "dropped", dropped)
        # A deletion is void where a record that was dropped is written now, and is its key's last.
        void = f"""SELECT own.* FROM ({self._records(deleted)}) AS own
            WHERE EXISTS (
                FROM new WHERE {same("own", "new")} AND new.{REQUEST} <= own.{REQUEST}
                AND (new.{REQUEST} = own.{REQUEST} OR own.{REQUEST} IN (SELECT __repost_ FROM origins))
                AND NOT EXISTS (FROM old WHERE {same("new", "old")}
                    AND old.{_PLACE} >= new.{_PLACE} AND old.{REQUEST} <= own.{REQUEST})
                AND NOT EXISTS (FROM dropped WHERE {same("new", "dropped")}
                    AND dropped.{REQUEST} BETWEEN new.{REQUEST} AND own.{REQUEST}))"""
        make_table(database, "void", void)
        staying = f"""SELECT {key}, {REQUEST} FROM ({self._records(deleted)}) AS own
            ANTI JOIN void ON {same("own", "void")} AND void.{REQUEST} = own.{REQUEST}"""
        make_table(database, "deletions", staying)
        self._find_stale(deleted, lost, answers_for)

    def remove_stale(self, requests: Sequence[int]) -> int:
        """These requests delete the rows of their dropped records. It counts the rows that go by that."""
        own = f"list_contains({list(requests)}::BIGINT[], {REQUEST})"
        self._database.execute(f"INSERT INTO deletions SELECT {self._key}, {REQUEST} FROM stale WHERE {own}")
        count = make_table(
            self._database, "gone", f"SELECT DISTINCT {self._key} FROM stale WHERE {own} AND __is_final"
        )
        doubtful = f"""SELECT DISTINCT {self._key} FROM (FROM stale WHERE __is_final AND NOT __was_so) AS own
            ANTI JOIN gone ON {self._same("own", "gone")}"""
        make_table(self._database, "doubtful", doubtful)
        return count

    def changed_requests(self) -> list[int]:
        """Those that may delete other keys than before."""
        sql = f"SELECT {REQUEST} FROM void UNION SELECT {REQUEST} FROM stale"
        return [number for (number,) in self._database.sql(sql).fetchall()]

    def deletions_of(self, request: int) -> Iterator[pa.Table]:
        sql = f"SELECT DISTINCT {self._key} FROM deletions WHERE {REQUEST} = {request} ORDER BY ALL"
        return filter(len, stream(self._database, sql))

    def _find_stale(
        self, deleted: Sequence[Written], lost: Sequence[Written], answers_for: Mapping[int, int]
    ) -> None:
        """The dropped keys that keep the row of an earlier record."""
        key, same = self._key, self._same
        ends = f"SELECT {key}, {REQUEST}, ({REQUEST} + 1)::HUGEINT * {2**63} - 1, false"
        events, earlier = (
            f"SELECT {key}, {REQUEST}, {_PLACE}, {IS_THERE} FROM {rows} UNION ALL {ends} FROM {deletions} "
            f"UNION ALL {ends} FROM ({self._records(lost)})"
            for rows, deletions in (("new", "deletions"), ("old", f"({self._records(deleted)})"))
        )
        columns = {REQUEST: list(answers_for), "share": list(answers_for.values())}
        self._database.register("shares", pa.table({n: pa.array(v, pa.int64()) for n, v in columns.items()}))
        own = ", ".join(f"own.{quote_all([name])}" for name in self._target.key)
        up_to = f"FILTER (event.{REQUEST} <= own.{REQUEST})"
        owners = f"""SELECT {own}, own.{REQUEST}, max(event.{_PLACE}) AS {_PLACE},
                max(event.{REQUEST}) {up_to} AS __owner,
                arg_max(event.{IS_THERE}, event.{_PLACE}) {up_to} AS {IS_THERE}
            FROM dropped AS own JOIN ({events}) AS event ON {same("own", "event")} GROUP BY ALL"""
        before = f"""SELECT {key}, max({_PLACE}) AS {_PLACE}, max({REQUEST}) AS {REQUEST}
            FROM ({earlier}) AS own SEMI JOIN dropped ON {same("own", "dropped")} GROUP BY ALL"""
        stale = f"""SELECT {own}, own.{REQUEST}, own.{_PLACE} // {2**63} <= own.{REQUEST} AS __is_final,
                coalesce(before.{REQUEST} = __owner AND before.{_PLACE} <= own.{_PLACE}, false) AS __was_so
            FROM ({owners}) AS own JOIN shares AS dropper ON dropper.{REQUEST} = own.{REQUEST}
            LEFT JOIN shares AS writer ON writer.{REQUEST} = __owner
            LEFT JOIN ({before}) AS before ON {same("own", "before")}
            WHERE {IS_THERE} AND dropper.share IN (0, writer.share)"""
        make_table(self._database, "stale", stale)

    def _records(self, history: Sequence[Written]) -> str:
        records = select_records(self._storage, self._target, history)
        return f"""SELECT {self._key}, {REQUEST}, {POSITION}::BIGINT AS {POSITION}, {RECORDMODE}
            FROM ({records}) WHERE {RECORDMODE} <> 'X'"""

    def _placed(self, records: str) -> str:
        request = f"coalesce(__request_, {REQUEST})"
        return f"""SELECT own.* REPLACE ({request} AS {REQUEST}),
                {RECORDMODE} NOT IN ('D', 'R') AS {IS_THERE},
                {request}::HUGEINT * {2**63} + coalesce(__position_, {POSITION}) AS {_PLACE}
            FROM ({records}) AS own LEFT JOIN origins ON __repost_ = {REQUEST} AND __sequence_ = {POSITION}"""

    def _same(self, left: str, right: str) -> str:
        return same_values((self._target[name] for name in self._target.key), left, right)
