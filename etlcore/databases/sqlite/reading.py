"""Any column can hold any kind of value here, whatever its declared type."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import sqlalchemy as sa

from etlcore.databases.reading.base import Column, Dialect, Expression, sql


class SQLite(Dialect):
    def __init__(self, connection: sa.Connection) -> None:
        super().__init__(connection)
        self.is_utf8 = self.run("PRAGMA encoding").scalar() == "UTF-8"

    def clocks(self) -> tuple[datetime, datetime]:
        now = "strftime('%Y-%m-%d %H:%M:%f', 'now'"
        local, utc = self.run(f"SELECT {now}, 'localtime'), {now})").one()
        return datetime.fromisoformat(local), datetime.fromisoformat(utc)

    def offset_in(self, seconds: int) -> timedelta:
        then = f"strftime('%s', 'now', '{seconds:d} seconds'"
        return timedelta(seconds=self.run(f"SELECT {then}, 'localtime') - {then})").scalar_one())

    def exact_text(self, column_sql: str) -> str:
        # The plus keeps the column's type from turning the other side into a number.
        return f"+{column_sql} COLLATE BINARY"

    def is_no_plain_text(self, column: Column) -> Expression:
        value = column.sql
        return sql(f"typeof({value}) NOT IN ('text', 'null') OR instr(CAST({value} AS BLOB), x'00')")

    def is_no_plain_integer(self, column: Column) -> Expression:
        return sql(f"typeof({column.sql}) NOT IN ('integer', 'null')")

    def matches(self, column: Column, pieces: Sequence[str]) -> Expression:
        wildcards = {"*": "*", "+": "?", "#*": "[*]", "#?": "[?]", "#[": "[[]"}
        return column.plain.bool_op("GLOB")("".join(wildcards.get(piece, piece[-1]) for piece in pieces))

    def has_non_digit(self, column: Column) -> Expression:
        return sql(f"{column.sql} GLOB '*[^0-9]*'")
