"""What replacing contributions does to a standard store or a table with a key."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from etlcore.fields import POSITION, RECORDMODE, SEGMENT, WRITES
from etlcore.publishing.contributions.files import (
    ALONG,
    CAUSE,
    CHANGED,
    DROPPED,
    IS_ROW,
    LOOKED_UP,
    NEW,
    PARTING,
    PLACE,
    REMOVED,
    ContributionFile,
)
from etlcore.publishing.contributions.netting import Netting
from etlcore.publishing.keys.written import IS_THERE
from etlcore.publishing.snapshot_deletions import deletion_rows, make_table
from etlcore.publishing.write_sets import blanks, negations, with_values
from etlcore.storage.duckdb_connection import quote, quote_all
from etlcore.stores.layout import REQUEST, ROW
from etlcore.transform.writes import Writes

# The steps in which a key's row is brought up to date.
_DELETE, _TAKE_BACK, _RESET, _WRITE, _WRITE_AGAIN, _PART = range(6)
_EXTREMES = ("min", "max")


@dataclass(frozen=True)
class Others:
    """Other requests into the target that write the same fields as each other."""

    select_keys: Callable[[str], str]  # Those among a table's, each with its last REQUEST and IS_THERE.
    fields: frozenset[str]  # Those in which their value stays, if it is later.
    keeps_row: bool  # A row that they wrote later stays when the load's own record leaves it.
    keeps_any_row: bool  # So does one that they wrote earlier, as it holds their sums.


@dataclass(frozen=True)
class Settings:
    owns_rows: bool
    may_share: bool  # The rules show that several records go into one row.
    may_delete: bool  # A record may come out as a deletion.
    last_by_key: bool  # Of the records for one row, that of the highest key wins.
    keeps_dropped: bool
    keeps_extremes: bool  # Earlier states of a record still count for a minimum or a maximum.


class KeyedNetting:
    """Makes the tables `gone`, of the keys whose rows go, and `spared`, of those that other loads keep."""

    def __init__(self, netting: Netting, settings: Settings, others: Sequence[Others]) -> None:
        self._netting, self._settings, self._others = netting, settings, others
        self._database, self._target, self._sets = netting.database, netting.target, netting.sets
        self._key = quote_all(netting.target.key)
        self._old, self._new = self._live(netting.old), self._live(netting.new)
        self._is_afresh = False

    def start_afresh(self, keys: str, writes: Writes) -> None:
        """For a rebuild that cannot trust the earlier contributions. These keys' rows are the load's.

        `keys` has each with the REQUEST that wrote it last.
        """
        rows = f"""SELECT {with_values(self._target, blanks(self._target))}, '' AS {RECORDMODE},
            {self._sets.number(writes)} AS {WRITES}, {REQUEST} AS {PLACE} FROM ({keys})"""
        self._old, self._is_afresh = f"({self._old}) UNION ALL BY NAME ({rows})", True

    def add_left(self, files: Sequence[ContributionFile]) -> None:
        """For a table, which still has the rows of deleted requests. They go like their records' others."""
        if files:
            layout = self._netting.layout
            left = layout.select(self._netting.storage, files, self._sets)
            rows = f"""SELECT entry.* FROM ({left}) AS entry
                SEMI JOIN touched ON {layout.same_key("entry", "touched")}"""
            self._old = f"({self._old}) UNION ALL BY NAME ({self._live(rows)})"

    def find(self) -> None:
        netting, settings, key = self._netting, self._settings, self._key
        layout, same = netting.layout, netting.same_row
        outcomes = f"""SELECT {layout.key}, bool_or({IS_ROW}) AS __has_rows,
            bool_or({RECORDMODE} = '{DROPPED}') AS __is_dropped FROM ({netting.new}) GROUP BY ALL"""
        left = f"""SELECT old.*, NOT coalesce(__has_rows, true) AS __has_left FROM ({self._old}) AS old
            LEFT JOIN ({outcomes}) AS outcome ON {layout.same_key("old", "outcome")}"""
        if settings.keeps_dropped:
            self._old = left = f"{left} WHERE NOT coalesce(__is_dropped, false)"
        lost = f"SELECT {key}, max({PLACE}) AS {PLACE}, bool_and(__has_left) AS __has_left FROM ({left})"
        make_table(self._database, "lost", f"{lost} GROUP BY ALL")
        leaving = f"FROM lost ANTI JOIN ({self._new}) AS new ON {same('lost', 'new')}"
        count = make_table(self._database, "leaving", leaving)
        both = f"SELECT {key} FROM lost UNION SELECT {key} FROM ({self._new})"
        self._find_mates(both if settings.may_share else f"SELECT {key} FROM leaving" if count else "")
        self._find_others(both)
        is_spared = " OR ".join(
            f"__there_{index} AND ({others.keeps_any_row} OR __last_{index} > {PLACE})"
            for index, others in enumerate(self._others)
            if others.keeps_row or others.keeps_any_row
        )
        alone = f"FROM leaving ANTI JOIN mates ON {same('leaving', 'mates')}"
        judged = (
            f"SELECT *, coalesce({is_spared or 'false'}, false) AS __is_spared FROM "
            f"({self._with_others(alone)})"
        )
        make_table(self._database, "judged", judged)
        parting = f"({netting.new}) AS parting ON {same('judged', 'parting')} AND {RECORDMODE} = '{PARTING}'"
        self.spared = make_table(self._database, "spared", f"SELECT {key} FROM judged WHERE __is_spared")
        self.gone = make_table(
            self._database, "gone", f"FROM judged ANTI JOIN {parting} WHERE NOT __is_spared"
        )

    def deletions(self, has_left: bool) -> Iterator[pa.Table]:
        """Of the rows whose records have left the load, or else of those whose records have moved."""
        sql = f"SELECT {self._key} FROM gone WHERE __has_left = {has_left} ORDER BY ALL"
        return (deletion_rows(keys, self._target) for keys in self._netting.stream(sql) if self.gone)

    @property
    def is_plain(self) -> bool:
        """Whether the packages' results are all that is to be written."""
        netting = self._netting
        if len(self._sets.listed) > 1 or self._sets.fields("sum", *_EXTREMES) or self._settings.may_delete:
            return False
        is_sorted = self._settings.last_by_key and not self._settings.owns_rows
        if netting.has_own_rows or self._has_mates or self._is_afresh or is_sorted:
            return False
        is_earlier = f"{PLACE} < {SEGMENT}" if self._others or not self._settings.owns_rows else "false"
        odd = f"FROM ({netting.new}) WHERE {is_earlier} OR {RECORDMODE} = '{PARTING}' LIMIT 1"
        return not self._database.execute(f"SELECT 1 {odd}").fetchall()

    def rows(self) -> Iterator[pa.Table]:
        netting, target = self._netting, self._target
        steps = " UNION ALL BY NAME ".join(f"({step})" for step in self._steps())
        masks = " + ".join(
            f"if(__last_{index} > {PLACE}, {1 << index}, 0)" for index in range(len(self._others))
        )
        masked = f"SELECT *, ({masks or 0})::HUGEINT AS __mask FROM ({self._with_others(steps)})"
        kinds = self._database.execute(f"SELECT DISTINCT __step, {WRITES}, __mask FROM ({masked})").fetchall()
        chosen = [
            f"({step}, {number}, {mask}, {self._sets.number(writes)})"
            for step, number, mask in kinds
            if (writes := self._writes(step, self._sets.listed[number], mask)) is not None
        ]
        if not chosen:
            return iter(())
        by_key = f"{netting.layout.key}, " if self._settings.last_by_key else ""
        order = f"""if(__step = {_WRITE_AGAIN}, {_WRITE}, __step), {by_key}{PLACE}, {CAUSE} IN ({NEW},
            {CHANGED}),
            {SEGMENT}, {POSITION}, {ROW}"""
        rows = f"""SELECT masked.* REPLACE (__then AS {WRITES}),
            row_number() OVER (ORDER BY {order}) AS __turn
            FROM ({masked}) AS masked JOIN (VALUES {", ".join(chosen)}) AS chosen(__step, {WRITES}, __mask,
            __then)
            USING (__step, {WRITES}, __mask)"""
        values = {
            name: f"if(__step = {_RESET}, {blank}, {quote(name)})" for name, blank in blanks(target).items()
        }
        for name, negated in negations(self._sets.fields("sum")).items():
            values[name] = f"if(__step = {_TAKE_BACK}, {negated}, {values[name]})"
        mode = f"""CASE WHEN __step = {_TAKE_BACK} THEN 'X' WHEN __step = {_DELETE} THEN 'D'
            WHEN __step = {_WRITE} THEN {RECORDMODE} ELSE '' END"""
        return netting.stream(f"{netting.rows(rows, values, mode, '__turn')} ORDER BY __turn")

    def overwritten(self) -> int:
        """Makes the table of the keys for which this request's records and others have different values."""
        same, layout = self._netting.same_row, self._netting.layout
        tests = [
            f"{self._sets.those_with(name, 'overwrite').replace(WRITES, f'new.{WRITES}')}"
            f" AND {self._sets.those_with(name, 'overwrite').replace(WRITES, f'mates.{WRITES}')}"
            f" AND new.{quote(name)} IS DISTINCT FROM mates.{quote(name)}"
            for name in self._sets.fields("overwrite")
        ]
        if not (tests and self._has_mates):
            return 0
        columns = ", ".join(f"new.{quote(name)}" for name in self._target.key)
        sql = f"""SELECT DISTINCT {columns} FROM ({self._new}) AS new JOIN mates ON {same("new", "mates")}
            WHERE NOT ({layout.same_key("new", "mates")}) AND ({" OR ".join(tests)})"""
        return make_table(self._database, "overwritten", sql)

    def _steps(self) -> Iterator[str]:
        netting, same = self._netting, self._netting.same_row
        is_fresh = f"{CAUSE} NOT IN ({LOOKED_UP}, {ALONG})"
        if self._settings.may_delete:
            yield f"""SELECT *, {_DELETE} AS __step FROM ({netting.new})
                WHERE {self._sets.removes_row()} AND {is_fresh}"""
        if not self._is_afresh:
            yield f"SELECT *, {_TAKE_BACK} AS __step FROM ({self._old})"
        yield f"""SELECT old.*, {_RESET} AS __step FROM ({self._old}) AS old
            ANTI JOIN judged ON {same("old", "judged")}"""
        yield f"SELECT *, {_WRITE} AS __step FROM ({self._new})"
        yield f"SELECT *, {_WRITE_AGAIN} AS __step FROM mates WHERE {RECORDMODE} NOT IN ('X', 'R')"
        yield f"""SELECT parting.*, {_PART} AS __step FROM ({netting.new}) AS parting
            SEMI JOIN judged ON {same("parting", "judged")} AND NOT __is_spared
            WHERE {RECORDMODE} = '{PARTING}'"""

    def _writes(self, step: int, own: Writes, mask: int) -> Writes | None:
        """None if the step has nothing to do for such a row."""
        later = {name for index, each in enumerate(self._others) if mask >> index & 1 for name in each.fields}
        key = {name: how for name, how in own.items() if name in self._target.key}
        rest = {name: how for name, how in own.items() if name not in key and name not in later}
        if step == _TAKE_BACK:
            rest = _only(rest, ["sum"])
        elif step == _RESET:
            ways = ["overwrite", *(() if self._settings.keeps_extremes else _EXTREMES)]
            rest = dict.fromkeys(_only(rest, [*ways, *(["sum"] if self._is_afresh else [])]), "overwrite")
        elif step in (_WRITE_AGAIN, _PART):
            rest = _only(rest, ["overwrite", *_EXTREMES])
        return key | rest if rest or step in (_DELETE, _WRITE) else None

    def _live(self, entries: str) -> str:
        """The rows that are in the target. A deletion has taken those before it."""
        rows = f"FROM ({entries}) WHERE {IS_ROW} AND NOT {REMOVED}"
        if not self._settings.may_delete:
            return rows
        turn, removes = f"({PLACE}, {SEGMENT}, {POSITION}, {ROW})", self._sets.removes_row()
        last = f"max({turn}) FILTER ({removes}) OVER (PARTITION BY {self._netting.layout.key}, {self._key})"
        return f"{rows} QUALIFY coalesce({turn} > {last}, true)"

    def _find_mates(self, keys: str) -> None:
        """The rows that other records have given to these keys. Of sums, one row for each key will do."""
        netting = self._netting
        if not keys or self._settings.owns_rows:
            self._has_mates = bool(make_table(self._database, "mates", f"FROM ({netting.old}) LIMIT 0"))
            return
        sql = f"""SELECT mate.* FROM ({netting.untouched}) AS mate
            SEMI JOIN ({keys}) AS wanted ON {netting.same_row("mate", "wanted")}
            WHERE NOT {REMOVED} AND NOT {self._sets.removes_row()}"""
        if not self._sets.fields("overwrite", *_EXTREMES):
            sql = f"SELECT DISTINCT ON ({self._key}) * FROM ({sql})"
        self._has_mates = bool(make_table(self._database, "mates", sql))

    def _find_others(self, keys: str) -> None:
        if self._others:
            make_table(self._database, "wanted", keys)
        for index, others in enumerate(self._others):
            written = others.select_keys("wanted")
            sql = f"SELECT {self._key}, {REQUEST} AS __last_{index}, {IS_THERE} AS __there_{index}"
            make_table(self._database, f"others_{index}", f"{sql} FROM ({written})")

    def _with_others(self, rows: str) -> str:
        indexes = range(len(self._others))
        columns = "".join(f", __last_{index}, __there_{index}" for index in indexes)
        joins = (f"LEFT JOIN others_{i} ON {self._netting.same_row('own', f'others_{i}')}" for i in indexes)
        return f"SELECT own.*{columns} FROM ({rows}) AS own {' '.join(joins)}"


def _only(writes: Writes, ways: Collection[str]) -> Writes:
    return {name: how for name, how in writes.items() if how in ways}
