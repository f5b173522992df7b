"""Comparing two versions of a load's target, in the fields that the load writes."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation, localcontext
from typing import Any

import pyarrow as pa

from etlcore.casting import as_text
from etlcore.definitions.flow import Flow
from etlcore.dryruns.verification.rebuilding import with_store
from etlcore.fields import RECORDMODE, Field
from etlcore.storage.duckdb_connection import Database, connect, quote, quote_all
from etlcore.stores.reader import StoreReader
from etlcore.stores.selects import same_values
from etlcore.transform.compiled import compile_load
from etlcore.transform.flags import flag_tests
from etlcore.transform.keys import fields_behind
from etlcore.transform.writes import written_fields

MOST_LISTED = 1000
FLOAT_TOLERANCE = 1e-9  # Sums of floats depend on the order in which they were added.

_ROWS = "__rows"


@dataclass(frozen=True)
class Differences:
    count: int
    listed: list[dict[str, Any]]  # The first in key order: key, kind and fields.
    flagged: int = 0  # Rows that are flagged as deleted, and whose other values the source no longer has.


class Comparison:
    """A standard store is compared row by row, a cube or an append store by its totals."""

    def __init__(
        self, plan: Flow, load: str, allows_surplus: bool = False, ignored: Collection[str] = ()
    ) -> None:
        self._join = "LEFT" if allows_surplus else "FULL"
        name = plan.ends_of(load)[1]
        target, self._kind = plan.structure(name), with_store(plan, name).stores[name].type
        every = written_fields(plan, load)
        written = [f for f in target if f.name not in target.key and any(f.name in each for each in every)]
        written = [field for field in written if field.name not in ignored]
        self._summed = [f for f in written if any(each.get(f.name) == "sum" for each in every)]
        self._key, self._values = [target[name] for name in target.key], written
        self._flags = flag_tests(plan, load)
        if self._kind == "append":
            # A flagged reverse image cancels its row.
            written = [field for field in written if field.name not in self._flags]
            self._summed = self._values = [field for field in written if _is_amount(plan, load, field)]
            self._key += [field for field in written if field not in self._values]

    def differences(
        self,
        recomputed: StoreReader,
        built: StoreReader,
        shared: StoreReader | None = None,
        excused: pa.Table | None = None,
    ) -> Differences:
        """Without the `excused` keys, and those that are right in the target `shared` by all loads."""
        with connect(built.storage) as database:
            sql = f"SELECT * FROM ({self._differing(database, recomputed, built)}) AS own"
            if shared:
                others = self._differing(database, recomputed, shared)
                sql += f" SEMI JOIN ({others}) AS shared ON {self._same_key('own', 'shared')}"
            if excused:
                database.register("excused", excused)
                sql += f" ANTI JOIN excused ON {self._same_key('own', 'excused')}"
            database.execute(f"CREATE TEMP TABLE differences AS {sql}")
            [(count,)] = database.execute("SELECT count(*) FROM differences").fetchall()
            first = database.sql(
                f"SELECT * FROM differences ORDER BY ALL LIMIT {MOST_LISTED}"
            ).to_arrow_table()
            flagged = self._count_flagged(database, recomputed, built)
        return Differences(count, list(self._described(first)), flagged)

    @property
    def _is_flagged(self) -> str:
        """A full load does not write the rows that were flagged as deleted. Their sums must be spent."""
        if self._kind != "standard" or self._summed:
            return ""
        return " AND ".join(f"b.{quote(name)} {test}" for name, test in self._flags.items())

    def _count_flagged(self, database: Database, recomputed: StoreReader, built: StoreReader) -> int:
        if not self._is_flagged:
            return 0
        sql = f"""
            SELECT count(*) FROM ({built.select(database)}) AS b
            ANTI JOIN ({recomputed.select(database)}) AS a ON {self._same_key("a", "b")}
            WHERE {self._is_flagged}"""
        return int(database.execute(sql).fetchall()[0][0])

    def _same_key(self, left: str, right: str) -> str:
        return same_values(self._key, left, right) or "true"

    def _rows(self, database: Database, store: StoreReader) -> str:
        key, rows = [quote(field.name) for field in self._key], store.select(database)
        if self._kind != "append":
            return f"SELECT {quote_all(f.name for f in self._key + self._values)}, 1 AS {_ROWS} FROM ({rows})"
        totals = [f"sum({quote(field.name)}) AS {quote(field.name)}" for field in self._values]
        count = f"sum(CASE WHEN {RECORDMODE} IN ('X', 'R', 'D') THEN -1 ELSE 1 END)::BIGINT AS {_ROWS}"
        return f"SELECT * FROM (SELECT {', '.join([*key, *totals, count])} FROM ({rows}) GROUP BY ALL)"

    def _differing(self, database: Database, recomputed: StoreReader, built: StoreReader) -> str:
        """The key, then each side's number of rows, then each value on both sides and whether it differs."""
        columns = [
            f"coalesce(a.{name}, b.{name}) AS {name}" for name in map(quote, (f.name for f in self._key))
        ]
        columns += [f"coalesce({side}.{_ROWS}, 0) AS {_ROWS}_{side}" for side in "ab"]
        for index, field in enumerate(self._values):
            columns += [f"{side}.{quote(field.name)} AS __{side}{index}" for side in "ab"]
            columns.append(f"{self._differs(field)} AS __differs{index}")
        # A sum that has come to nothing leaves its row behind, which a full load does not write.
        is_spent = "false" if not self._summed else f"a.{_ROWS} IS NULL"
        tests = [
            f"(__differs{index}{'' if field in self._summed else f' AND NOT {is_spent}'})"
            for index, field in enumerate(self._values)
        ]
        if not self._summed:
            tests.append(f"{_ROWS}_a <> {_ROWS}_b")
        elif self._kind == "standard":
            tests.append(f"{_ROWS}_a > {_ROWS}_b")
        differs = " OR ".join(tests)
        if self._is_flagged:
            differs = f"({differs}) AND NOT (a.{_ROWS} IS NULL AND {self._is_flagged})"
        return f"""
            SELECT {", ".join(columns)} FROM ({self._rows(database, recomputed)}) AS a
            {self._join} JOIN ({self._rows(database, built)}) AS b ON {self._same_key("a", "b")}
            WHERE {differs}"""

    def _differs(self, field: Field) -> str:
        left, right = (f"{side}.{quote(field.name)}" for side in "ab")
        if field not in self._summed:
            return f"({left} IS DISTINCT FROM {right})"
        left, right = f"coalesce({left}, 0)", f"coalesce({right}, 0)"
        if field.type.kind == "float":
            return f"(abs({left} - {right}) > {FLOAT_TOLERANCE} * greatest(1, abs({left}), abs({right})))"
        return f"({left} <> {right})"

    def _described(self, rows: pa.Table) -> Iterator[dict[str, Any]]:
        texts = {name: as_text(rows[name]).to_pylist() for name in rows.column_names}
        flags = [rows[f"__differs{index}"].to_pylist() for index in range(len(self._values))]
        for row, (due, held) in enumerate(zip(texts[f"{_ROWS}_a"], texts[f"{_ROWS}_b"], strict=True)):
            fields = {
                field.name: both_values(field, texts[f"__b{index}"][row], texts[f"__a{index}"][row])
                for index, field in enumerate(self._values)
                if flags[index][row]
            }
            if self._kind == "append" and not self._values:
                fields["(rows)"] = {
                    "target": held,
                    "recomputed": due,
                    "difference": str(int(held) - int(due)),
                }
            yield {
                "key": {field.name: texts[field.name][row] or "" for field in self._key},
                "kind": "changed" if "0" not in (due, held) else "missing" if due != "0" else "surplus",
                "fields": fields,
            }


def _is_amount(plan: Flow, load: str, field: Field) -> bool:
    """An append store needs no key, so a number from the source's key may pass for a key figure."""
    chain = compile_load(plan, load)
    behind = fields_behind(chain, [field.name]).names
    return field.is_key_figure and (not behind or not behind.isdisjoint(chain[0].source.key_figures))


def both_values(field: Field, target: str | None, recomputed: str | None) -> dict[str, str | None]:
    values = {"target": target or "", "recomputed": recomputed or "", "difference": None}
    if field.is_key_figure:
        # A table may hold what is no number.
        with localcontext(prec=80), suppress(InvalidOperation):
            values["difference"] = f"{Decimal(target or 0) - Decimal(recomputed or 0):f}"
    return values
