"""All that other requests have written to the keys of an undone one, to tell who wrote each last."""

from collections.abc import Iterable, Sequence

import pyarrow as pa

from etlcore.fields import POSITION, RECORDMODE, Structure
from etlcore.publishing.keys.written import AFTER_ALL, Written, select_records
from etlcore.publishing.snapshot_deletions import make_table
from etlcore.storage.duckdb_connection import Database, quote_all
from etlcore.storage.files import Storage
from etlcore.stores.layout import REQUEST
from etlcore.stores.selects import same_values

# A deletion beside a request's rows, as of a key that a snapshot has lost.
_IS_BESIDE = f"{POSITION} = {AFTER_ALL}"


class KeyWrites:
    """Each `find` makes a table of keys."""

    def __init__(
        self,
        database: Database,
        storage: Storage,
        target: Structure,
        undone: Written,
        others: Sequence[Written],
    ) -> None:
        self._database, self._key = database, quote_all(target.key)
        self.same_key = same_values((target[name] for name in target.key), "own", "other")
        make_table(database, "undone", select_records(storage, target, [undone]))
        make_table(database, "keys", f"SELECT DISTINCT {self._key} FROM undone")
        make_table(
            database,
            "writes",
            f"""SELECT {self._key}, {REQUEST}, {POSITION}, {RECORDMODE} NOT IN ('D', 'R') AS __is_there
            FROM ({select_records(storage, target, others, among="keys")}) WHERE {RECORDMODE} <> 'X'""",
        )

    def find_last(self, requests: Sequence[int], snapshot: int) -> list[int]:
        """Makes `last`, as these requests leave each key until the snapshot deletes. Gives the writers."""
        before = f"({REQUEST} < {snapshot} OR {REQUEST} = {snapshot} AND NOT {_IS_BESIDE})"
        last = self._last(f"list_contains({list(requests)}, {REQUEST}) AND {before}")
        make_table(self._database, "last", f"SELECT *, false AS __is_lost FROM ({last})")
        found = self._database.execute(f"SELECT DISTINCT {REQUEST} FROM last WHERE __is_there").fetchall()
        return [number for (number,) in found]

    def mark_lost(self, request: int, positions: pa.Table | None = None) -> None:
        """The snapshot lacks the keys that this request wrote last, from all records or from these."""
        sql = f"UPDATE last SET __is_lost = true WHERE __is_there AND {REQUEST} = {request}"
        if positions is not None:
            self._database.register("positions", positions)
            sql += f" AND {POSITION} IN (FROM positions)"
        self._database.execute(sql)

    def find_missed(self, snapshot: int) -> int:
        """The lost keys that it has not deleted."""
        return self._find("missed", "FROM last WHERE __is_lost", "ANTI", self._deleted_by(snapshot))

    def find_needless(self, snapshot: int) -> int:
        """The keys that it has deleted, but that are not its to delete, or that nothing has written."""
        unwritten = f"FROM keys AS own ANTI JOIN (FROM writes WHERE {REQUEST} < {snapshot}) AS other"
        others = (
            f"SELECT {self._key} FROM last WHERE __is_there AND NOT __is_lost AND {REQUEST} < {snapshot} "
            f"UNION ALL {unwritten} ON {self.same_key}"
        )
        return self._find("needless", self._deleted_by(snapshot), "SEMI", others)

    def find_dropped(self, request: int, dropped: Iterable[pa.Table]) -> int:
        """Makes `missed`, of the dropped keys that only the undone request has deleted."""
        make_table(self._database, "dropped", "FROM keys LIMIT 0")
        for keys in dropped:
            self._database.register("some", keys)
            self._database.execute(f'INSERT INTO dropped SELECT {self._key} FROM "some"')
        self._find("dropped", "FROM dropped", "SEMI", f"FROM undone WHERE {_IS_BESIDE}")
        self._find(
            "dropped",
            "FROM dropped",
            "SEMI",
            f"FROM ({self._last(f'{REQUEST} < {request}')}) WHERE __is_there",
        )
        return self._find("missed", "FROM dropped", "ANTI", f"FROM writes WHERE {REQUEST} = {request}")

    def find_returning(self, requests: Sequence[int]) -> int:
        """The keys that the undone request wrote, and whose rows would be those of these requests."""
        is_theirs = f"list_contains({list(requests)}::BIGINT[], {REQUEST})"
        last = f"FROM ({self._last('true')}) WHERE __is_there AND {is_theirs}"
        return self._find("returning_keys", last, "SEMI", f"FROM undone WHERE NOT {_IS_BESIDE}")

    def has_met_rows(self, request: int) -> bool:
        """Whether it has written or deleted any of the undone request's rows."""
        own = f"FROM writes WHERE {REQUEST} = {request}"
        return self._find("met", own, "SEMI", f"FROM undone WHERE NOT {_IS_BESIDE}") > 0

    def change(self, request: int, has_missed: bool, has_needless: bool) -> None:
        if has_needless:
            self._database.execute(
                f"DELETE FROM writes AS own USING needless AS other WHERE {self.same_key} "
                f"AND {REQUEST} = {request} AND {_IS_BESIDE}"
            )
        if has_missed:
            self._database.execute(f"INSERT INTO writes SELECT *, {request}, {AFTER_ALL}, false FROM missed")

    def _deleted_by(self, request: int) -> str:
        return f"FROM writes WHERE {REQUEST} = {request} AND {_IS_BESIDE}"

    def _last(self, condition: str) -> str:
        order = f"PARTITION BY {self._key} ORDER BY {REQUEST} DESC, {POSITION} DESC"
        return f"FROM writes WHERE {condition} QUALIFY row_number() OVER ({order}) = 1"

    def _find(self, table: str, own: str, join: str, other: str) -> int:
        joined = f"({own}) AS own {join} JOIN ({other}) AS other ON {self.same_key}"
        return make_table(self._database, table, f"SELECT DISTINCT {self._key} FROM {joined}")
