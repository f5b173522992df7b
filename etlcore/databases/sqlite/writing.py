"""SQLite has no exact decimal type, so amounts are text there. Its columns convert by their affinity."""

import re
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from etlcore.databases.writing.base import LOCK_SECONDS, OWN_TABLE, Condition, Dialect, Retyping
from etlcore.databases.writing.limits import Limit, at_most_digits
from etlcore.fields import Field, FieldType

_AFFINITIES = {"integer": "INT", "text": "CHAR|CLOB|TEXT", "none": "BLOB|^$", "real": "REAL|FLOA|DOUB"}
_MARK = f"/* {OWN_TABLE} */"
_COPY = "temp.loadlight_copy"


class Sqlite(Dialect):
    parameter = "?"
    on_conflict = "OR ABORT"  # A table's own ON CONFLICT clause could skip a row, or replace another.

    def start_session(self) -> None:
        driver: Any = self.connection.connection.driver_connection
        driver.execute(f"PRAGMA busy_timeout = {LOCK_SECONDS * 1000}")
        driver.execute("PRAGMA cache_size = -64000")

    def create(self, **options: Any) -> None:
        """SQLite keeps a table's statement as it was written, with any comment between its brackets."""
        statement = sa.schema.CreateTable(self.new_table(with_key=True)).compile(self.connection)
        self.run(f"{str(statement).rstrip().removesuffix(')')}{_MARK}\n)")

    def is_own(self) -> bool:
        return _MARK in self._statements()[0]

    def held_type(self, column: dict[str, Any]) -> FieldType | None:
        declared = column["type"].upper()
        if length := re.fullmatch(r"VARCHAR\(([0-9]+)\)", declared):
            return FieldType("char", int(length[1]))
        kind = {"BIGINT": "int", "INTEGER": "int", "INT": "int", "DATE": "date"}.get(declared)
        return FieldType(kind) if kind else None

    def retyping(self, columns: Sequence[Retyping]) -> list[str]:
        """SQLite cannot change a column's type, so the table is made anew, with its indexes and triggers."""
        table, (creation, *attached), updates = self.quoted_table, self._statements(), []
        for change in columns:
            name = re.escape(change.column.replace('"', '""'))
            declaration = (
                rf"""(?i)[(,]\s*["`\[]?{name}["`\]]?\s+(VARCHAR\([0-9]+\)|BIGINT|INTEGER|INT|DATE)"""
            )
            if not (found := re.search(declaration, creation)):
                return []
            creation = creation[: found.start(1)] + change.declared + creation[found.end(1) :]
            endings = {"timestamp": " 00:00:00.000000", "dec": f".{'0' * change.new.scale}".rstrip(".")}
            if ending := endings.get(change.new.kind):
                column = self.quoted(change.column)
                updates.append(f"UPDATE {table} SET {column} = {column} || '{ending}'")
        names = ", ".join(self.quoted(column["name"]) for column in self.columns())
        return [
            f"CREATE TABLE {_COPY} AS SELECT {names} FROM {table}",
            f"DROP TABLE {table}",
            creation,
            f"INSERT INTO {table} ({names}) SELECT {names} FROM {_COPY}",
            f"DROP TABLE {_COPY}",
            *updates,
            *attached,
        ]

    def column_type(self, field: Field) -> sa.types.TypeEngine[Any]:
        return sa.Text() if field.type.kind == "dec" else super().column_type(field)

    def columns(self) -> list[dict[str, Any]]:
        sql = 'SELECT name, type, NOT "notnull" AS nullable, dflt_value, pk FROM pragma_table_info(?)'
        return [
            {
                "name": name,
                "type": kind,
                "nullable": nullable or (pk and kind == "INTEGER"),
                "default": default,
            }
            for name, kind, nullable, default, pk in self.connection.exec_driver_sql(sql, (self.name,))
        ]

    def limits(self, field: Field, column: dict[str, Any]) -> list[Limit] | None:
        declared = column["type"].upper()
        affinity = next(
            (name for name, words in _AFFINITIES.items() if re.search(words, declared)), "numeric"
        )
        if field.type.is_text:
            return [] if affinity in ("text", "none") else None
        if field.type.kind == "float":
            return None if affinity == "text" else []
        is_float = affinity == "real" or (field.type.kind == "dec" and affinity in ("integer", "numeric"))
        if field.type.is_number and is_float:
            remedy = "Declare the column as TEXT, then restart the request."
            return [at_most_digits(field, f'the {declared} column "{column["name"]}"', remedy)]
        return []

    def exactly(self, text: sa.ColumnElement[Any], column: dict[str, Any]) -> sa.ColumnElement[Any]:
        return text.collate("binary")

    def deletion(self, table: sa.TableClause, match: Condition, key: Sequence[str]) -> sa.Delete:
        columns = [table.c[name] for name in key]
        return table.delete().where(sa.tuple_(*columns).in_(sa.select(*columns).where(match).correlate(None)))

    def _statements(self) -> list[str]:
        """The table's own, and then those of its indexes and triggers."""
        sql = """
            SELECT sql FROM sqlite_master WHERE tbl_name = ? COLLATE NOCASE AND sql IS NOT NULL
            ORDER BY type != 'table', rowid"""
        return list(self.connection.exec_driver_sql(sql, (self.name,)).scalars())
