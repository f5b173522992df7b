"""Holding an existing table against a destination's fields."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from etlcore.databases.writing.base import Dialect
from etlcore.databases.writing.faults import TABLE_DIFFERS, fault
from etlcore.databases.writing.limits import Limit
from etlcore.errors import suggestion
from etlcore.fields import Field

MOST_DIFFERENCES_SHOWN = 20


@dataclass
class Match:
    columns: dict[str, str] = field(default_factory=dict)  # Each field's column, as the table spells it.
    details: dict[str, dict[str, Any]] = field(default_factory=dict)  # What the dialect tells of each.
    limits: list[Limit] = field(default_factory=list)

    def table(self, name: str, schema: str | None, *further: str) -> sa.TableClause:
        return sa.table(name, *map(sa.column, (*self.columns.values(), *further)), schema=schema)

    def renamed(self, rows: pa.Table) -> pa.Table:
        return rows.rename_columns([self.columns.get(name, name) for name in rows.column_names])


def match_table(dialect: Dialect, is_new: bool) -> Match:
    match, columns = Match(), {column["name"]: column for column in dialect.columns()}
    differences = [
        text for each in dialect.structure if (text := _match_field(dialect, each, columns, match))
    ]
    if not is_new:
        differences += [*_unfilled(columns, match), *_key_differences(dialect, match), dialect.objection()]
    if listed := " ".join([text for text in differences if text][:MOST_DIFFERENCES_SHOWN]):
        remedy = "Change the table and restart the request, or change the destination."
        raise fault(TABLE_DIFFERS, dialect.structure, f"the table {dialect.title} differs. {listed} {remedy}")
    return match


def _match_field(dialect: Dialect, field: Field, columns: dict[str, Any], match: Match) -> str:
    folded = {name.casefold(): column for name, column in columns.items()}
    column = columns.get(field.column) or folded.get(field.column.casefold())
    if column is None:
        wanted = dialect.column_type(field).compile(dialect.connection.dialect)
        taken = {each.column.casefold() for each in dialect.structure}
        nearest = suggestion(field.column, (name for name in columns if name.casefold() not in taken))
        return f'It has no column "{field.column}" ({wanted}).{nearest}'
    match.columns[field.name], match.details[field.name] = column["name"], column
    may_be_updated = dialect.structure.key and field.name not in dialect.structure.key
    if column.get("computed") or (may_be_updated and column.get("identity", {}).get("always")):
        return f'The database fills the column "{column["name"]}" itself, so no field can.'
    if (limits := dialect.limits(field, column)) is None:
        kind = column.get("declared", column["type"])
        return f'The column "{column["name"]}" is {kind}, which cannot keep a {field.type} as it is.'
    match.limits += limits
    return ""


def _unfilled(columns: dict[str, Any], match: Match) -> Iterator[str]:
    for name, column in columns.items():
        fills_itself = any(column.get(way) for way in ("default", "identity", "computed", "autoincrement"))
        if name not in match.columns.values() and not (column["nullable"] or fills_itself):
            yield f'The column "{name}" needs a value, and no field fills it.'


def _key_differences(dialect: Dialect, match: Match) -> Iterator[str]:
    key = [match.columns.get(name, "") for name in dialect.structure.key]
    if not key or not all(key):
        return
    if set(key) not in dialect.unique_keys():
        yield f"It has no primary key or unique index on exactly {', '.join(key)} that covers all its rows."
