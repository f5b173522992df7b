"""Rows of a target that a source's record can leave, or share with another, from one delta to the next.

The evidence is what the source's present records give the rows that the request touches.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from etlcore.columns import arrow_schema
from etlcore.fields import RECORDMODE, WRITES
from etlcore.messages import EXAMPLES
from etlcore.publishing.drift.watch import WatchedTable
from etlcore.storage.duckdb_connection import Database, quote, quote_all
from etlcore.stores.activation.faults import key_text
from etlcore.stores.activation.fold import FIRST_DELIVERED, Writes
from etlcore.stores.activation.incoming import (
    DELIVERED_ORDER,
    ORDER_COLUMNS,
    OUTPUT,
    select_incoming,
    writes_of,
)
from etlcore.stores.reader import StoreReader
from etlcore.stores.selects import same_values
from etlcore.stores.state import Output

ORIGIN = "__origin"  # The source key of a row's record, as users read it.

_NUMBERS = ", ".join(f"0 AS {name}" for name in (WRITES, *ORDER_COLUMNS))
_NOTHING = f"SELECT *, '' AS {RECORDMODE}, {_NUMBERS} FROM shape"


@dataclass(frozen=True)
class Rows:
    count: int
    examples: tuple[str, ...]


class SharedRows:
    """Give it the withdrawn rows, then the present ones, and then ask."""

    def __init__(
        self, database: Database, target: StoreReader | WatchedTable, outputs: Sequence[Output]
    ) -> None:
        """`outputs` are all that the target has yet to activate, and end with the watched request."""
        self._database, self._target, self._outputs = database, target, outputs
        self._structure, self._own = target.structure, outputs[-1].writes
        self._key = quote_all(self._structure.key)
        self._incoming = select_incoming(target.storage, self._structure, outputs) or _NOTHING
        self._delivered = f"SELECT * FROM ({self._incoming}) WHERE {OUTPUT} = {len(outputs)}"
        self._is_summing = any("sum" in each.values() for each in self._own)
        database.register("shape", arrow_schema(self._structure).empty_table())
        for name in ("withdrawn", "present"):
            database.execute(
                f"CREATE TEMP TABLE {name} AS SELECT *, 0 AS {WRITES}, '' AS {ORIGIN} FROM shape"
            )

    def add_withdrawn(self, tables: Iterable[pa.Table]) -> None:
        """What the load made of the records that the request replaces."""
        self._insert("withdrawn", tables, "")
        self._database.execute(
            f"""CREATE TEMP TABLE suspects AS SELECT {self._key} FROM withdrawn
                UNION SELECT {self._key} FROM ({self._delivered}) WHERE {RECORDMODE} <> 'X'"""
        )
        self._database.execute(f"CREATE TEMP TABLE final AS {self._final()}")

    def add_present(self, tables: Iterable[pa.Table]) -> None:
        self._insert("present", tables, f"SEMI JOIN suspects ON {self._same('new', 'suspects')}")

    def remove_unfilled(self) -> None:
        """For rows that no present record fills, where the request or another check sees to them."""
        filled = f"SELECT 1 FROM present WHERE {self._same('final', 'present')}"
        self._database.execute(f"UPDATE final SET __is_there = false WHERE NOT EXISTS ({filled})")

    def left_behind(self) -> Rows | None:
        sql = f"""
            SELECT {self._key} FROM final SEMI JOIN withdrawn ON {self._same("final", "withdrawn")}
            ANTI JOIN present ON {self._same("final", "present")} WHERE __is_there"""
        return self._rows(sql, self._named)

    def lost(self) -> Rows | None:
        sql = f"""
            SELECT {self._key}, min({ORIGIN}) AS {ORIGIN} FROM present
            SEMI JOIN final ON {self._same("final", "present")} AND NOT __is_there GROUP BY ALL"""
        return self._rows(sql, lambda row: f"{self._named(row)}, which {row[ORIGIN][0]} still fills")

    def gone_values(self, ways: Sequence[str]) -> Rows | None:
        """A field keeps a withdrawn record's value, which no present one has."""
        selects = [
            f"""SELECT {", ".join(f"final.{quote(each)}" for each in self._structure.key)},
                    {number} AS __field, final.{quote(name)}::TEXT AS __value FROM final
                SEMI JOIN withdrawn ON {self._same("final", "withdrawn", name)}
                ANTI JOIN present ON {self._same("final", "present", name)}
                WHERE __is_there AND final.{quote(name)} IS NOT NULL"""
            for number, name in enumerate(self._structure.names)
            if any(each.get(name) in ways for each in self._own) and name not in self._structure.key
        ]
        if not selects:
            return None

        def described(row: pa.Table) -> str:
            name = self._structure.names[row["__field"][0].as_py()]
            return f'{self._named(row)} keeps {name} "{row["__value"][0]}"'

        first = f"row_number() OVER (PARTITION BY {self._key} ORDER BY __field) = 1"
        return self._rows(f"SELECT * FROM ({' UNION ALL '.join(selects)}) QUALIFY {first}", described)

    def overwrites(self) -> Rows | None:
        """Different source keys give one field of a row different values."""
        for name in sorted(self._structure.names, key=lambda name: name not in self._structure.key_figures):
            indexes = _indexes(self._own, name, "overwrite")
            if name in self._structure.key or not indexes:
                continue
            text = f"coalesce({quote(name)}::TEXT, '')"
            given = f"""'"' || {text} || '" from ' || {ORIGIN}"""
            sql = f"""
                SELECT {self._key}, min({given}) || ', and ' || max({given}) AS __values FROM present
                WHERE {WRITES} IN {indexes} GROUP BY ALL
                HAVING min({text}) <> max({text}) AND min({ORIGIN}) <> max({ORIGIN})"""
            if found := self._rows(
                sql, lambda row, n=name: f"{self._named(row)} gets {n} {row['__values'][0]}"
            ):
                return found
        return None

    def _final(self) -> str:
        """The suspects' rows after the request. A table's values are taken to be the withdrawn ones."""
        names, stored = quote_all(self._structure.names), self._target.select(self._database)
        if isinstance(self._target, WatchedTable):
            stored = f"FROM withdrawn SEMI JOIN ({stored}) AS keys ON {self._same('withdrawn', 'keys')}"
        every = writes_of(self._outputs)
        sums = [FIRST_DELIVERED + index for index, each in enumerate(every) if "sum" in each.values()]
        records = f"""
            SELECT *, max(__order) FILTER (__removes) OVER (PARTITION BY {self._key}) AS __removal FROM (
                SELECT {names}, -1 AS {WRITES}, [0::BIGINT] AS __order, false AS __removes FROM ({stored})
                UNION ALL
                SELECT {names}, {WRITES}, [{DELIVERED_ORDER}], {RECORDMODE} IN ('D', 'R')
                FROM ({self._incoming})
                WHERE {RECORDMODE} <> 'X' AND NOT ({RECORDMODE} = 'R' AND {WRITES} IN {sums or [-1]})
            ) AS written SEMI JOIN suspects ON {self._same("written", "suspects")}"""
        counts = "(__removal IS NULL OR __order > __removal)"
        values = [f"{value} AS {quote(name)}" for name, value in self._values(every, counts)]
        columns = ", ".join([self._key, *values, f"bool_or({counts}) AS __is_there"])
        return f"SELECT {columns} FROM ({records}) GROUP BY {self._key}"

    def _values(self, every: Sequence[Writes], counts: str) -> Iterator[tuple[str, str]]:
        for name in (name for name in self._structure.names if name not in self._structure.key):
            how, value = next((each[name] for each in self._own if name in each), ""), quote(name)
            writing = [-1, *(FIRST_DELIVERED + index for index, each in enumerate(every) if name in each)]
            if how in ("min", "max") and self._structure[name].type.is_text:
                value = f"nullif({value}, '')"
            total = f"{how}({value})" if how in ("min", "max") else f"arg_max_null({value}, __order)"
            yield name, f"{total} FILTER ({counts} AND {WRITES} IN {writing})"

    def _insert(self, name: str, tables: Iterable[pa.Table], join: str) -> None:
        for rows in tables:
            self._database.register("new", rows)
            writes, origin = (c if c in rows.column_names else "0" for c in (WRITES, ORIGIN))
            self._database.execute(
                f"""INSERT INTO {name} SELECT {quote_all(self._structure.names)}, {writes}, {origin}
                    FROM new {join} WHERE {RECORDMODE} IN ('', 'N', 'A')"""
            )

    def _same(self, left: str, right: str, *more: str) -> str:
        return same_values([self._structure[name] for name in (*self._structure.key, *more)], left, right)

    def _named(self, row: pa.Table) -> str:
        return key_text(row, self._structure.key)

    def _rows(self, sql: str, described: Callable[..., str]) -> Rows | None:
        sql = f"SELECT *, count(*) OVER () AS __count FROM ({sql}) ORDER BY {self._key} LIMIT {EXAMPLES}"
        rows = self._database.sql(sql).to_arrow_table()
        examples = tuple(described(rows.slice(index, 1)) for index in range(rows.num_rows))
        return Rows(rows["__count"][0].as_py(), examples) if examples else None


def _indexes(writes: Sequence[Writes], name: str, how: str) -> list[int]:
    return [index for index, each in enumerate(writes) if each.get(name) == how]
