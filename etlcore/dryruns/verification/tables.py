"""Comparing a destination's table with what a load makes of its whole source.

Both sides are compared as canonical text, so neither the table's types nor its collation hide a difference.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import as_text
from etlcore.destinations.rows import Upsert, changes_by_key
from etlcore.dryruns.source_check import shortened
from etlcore.dryruns.verification.comparison import MOST_LISTED, Differences, both_values
from etlcore.fields import Field, Structure
from etlcore.publishing.keys.written import IS_THERE, Written, select_keys
from etlcore.storage.duckdb_connection import Database, connect, quote, quote_all, sql_type, stream
from etlcore.storage.files import Storage
from etlcore.stores.layout import REQUEST
from etlcore.stores.state import Output

_ROWS = "__rows"
_NO_DIFFERENCE = ("overwritten", "unknown", "flagged")

ByFields = Mapping[frozenset[str], Sequence[Written]]  # Requests, by the fields that they write.


class TableDifferences(NamedTuple):
    differences: Differences
    overwritten: int  # Keys that differ only in what other loads have written since.
    unknown: int  # Rows that no load has written, and that may have been there before.


@dataclass(frozen=True)
class TableComparison:
    storage: Storage
    structure: Structure
    outputs: Sequence[Output]  # As recomputed.
    fields: Sequence[str]  # Those outside the key that the load writes.
    flags: Mapping[str, str]  # The load's `flag_tests`.
    own: Sequence[Written]
    flagging: Collection[int]  # Its requests whose deletions have left a flagged row.
    others: ByFields  # Other loads' green requests.
    undone: ByFields  # Their deleted requests. The table keeps what those wrote, but should not.
    has_only_loaded_rows: bool  # Then a row that no load has written is one too many.
    uuid_fields: Collection[str] = ()

    def differences(self, stored: Iterable[pa.Table], excused: pa.Table | None) -> TableDifferences:
        key = self.structure.key
        with connect(self.storage) as database:
            self._fill(database, "due", [*key, *self.fields], self._due())
            self._fill(database, "stored", [*key, *self.fields], (self._texts(rows) for rows in stored))
            self._fill(database, "excused", key, [self._texts(excused)] if excused else [])
            for name, history in self._histories.items():
                self._fill(
                    database, name, key, self._last_writes(history), f"{REQUEST} BIGINT", f"{IS_THERE} BOOL"
                )
            database.execute(f"CREATE TEMP TABLE judged AS {self._judged()}")
            counts = dict(database.execute("SELECT __kind, count(*) FROM judged GROUP BY ALL").fetchall())
            overwritten, unknown, flagged = (counts.pop(kind, 0) for kind in _NO_DIFFERENCE)
            order = ", ".join(f"{_typed(self.structure[name], 'judged')}, {quote(name)}" for name in key)
            first = f"FROM judged WHERE __kind NOT IN {_NO_DIFFERENCE} ORDER BY {order}"
            listed = database.sql(f"{first} LIMIT {MOST_LISTED}").to_arrow_table().to_pylist()
        found = Differences(sum(counts.values()), list(map(self._described, listed)), flagged)
        return TableDifferences(found, overwritten, unknown)

    @property
    def _histories(self) -> dict[str, Sequence[Written]]:
        others = {f"other{index}": each for index, each in enumerate(self.others.values())}
        undone = {f"undone{index}": each for index, each in enumerate(self.undone.values())}
        return {"own": self.own} | others | undone

    def _due(self) -> Iterator[pa.Table]:
        """What a full load would send. A field that it would leave alone in a row is null there."""
        for change in changes_by_key(self):
            if isinstance(change, Upsert):
                written = [name for name in self.fields if name in change.overwritten]
                yield self._texts(change.rows.select([*self.structure.key, *written]))

    def _last_writes(self, history: Sequence[Written]) -> Iterator[pa.Table]:
        with connect(self.storage) as database:
            for rows in stream(database, select_keys(self.storage, self.structure, history)):
                keys = self._texts(rows.select(self.structure.key))
                yield keys.append_column(REQUEST, rows[REQUEST]).append_column(IS_THERE, rows[IS_THERE])

    def _texts(self, rows: pa.Table) -> pa.Table:
        texts = {name: as_text(rows[name]) for name in rows.column_names}
        for name in texts.keys() & self.uuid_fields:
            texts[name] = pc.utf8_lower(pc.replace_substring_regex(texts[name], "[-{}]", ""))
        return pa.table(texts)

    @staticmethod
    def _fill(
        database: Database, table: str, texts: Sequence[str], batches: Iterable[pa.Table], *more: str
    ) -> None:
        columns = [*(f"{quote(name)} VARCHAR" for name in texts), *more]
        database.execute(f"CREATE TEMP TABLE {table} ({', '.join(columns)})")
        for rows in batches:
            database.register("batch", rows)
            database.execute(f"INSERT INTO {table} BY NAME FROM batch")

    def _judged(self) -> str:
        """Each key that is not plainly right, with its kind, and each value on both sides."""
        key, others = quote_all(self.structure.key), {f"other{i}": each for i, each in enumerate(self.others)}
        undone = {f"undone{i}": each for i, each in enumerate(self.undone)}

        def any_of(tests: Iterable[str]) -> str:
            return f"coalesce({' OR '.join(tests) or 'false'}, false)"

        def is_later(other: str) -> str:
            return f"{other}.{REQUEST} > own.{REQUEST}"

        def is_last(other: str, name: str) -> str:
            since = (f"{each}.{REQUEST} > {other}.{REQUEST}" for each, its in undone.items() if name in its)
            return f"{is_later(other)} AND NOT {any_of(since)}"

        unequal = {name: f"a.{quote(name)} <> b.{quote(name)}" for name in self.fields}
        differs = {
            name: f"{test} AND NOT {any_of(is_last(o, name) for o, its in others.items() if name in its)}"
            for name, test in unequal.items()
        }
        is_deleted = any_of(f"{is_later(each)} AND NOT {each}.{IS_THERE}" for each in others)
        # A load that only adds further fields to a row does not answer for this load's.
        is_theirs = any_of(
            f"{each}.{IS_THERE} AND (own.{REQUEST} IS NULL OR {is_later(each)} AND "
            f"(NOT own.{IS_THERE} OR {its >= set(self.fields)}))"
            for each, its in others.items()
        )
        flags = (f"{_typed(self.structure[name], 'b')} {test}" for name, test in self.flags.items())
        is_left_over = any_of(f"{each}.{IS_THERE}" for each in undone)
        was_flagged = f"NOT own.{IS_THERE} AND own.{REQUEST} IN {list(self.flagging)}"
        values = (
            f", a.{quote(name)} AS __a{index}, b.{quote(name)} AS __b{index}, "
            f"{any_of([test])} OR a.{_ROWS} IS NULL OR b.{_ROWS} IS NULL AS __differs{index}"
            for index, (name, test) in enumerate(differs.items())
        )
        any_values = "".join(f", any_value({quote(name)}) AS {quote(name)}" for name in self.fields)
        return f"""FROM (
            SELECT {key}, CASE
                WHEN b.{_ROWS} > 1 THEN 'surplus'
                WHEN b.{_ROWS} IS NULL THEN CASE
                    WHEN a.{_ROWS} IS NOT NULL OR {was_flagged}
                    THEN if({is_deleted}, 'overwritten', 'missing') END
                WHEN a.{_ROWS} IS NOT NULL THEN CASE
                    WHEN {any_of(differs.values())} THEN 'changed'
                    WHEN {any_of(unequal.values())} THEN 'overwritten' END
                WHEN {is_theirs} THEN NULL
                WHEN {" AND ".join(flags) or "false"} AND NOT own.{IS_THERE} THEN 'flagged'
                WHEN own.{REQUEST} IS NOT NULL OR {is_left_over} OR {self.has_only_loaded_rows} THEN 'surplus'
                ELSE 'unknown' END AS __kind {"".join(values)}
            FROM (SELECT *, 1 AS {_ROWS} FROM due) AS a
            FULL JOIN (SELECT {key}, count(*) AS {_ROWS} {any_values} FROM stored GROUP BY {key}) AS b
                USING ({key})
            FULL JOIN own USING ({key})
            {" ".join(f"LEFT JOIN {name} USING ({key})" for name in others | undone)}
        ) AS found ANTI JOIN excused USING ({key}) WHERE __kind IS NOT NULL"""

    def _described(self, row: dict[str, Any]) -> dict[str, Any]:
        sides = {
            name: (row[f"__b{i}"], row[f"__a{i}"])
            for i, name in enumerate(self.fields)
            if row[f"__differs{i}"]
        }
        return {
            "key": {name: shortened(row[name]) for name in self.structure.key},
            "kind": row["__kind"],
            "fields": {
                name: both_values(self.structure[name], shortened(stored or ""), shortened(due or ""))
                for name, (stored, due) in sides.items()
                if stored or due
            },
        }


def _typed(field: Field, table: str) -> str:
    return f"TRY_CAST({table}.{quote(field.name)} AS {sql_type(field.type)})"
