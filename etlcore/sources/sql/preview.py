"""A first look at a table or query, with proposed fields."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import sqlalchemy as sa
from sqlalchemy.exc import NoSuchTableError

from etlcore.casting import cast
from etlcore.databases.connections import Database
from etlcore.databases.engines import connected
from etlcore.databases.reading.base import Column
from etlcore.databases.reading.catalog import dialect_of
from etlcore.databases.reading.relations import Relation, names_in, stored_name
from etlcore.definitions.fields import FieldSpec
from etlcore.fields import DEFECT, MAX_LENGTH, MAX_PRECISION, RECORD, RECORDMODE, RULE_GROUP, Field, FieldType

PREVIEW_ROWS = 200
MAX_TABLE_NAMES = 5000

_SYSTEM_SCHEMAS = ("information_schema", "performance_schema", "mysql", "sys")
_TRIGGER_TABLE = re.compile(r"loadlight_log_\w+")
_INT_DIGITS, _MONEY_DIGITS, _OPEN_SCALE = 18, 17, 18
_BY_KIND = {
    "integer": "int",
    "zoned": "timestamp",
    "timestamp": "timestamp",
    "date": "date",
    "bool": "bool",
    "float": "float",
}
_BY_DECLARATION = {
    sa.Boolean: "bool",
    sa.Integer: "int",
    sa.Float: "float",
    sa.DateTime: "timestamp",
    sa.Date: "date",
}


@dataclass(frozen=True)
class Preview:
    fields: dict[str, FieldSpec]
    key: tuple[str, ...]
    rows: pa.Table  # As text, under the fields' names, with DEFECT.


def table_names(database: Database) -> list[str]:
    """Tables and views. Those outside the default schema carry their schema's name."""
    with connected(database, doing="listing the tables") as connection:
        inspector = sa.inspect(connection)
        names = sorted(names_in(inspector, None))
        for schema in inspector.get_schema_names():
            if schema not in (inspector.default_schema_name, *_SYSTEM_SCHEMAS):
                names += sorted(f"{schema}.{name}" for name in names_in(inspector, schema))
    return [name for name in names if not _TRIGGER_TABLE.fullmatch(name)][:MAX_TABLE_NAMES]


def preview(database: Database, table: str = "", query: str = "") -> Preview:
    with connected(database, doing=f"reading {table or 'the query'}") as connection:
        relation = Relation(dialect_of(connection), table, query)
        names = _field_names(list(relation.columns))
        fields = [Field(name, FieldType("text"), column=column) for column, name in names.items()]
        nothing = pa.schema([(name, pa.string()) for name in [*names.values(), DEFECT]]).empty_table()
        rows = pa.concat_tables([nothing, *relation.read(fields, limit=PREVIEW_ROWS)])
        declared, key = _declarations(relation)
    specs = {
        name: FieldSpec(
            type=column_type(relation.columns[column], declared.get(column), rows[name], column in key),
            column="" if name == column else column,
        )
        for column, name in names.items()
    }
    return Preview(specs, tuple(names[column] for column in key if column in names), rows)


def _field_names(columns: list[str]) -> dict[str, str]:
    names, taken = {}, {name.casefold() for name in (RECORD, RECORDMODE, RULE_GROUP)}
    for column in columns:
        name = re.sub("^_+(?=_)", "", " ".join(column.split()))[:90] or "column"
        while name.casefold() in taken:
            name += "_"
        names[column] = name
        taken.add(name.casefold())
    return names


def _declarations(relation: Relation) -> tuple[dict[str, Any], list[str]]:
    if table := relation.table:
        connection = relation.dialect.connection
        inspector = sa.inspect(connection)
        with suppress(NoSuchTableError):
            columns = inspector.get_columns(table.name, table.schema)
            key = inspector.get_pk_constraint(table.name, table.schema)["constrained_columns"]
            types = {stored_name(connection, each["name"]): each["type"] for each in columns}
            return types, [stored_name(connection, name) for name in key]
    return {}, []


def column_type(column: Column, declared: Any, values: pa.ChunkedArray, is_key: bool = False) -> str:
    """One that holds what the column can. The first rows count only where the database leaves that open."""
    texts = [text for text in values.to_pylist() if text]
    if type(declared).__name__.endswith("MONEY"):  # Its decimals are those of the server's locale.
        scale = max(_decimals(texts), 2) if texts else 4
        return f"dec({_MONEY_DIGITS + scale},{scale})"
    if isinstance(declared, sa.Time):
        # PostgreSQL keeps fractions unless it is told not to, and MariaDB's times may be durations.
        has_fractions = getattr(declared, "fsp", 0) or getattr(declared, "precision", 0) != 0
        return (
            "text"
            if has_fractions or declared.timezone or cast(values, FieldType("time")).failures
            else "time"
        )
    # Oracle's NUMBER is both Numeric and Integer.
    if isinstance(declared, sa.Numeric) and not isinstance(declared, sa.Float):
        return _declared_decimal(declared) if declared.precision else _open_decimal(texts, is_key)
    if isinstance(declared, sa.BigInteger) and getattr(declared, "unsigned", False):
        return "dec(20,0)"
    if plain := next((name for kind, name in _BY_DECLARATION.items() if isinstance(declared, kind)), None):
        return plain
    if isinstance(declared, sa.String):
        return f"char({declared.length})" if 0 < (declared.length or 0) <= MAX_LENGTH else "text"
    if column.kind == "decimal":
        is_stated = column.scale is not None and 0 <= column.scale <= _OPEN_SCALE
        return f"dec({MAX_PRECISION},{column.scale})" if is_stated else _open_decimal(texts, is_key)
    return _BY_KIND.get(column.kind) or (_sampled_type(texts) if column.kind == "any" else "text")


def _declared_decimal(declared: Any) -> str:
    scale = max(declared.scale or 0, 0)
    whole = max(declared.precision - (declared.scale or 0), 0)
    if isinstance(declared, sa.Integer) and not scale and whole <= _INT_DIGITS:
        return "int"
    scale = min(scale, max(MAX_PRECISION - whole, _OPEN_SCALE))
    return f"dec({min(whole + scale, MAX_PRECISION)},{scale})"


def _open_decimal(texts: list[str], is_key: bool) -> str:
    """For a column that takes any number of decimals."""
    whole = max((len(text.lstrip("-").partition(".")[0]) for text in texts), default=0)
    scale = _decimals(texts) if is_key else max(_decimals(texts), _OPEN_SCALE)
    return f"dec({MAX_PRECISION},{max(min(scale, MAX_PRECISION - max(whole, _INT_DIGITS)), 0)})"


def _decimals(texts: list[str]) -> int:
    return max((len(text.partition(".")[2]) for text in texts), default=0)


def _sampled_type(texts: list[str]) -> str:
    """For a column that can hold anything."""
    if texts and all(map(re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?").fullmatch, texts)):
        return _open_decimal(texts, is_key=False) if _decimals(texts) else "int"
    if texts and all("-" in text for text in texts):
        matching = (
            each for each in ("date", "timestamp") if not cast(pa.array(texts), FieldType(each)).failures
        )
        return next(matching, "text")
    return "text"
