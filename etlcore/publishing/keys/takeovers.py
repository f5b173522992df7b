"""The keys where one load overwrites or deletes the values that another load wrote."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Literal

from etlcore.fields import RECORDMODE, WRITES, Structure
from etlcore.publishing.keys.written import IS_THERE, ORDER, Written, select_keys, select_records
from etlcore.publishing.snapshot_deletions import first_keys, make_table
from etlcore.storage.duckdb_connection import Database, quote, quote_all
from etlcore.storage.files import Storage
from etlcore.stores.activation.fold import FIRST_DELIVERED
from etlcore.stores.activation.incoming import DELIVERED_ORDER, OUTPUT, select_incoming, writes_of
from etlcore.stores.layout import REQUEST
from etlcore.stores.selects import same_values
from etlcore.stores.state import Output


class Takeovers:
    """Narrows a request's keys down, step by step. Each step gives how many are left."""

    def __init__(self, database: Database, storage: Storage, target: Structure) -> None:
        self._database, self._storage, self._target = database, storage, target
        self._key = quote_all(target.key)

    def start(self, now: Written, are_there: bool) -> int:
        """With the keys that the request leaves in the target, or with those that it deletes."""
        keys = select_keys(self._storage, self._target, [now])
        return make_table(self._database, "touched", f"FROM ({keys}) WHERE {IS_THERE} = {are_there}")

    def written_by(self, others: Sequence[Written]) -> int:
        """Starts again from all those keys. Each now has the REQUEST that wrote it last."""
        keys = select_keys(self._storage, self._target, others, among="touched")
        return self._narrow(f"FROM ({keys}) WHERE {IS_THERE}")

    def untouched_since(self, history: Sequence[Written], modes: Sequence[str]) -> int:
        """By records of these modes."""
        records = select_records(self._storage, self._target, history, among="taken")
        return self._narrow(f"""
            FROM taken ANTI JOIN (FROM ({records}) WHERE {RECORDMODE} IN {list(modes)}) AS later
            ON {self._same("taken", "later")} AND later.{REQUEST} > taken.{REQUEST}""")

    def requests(self) -> list[int]:
        return [pk for (pk,) in self._database.execute(f"SELECT DISTINCT {REQUEST} FROM taken").fetchall()]

    def changed_by(self, now: Output, theirs: Sequence[Output], fields: Sequence[str]) -> int:
        """Where `now` overwrites one of these fields with another value than the key's REQUEST gave it."""
        make_table(self._database, "own", self._select_values([now], fields))
        make_table(self._database, "other", self._select_taken(theirs, fields))
        return self._narrow(f"""
            SELECT taken.* FROM taken JOIN own ON {self._same("taken", "own")}
            JOIN other ON {self._same("taken", "other")} WHERE {_differ("own", "other", fields)}""")

    def unchanged(
        self, side: Literal["own", "other"], earlier: Sequence[Output], fields: Sequence[str]
    ) -> int:
        """Without the keys to which their REQUEST gave other values than that side did in `changed_by`."""
        if not earlier:
            return self._narrow("FROM taken")
        changed = f"""
            SELECT past.* FROM ({self._select_taken(earlier, fields)}) AS past
            JOIN {side} ON {self._same("past", side)} WHERE {_differ("past", side, fields)}"""
        return self._narrow(
            f"FROM taken ANTI JOIN ({changed}) AS changed ON {self._same('taken', 'changed')}"
        )

    def held_before(self, history: Sequence[Written], complete: Collection[int]) -> int:
        """Where one load has held the key without a break since before its REQUEST.

        A deletion is a break, and so is a `complete` request without the key. REQUEST becomes the load's last
        write before it, so that two loads can be asked in turn.
        """
        records = select_records(self._storage, self._target, history, among="taken")
        is_complete = f"{REQUEST} IN {[0, *complete]}"
        return self._narrow(f"""
            WITH writes AS (
                SELECT {self._key}, {REQUEST}, bool_or({RECORDMODE} IN ('D', 'R')) AS __deletes,
                    arg_max({RECORDMODE}, {ORDER}) IN ('D', 'R', 'X') AS __leaves
                FROM ({records}) GROUP BY {self._key}, {REQUEST}
            ), unbroken AS (
                SELECT {self._key}, {REQUEST} FROM writes
                WINDOW later AS (
                    PARTITION BY {self._key} ORDER BY {REQUEST}
                    ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING
                )
                QUALIFY NOT __leaves AND count(*) FILTER (__deletes OR __leaves) OVER later = 0
                    AND count(*) FILTER ({is_complete}) OVER later
                        = (SELECT count(*) FROM unnest({[0, *complete]}) AS every(pk) WHERE pk > {REQUEST})
            )
            SELECT {self._key}, max({REQUEST}) AS {REQUEST} FROM unbroken SEMI JOIN taken
                ON {self._same("unbroken", "taken")} AND unbroken.{REQUEST} < taken.{REQUEST}
            GROUP BY {self._key}""")

    def examples(self) -> tuple[str, ...]:
        return first_keys(self._database, "taken", self._target)

    def _select_taken(self, outputs: Sequence[Output], fields: Sequence[str]) -> str:
        """The values that each key's REQUEST gave it."""
        return f"""
            FROM ({self._select_values(outputs, fields)}) AS given
            SEMI JOIN taken ON {self._same("given", "taken")} AND given.{REQUEST} = taken.{REQUEST}"""

    def _select_values(self, outputs: Sequence[Output], fields: Sequence[str]) -> str:
        """As texts, by key and REQUEST. A field is NULL if none of the key's records overwrites it."""
        target, writes = self._target, writes_of(outputs)
        narrow = replace(target, fields=tuple(target[name] for name in (*target.key, *fields)))

        def last(name: str) -> str:
            ways = [
                {own.casefold(): how for own, how in each.items()}.get(name.casefold()) for each in writes
            ]
            writing = [-1, *(index for index, how in enumerate(ways, FIRST_DELIVERED) if how == "overwrite")]
            text = f"coalesce({quote(name)}::TEXT, '')"
            return f"arg_max({text}, ({DELIVERED_ORDER})) FILTER ({WRITES} IN {writing}) AS {quote(name)}"

        return f"""
            SELECT {self._key}, {[each.request for each in outputs]}[{OUTPUT}] AS {REQUEST},
                {", ".join(map(last, fields))}
            FROM ({select_incoming(self._storage, narrow, outputs)}) AS record
            SEMI JOIN taken ON {self._same("record", "taken")}
            WHERE {RECORDMODE} NOT IN ('D', 'R', 'X') GROUP BY {self._key}, {OUTPUT}"""

    def _narrow(self, sql: str) -> int:
        return make_table(self._database, "taken", sql)

    def _same(self, left: str, right: str) -> str:
        return same_values((self._target[name] for name in self._target.key), left, right)


def _differ(left: str, right: str, fields: Sequence[str]) -> str:
    return " OR ".join(f"{left}.{quote(name)} <> {right}.{quote(name)}" for name in fields)
