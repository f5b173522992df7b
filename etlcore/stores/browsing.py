"""A store's rows for a person to look through: filtered, sorted, counted and added up."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import pyarrow as pa

from etlcore.casting import as_text, cast
from etlcore.errors import LoadlightError, suggestion
from etlcore.fields import RECORDMODE, Field, FieldType, Structure
from etlcore.storage.duckdb_connection import Database, connect, quote, quote_all, sql_type, stream
from etlcore.stores.query import explained
from etlcore.stores.reader import StoreReader
from etlcore.stores.selects import ORDINAL
from etlcore.stores.widths import typical_width

FILTER_HELP = (
    "Part of a text or date, or a number. Also A* for a pattern, =A, <>A, <A, <=A, >A, >=A, "
    "A..B for a range, and = alone for empty."
)
MAX_UNITS = 200  # More currencies than the world has.

COMPARISON = re.compile(r"(<>|<=|>=|=|<|>)\s*(.*)", re.DOTALL)
RANGE = re.compile(r"(.*?[^.])\.\.([^.].*)", re.DOTALL)


@dataclass(frozen=True)
class Total:
    field: str
    unit: str  # The currency or unit. Blank if the field has none.
    value: Decimal | float


@dataclass(frozen=True)
class Browsed:
    rows: pa.Table  # One page, with the columns that a query shows.
    count: int  # Of all rows that pass the filters, as are the totals.
    totals: list[Total]


def browse(
    reader: StoreReader,
    changes: bool = False,
    filters: Mapping[str, str] = {},
    sort: str = "",
    descending: bool = False,
    offset: int = 0,
    limit: int = 100,
) -> Browsed:
    """Raises LoadlightError on an unknown column, or a filter that does not suit its column."""
    with _filtered(reader, changes, filters, sort, descending) as (database, columns, source, order):
        count, totals = _summary(database, reader.structure, source)
        page = f"LIMIT {max(0, limit)} OFFSET {max(0, min(offset, count))}"
        rows = database.sql(f"SELECT {columns} FROM {source} ORDER BY {order} {page}").to_arrow_table()
    return Browsed(rows, count, totals)


def scan_browsed(
    reader: StoreReader,
    changes: bool = False,
    filters: Mapping[str, str] = {},
    sort: str = "",
    descending: bool = False,
) -> Iterator[pa.Table]:
    """All pages, with flat memory. The first table is empty, so that a header can be written for no rows."""
    with _filtered(reader, changes, filters, sort, descending) as (database, columns, source, order):
        yield database.sql(f"SELECT {columns} FROM {source} LIMIT 0").to_arrow_table()
        width = typical_width(reader.storage, reader.change_parts if changes else reader.state.parts)
        yield from stream(database, f"SELECT {columns} FROM {source} ORDER BY {order}", width)


@contextmanager
def _filtered(
    reader: StoreReader, changes: bool, filters: Mapping[str, str], sort: str, descending: bool
) -> Iterator[tuple[Database, str, str, str]]:
    """A database, and the SQL of the columns, the filtered rows and their order."""
    extras = [
        Field(name, FieldType("text" if name == RECORDMODE else "int"))
        for name in reader.extra_columns(changes).values()
    ]
    columns = Structure(reader.structure.name, (*reader.structure.fields, *extras))
    # Ends in something unique, so that no row falls between two pages.
    order = ORDINAL if changes or reader.store.type == "append" else quote_all(reader.structure.key)
    if sort:
        order = f"{quote(_column(columns, sort).name)} {'DESC' if descending else 'ASC'}, {order}"
    with explained(), connect(reader.storage) as database:
        conditions = _Conditions(database)
        tests = [conditions.of(_column(columns, name), t.strip()) for name, t in filters.items() if t.strip()]
        rows = reader.select(database, changes, with_ordinal=changes or reader.store.type == "append")
        yield database, quote_all(columns.names), f"({rows}) WHERE {' AND '.join(tests) or 'true'}", order


def _column(columns: Structure, name: str) -> Field:
    field = columns.find(name)
    if field is None:
        raise LoadlightError(f'Store {columns.name} has no field "{name}".{suggestion(name, columns.names)}')
    return field


class _Conditions:
    """Typed filters as SQL. What was typed is bound to variables and never becomes part of a statement."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._bound = 0

    def of(self, field: Field, text: str) -> str:
        column = quote(field.name)
        if comparison := COMPARISON.fullmatch(text):
            operator = {"=": "IS NOT DISTINCT FROM", "<>": "IS DISTINCT FROM"}.get(
                comparison[1], comparison[1]
            )
            return f"{column} {operator} {self._value(field, comparison[2])}"
        if ends := RANGE.fullmatch(text):
            return f"{column} BETWEEN {self._value(field, ends[1])} AND {self._value(field, ends[2])}"
        if not field.type.is_text and (field.type.is_number or is_whole_value(field, text)):
            return f"{column} = {self._value(field, text)}"
        pattern = re.sub(r"[\\%_]", r"\\\g<0>", text if "*" in text else f"*{text}*").replace("*", "%")
        return f"CAST({column} AS VARCHAR) ILIKE {self._bind(pattern)} ESCAPE '\\'"

    def _value(self, field: Field, text: str) -> str:
        if field.type.kind in ("char", "text"):
            return self._bind(text.strip())
        typed = cast(pa.array([text.strip()]), field.type)
        if typed.failures:
            raise LoadlightError(f"Filter on {field.name}: {typed.failures[0].text}")
        return f"CAST({self._bind(as_text(typed.values)[0].as_py() or None)} AS {sql_type(field.type)})"

    def _bind(self, value: Any) -> str:
        self._bound += 1
        self._database.execute(f"SET VARIABLE filter_{self._bound} = ?", [value])
        return f"getvariable('filter_{self._bound}')"


def is_whole_value(field: Field, text: str) -> bool:
    """A day typed for a timestamp means all of that day, and is looked for as a text."""
    if field.type.kind == "timestamp" and ":" not in text:
        return False
    return field.type.kind == "bool" or not cast(pa.array([text]), field.type).failures


def _summary(database: Database, structure: Structure, source: str) -> tuple[int, list[Total]]:
    """Amounts in different currencies or units are never added to each other."""
    by_unit: dict[str, list[str]] = {}
    for field in map(structure.__getitem__, structure.key_figures):
        unit = structure.find(field.currency or field.unit)
        by_unit.setdefault(f"{quote(unit.name)}::VARCHAR" if unit else "''", []).append(field.name)
    totals = []
    for unit_sql, names in by_unit.items():
        sums = ", ".join(f"coalesce(sum({quote(name)}), 0)" for name in names)
        sql = f"SELECT {unit_sql}, {sums} FROM {source} GROUP BY 1 ORDER BY 1 LIMIT {MAX_UNITS + 1}"
        if len(groups := database.execute(sql).fetchall()) <= MAX_UNITS:
            totals += [Total(name, g[0] or "", g[i]) for i, name in enumerate(names, 1) for g in groups]
    count = database.execute(f"SELECT count(*) FROM {source}").fetchall()[0][0]
    return count, sorted(totals, key=lambda total: structure.names.index(total.field))
