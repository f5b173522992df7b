"""Which of a source's own before and reverse images would take back rows that were undone or removed.

A reversal is matched with a row by its values. A group is what is still known where that fails: the key, or
in an append store without one the amounts.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from etlcore.fields import POSITION, RECORDMODE, Structure
from etlcore.publishing.repairs.removals import REMOVED_BY, select_removed
from etlcore.publishing.snapshot_deletions import first_keys, make_table
from etlcore.publishing.write_sets import WriteSets, select_outputs
from etlcore.storage.duckdb_connection import Database, quote, quote_all, stream
from etlcore.storage.files import Storage
from etlcore.stores.activation.edits import identity_fields
from etlcore.stores.layout import PART, REQUEST, ROW
from etlcore.stores.selects import same_values
from etlcore.stores.state import Output, TableFile

# What becomes of a row.
LEFT_OUT, IN_DOUBT, REPLACED_UNKNOWN, TAKEN_BACK = "left out", "in doubt", "replaced unknown", "taken back"

_IS_REVERSAL = f"{RECORDMODE} IN ('X', 'R')"


@dataclass(frozen=True)
class Past:
    """Of the requests that are in the target."""

    rows: Sequence[Output]  # Each under the number of the request that has made it.
    left_out: Sequence[Output]  # What they no longer stand for: removed rows, and reversals of such.
    expired: Sequence[int]  # Those whose rows are not known.
    stored: str | None  # SQL for the target's rows, if it is a store.


class Reversals:
    def __init__(
        self,
        database: Database,
        storage: Storage,
        target: Structure,
        summed: Sequence[str] | None,
        removed: Sequence[TableFile],
        undone: Sequence[Output],
    ) -> None:
        """Without `summed` fields, the target appends."""
        self._database, self._storage, self._target, self._undone = database, storage, target, undone
        self._appends, self._identity = summed is None, identity_fields(target, summed is None)
        self._removed = select_removed(storage, self._identity, removed)
        key = list(map(quote, target.key))
        if summed is None:
            amounts = [f"abs(coalesce({quote(name)}, 0))" for name in target.key_figures]
            others = [quote(name) for name in target.names if name not in target.key_figures]
        else:
            amounts = [f"coalesce(if({_IS_REVERSAL}, 0 - {quote(n)}, {quote(n)}), 0)" for n in summed]
            others = key
        self._group, self._values = _digest(key or amounts), _digest([*others, *amounts])
        self._named_by = target.key or tuple(target.names)

    def meets(self, outputs: Sequence[Output], with_removals: bool = True) -> bool:
        """Whether any of these rows is in a group that has lost rows. Call it first."""
        removed = (
            f"SELECT {self._group} AS __group, {REMOVED_BY} FROM ({self._removed}) WHERE {with_removals}"
        )
        both = f"{removed} UNION ALL SELECT __group, 0 FROM ({self._rows(self._undone)})"
        make_table(
            self._database, "lost", f"SELECT __group, max({REMOVED_BY}) AS __by FROM ({both}) GROUP BY 1"
        )
        new = f"FROM ({self._concerned(outputs)}) WHERE NOT __is_removed"
        return make_table(self._database, "new", new) > 0

    @property
    def has_reversals(self) -> bool:
        return bool(self._database.execute("FROM new WHERE __sign < 0 LIMIT 1").fetchall())

    def judge(self, past: Past) -> None:
        self._count(past)
        order = f"ORDER BY {REQUEST}, {POSITION}, {PART}, {ROW}"
        before = f"PARTITION BY __values {order} ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING"
        first, last = min(past.expired, default=0), max(past.expired, default=0)
        is_stored = (
            f"__group IN (SELECT {self._group} FROM ({past.stored}))" if past.stored and last else "true"
        )
        # An additive image may be part of a reversal of the same request.
        first_added = f"min({REQUEST} - ({RECORDMODE} = 'A')::INT) FILTER (__sign > 0) OVER whole"
        # A reversal has no row in the target where it takes the count of such rows to a new low.
        balances = f"""
            SELECT *, coalesce(__standing, 0) + sum(__sign) OVER (PARTITION BY __values {order}) AS __balance,
                coalesce(__in_group, 0) > 0 OR coalesce({first_added} < {REQUEST}, false) AS __has_others,
                min(__sign) OVER whole > 0 AS __is_only_added,
                {last} > {0 if self._appends else "__by"} AND {is_stored} AS __has_expired
            FROM new JOIN lost USING (__group) LEFT JOIN by_values USING (__group, __values)
                LEFT JOIN by_group USING (__group)
            WINDOW whole AS (PARTITION BY __group)"""
        verdict = f"""CASE
            WHEN __sign > 0 THEN if(__was_taken_back AND __is_only_added, '{TAKEN_BACK}', '')
            WHEN __balance >= __low THEN if(__was_removed AND __out + __low > 0, '{IN_DOUBT}', '')
            WHEN NOT (__has_others OR __has_expired) THEN '{LEFT_OUT}'
            WHEN __out + __balance >= 0 THEN CASE
                WHEN __has_expired THEN '{IN_DOUBT}'
                WHEN __has_replaced THEN '{REPLACED_UNKNOWN}'
                WHEN {self._appends and bool(self._target.key)} AND {RECORDMODE} = 'R' THEN '{IN_DOUBT}'
                ELSE '{LEFT_OUT}' END
            WHEN {first} BETWEEN 1 AND __by THEN '{IN_DOUBT}'
            WHEN __has_totals OR __out_of_group > 0 AND NOT __has_expired THEN '{IN_DOUBT}'
            ELSE '' END"""
        lows = f"SELECT *, least(0, min(__balance) OVER ({before})) AS __low FROM ({balances})"
        columns = f"{quote_all(self._named_by)}, {REQUEST}, {PART}, {ROW}, {verdict} AS __verdict"
        make_table(self._database, "judged", f"SELECT {columns} FROM ({lows})")

    def places(self, *verdicts: str) -> Iterator[pa.Table]:
        """The REQUEST, PART and ROW of those rows."""
        sql = f"SELECT {REQUEST}, {PART}, {ROW} FROM judged WHERE __verdict IN {list(verdicts)}"
        return filter(len, stream(self._database, sql))

    def examples(self, *verdicts: str) -> tuple[int, tuple[str, ...]]:
        count = make_table(self._database, "chosen", f"FROM judged WHERE __verdict IN {list(verdicts)}")
        return count, first_keys(self._database, "chosen", replace(self._target, key=self._named_by))

    def _count(self, past: Past) -> None:
        kinds = [
            (past.rows, "if(__is_removed, 'removed', 'standing')"),
            (past.left_out, "'removed'"),
            (self._undone, "'undone'"),
        ]
        every = " UNION ALL ".join(
            f"SELECT *, {kind} AS __kind FROM ({self._concerned(outputs)})" for outputs, kind in kinds
        )
        make_table(
            self._database,
            "by_values",
            f"""SELECT __group, __values, sum(if(__kind = 'standing', __sign, 0)) AS __standing,
                sum(if(__kind = 'standing', 0, __sign)) AS __out,
                sum(if(__kind = 'undone', __sign, 0)) AS __undone,
                bool_or(__kind = 'removed' AND __sign > 0) AS __was_removed,
                bool_or(__kind = 'undone' AND {RECORDMODE} = 'A') AS __is_total,
                __undone > 0 AND __out <= 0 AS __was_taken_back
            FROM ({every}) SEMI JOIN new USING (__group) GROUP BY 1, 2""",
        )
        make_table(
            self._database,
            "by_group",
            """SELECT __group, sum(__standing) AS __in_group, sum(__out) AS __out_of_group,
                min(__undone) < 0 AS __has_replaced, bool_or(__is_total) AS __has_totals
            FROM by_values GROUP BY 1""",
        )

    def _concerned(self, outputs: Sequence[Output]) -> str:
        same = same_values(self._identity, "own", "removed") or "true"
        later = f"FROM ({self._removed}) AS removed WHERE {same} AND {REMOVED_BY} > own.{REQUEST}"
        rows = f"FROM ({self._rows(outputs)}) SEMI JOIN lost USING (__group)"
        return f"SELECT *, EXISTS ({later}) AS __is_removed FROM ({rows}) AS own"

    def _rows(self, outputs: Sequence[Output]) -> str:
        rows = select_outputs(self._storage, self._target, outputs, WriteSets(self._target), REQUEST)
        return f"""SELECT *, {self._group} AS __group, {self._values} AS __values,
            if({_IS_REVERSAL}, -1, 1) AS __sign FROM ({rows}) WHERE {RECORDMODE} <> 'D'"""


def _digest(values: Sequence[str]) -> str:
    return f"hash({', '.join(f'hash(hash({value}), {n})' for n, value in enumerate(values)) or 0})"
