"""A table or a query, with the columns that it has today."""

import re
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from etlcore.casting import as_text, cast
from etlcore.columns import contiguous
from etlcore.databases import errors
from etlcore.databases.reading.base import Column, Dialect, Expression, sql
from etlcore.errors import suggestion
from etlcore.fields import DEFECT, Field, FieldType
from etlcore.messages import Message, MessageError

ALIAS = "loadlight_source"

_NAME = r'"(?:[^"]|"")+"|`[^`]+`|[^.]+'
_PATH = re.compile(rf"(?:({_NAME})\.)?({_NAME})")
_OWN_TYPES = {
    "date": FieldType("date"),
    "timestamp": FieldType("timestamp"),
    "zoned": FieldType("timestamp"),
    "bool": FieldType("bool"),
}


@dataclass(frozen=True)
class TableName:
    schema: str | None
    name: str

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}" if self.schema else self.name


def find_table(dialect: Dialect, written: str) -> TableName:
    """TABLE or SCHEMA.TABLE as the database spells it. Case counts only where it tells two apart."""
    inspector, written = sa.inspect(dialect.connection), written.strip()
    parts = _PATH.fullmatch(written)
    schema, name = (_unquoted(parts[1]), _unquoted(parts[2]) or "") if parts else (None, written)
    if schema and not (schema := _spelled(schema, inspector.get_schema_names())):
        name = written
    names = names_in(inspector, schema)
    if found := _spelled(name, names):
        return TableName(schema, found)
    if inspector.has_table(name, schema):  # Such as a foreign table.
        return TableName(schema, name)
    remedy = suggestion(name, names) or " Check its name, its schema and the user's rights."
    raise MessageError(Message(errors.NO_TABLE, f'The database has no table or view "{written}".{remedy}'))


def names_in(inspector: sa.Inspector, schema: str | None) -> list[str]:
    names = inspector.get_table_names(schema) + inspector.get_view_names(schema)
    if inspector.dialect.name == "postgresql":
        names += inspector.get_materialized_view_names(schema)
    return names


def _unquoted(name: str | None) -> str | None:
    return name[1:-1].replace('""', '"') if name and name[0] == name[-1] in '"`' else name


def _spelled(name: str, known: Iterable[str]) -> str | None:
    alike = [each for each in known if each.casefold() == name.casefold()]
    return alike[alike.index(name)] if name in alike else alike[0] if len(alike) == 1 else None


def stored_name(connection: sa.Connection, name: str) -> str:
    """SQLAlchemy lists in lower case the names that HANA and Oracle keep in upper case."""
    dialect = connection.dialect
    return dialect.denormalize_name(name) if dialect.requires_name_normalize else name


class Relation:
    def __init__(self, dialect: Dialect, table: str = "", query: str = "") -> None:
        self.dialect = dialect
        self.table = find_table(dialect, table) if table.strip() else None
        if self.table:
            path = filter(None, (self.table.schema, self.table.name))
            self.sql = dialect.quoted(*(stored_name(dialect.connection, name) for name in path))
        else:
            self.sql = dialect.subquery(re.sub(r";\s*(--[^\n']*\s*)*$", "", query.strip()))
        result = self.run(self.select(sa.literal_column("*")).where(sql("1 = 0")))
        described = [(entry[0], entry[1], entry[5]) for entry in result.cursor.description]
        result.close()
        self.columns = {
            name: Column(
                name,
                dialect.kinds.get(code, dialect.other_kind),
                f"{ALIAS}.{dialect.quoted(name)}",
                code,
                scale,
            )
            for name, code, scale in described
        }

    def __str__(self) -> str:
        return f'The table "{self.table}"' if self.table else "The query"

    def column_of(self, field: Field) -> Column:
        wanted = field.column or field.name
        if found := _spelled(wanted, self.columns):
            return self.columns[found]
        remedy = 'Change the field, or give its "column".'
        text = f'{self} has no column "{wanted}".{suggestion(wanted, self.columns)} {remedy}'
        raise MessageError(Message(errors.NO_COLUMN, text, field=field.name))

    def select(self, *expressions: Expression) -> sa.Select[Any]:
        # sa.text would take each ":name" in a user's query for a parameter.
        text = self.sql.replace("%", "%%") if self.dialect.doubles_percent else self.sql
        return sa.select(*expressions).select_from(sa.table(sa.quoted_name(text, quote=False)).alias(ALIAS))

    def run(self, select: sa.Select[Any]) -> sa.CursorResult[Any]:
        return self.dialect.connection.execute(select)

    def read(
        self,
        fields: Sequence[Field],
        conditions: Sequence[Expression] = (),
        order: Sequence[Expression] = (),
        limit: int | None = None,
    ) -> Generator[pa.Table]:
        """The fields as canonical text, and DEFECT."""
        columns = [self.column_of(field) for field in fields]
        selected = (sql(self.dialect.selected(each)).label(f"c{at}") for at, each in enumerate(columns))
        conditions = [each for each in conditions if each is not sa.true()]  # HANA refuses "WHERE true".
        select = self.select(*selected).where(*conditions).order_by(*order).limit(limit)
        takes_bytes = [field.type.kind in ("char", "text") for field in fields]
        with closing(self.dialect.tables(select, takes_bytes)) as tables:
            for table in tables:
                cells = zip(fields, columns, table.columns, strict=False)
                texts = {
                    field.name: _text_for(field.type, column, self.dialect.received(column, text))
                    for field, column, text in cells
                }
                yield pa.table(texts | {DEFECT: table[DEFECT]})


def _text_for(
    field_type: FieldType, column: Column, text: pa.Array | pa.ChunkedArray
) -> pa.Array | pa.ChunkedArray:
    """Into a field of another kind than its column, the text would not be cast as the value is."""
    own = _OWN_TYPES.get(column.kind)
    if column.kind in ("integer", "decimal") and field_type.kind in ("numc", "date", "time", "bool"):
        text = pc.replace_substring_regex(text, r"\.0+$", "")
        own = FieldType("int") if field_type.kind == "time" else None
    if own is None or own == field_type:
        return text
    typed = cast(text, own)
    cast_column = cast(typed.values, field_type)
    if not (failed := typed.failures.keys() | cast_column.failures.keys()):
        return as_text(cast_column.values)
    has_failed = pa.array([row in failed for row in range(len(text))])
    return pc.if_else(has_failed, contiguous(text), as_text(cast_column.values))
