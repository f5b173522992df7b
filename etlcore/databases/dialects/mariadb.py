import re
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from etlcore.databases.dialects.base import Column, Dialect, Expression, Kind, sql

BIT = 16


class MariaDB(Dialect):
    kinds: dict[Any, Kind] = {
        **dict.fromkeys((15, 247, 248, 249, 250, 251, 252, 253, 254), "text"),
        **dict.fromkeys((1, 2, 3, 8, 9), "integer"),
        **dict.fromkeys((0, 246), "decimal"),
        **dict.fromkeys((4, 5, BIT), "float"),  # Bits are read as a number, but not compared as one.
        7: "zoned",
        10: "date",
        12: "timestamp",
    }
    other_kind = "other"
    is_utf8 = True

    def subquery(self, query: str) -> str:
        # The server drops the order of a subquery that has no limit.
        ordering = re.findall(r"(?i)\border\s+by\b|\blimit\b|\bfetch\b", query)
        needs_limit = ordering and ordering[-1].lower().startswith("order")
        return super().subquery(f"{query}\nLIMIT {2**64 - 1}" if needs_limit else query)

    def clocks(self) -> tuple[datetime, datetime]:
        now = "UTC_TIMESTAMP(6)"
        local, utc = self.run(f"SELECT CONVERT_TZ({now}, '+00:00', @@global.time_zone), {now}").one()
        return local, utc

    def selected(self, column: Column) -> str:
        if column.kind == "text":
            return column.sql
        text = f"CAST({column.sql}{' + 0' if column.code == BIT else ''} AS CHAR)"
        if column.kind in ("timestamp", "zoned"):
            return f"IF({text} LIKE '0000-00-00%', '', {text})"
        return text

    def exact_text(self, column_sql: str) -> str:
        return f"CAST(CONVERT({column_sql} USING utf8mb4) AS BINARY)"

    def characters(self, column_sql: str) -> str:
        return f"CONVERT({column_sql} USING utf8mb4) COLLATE utf8mb4_bin"

    def is_no_plain_text(self, column: Column) -> Expression:
        return sql(f"CHARSET({column.sql}) = 'binary'")

    def abandon(self, result: sa.CursorResult[Any]) -> None:
        """The driver would fetch all the remaining rows before it lets go of a cursor."""
        for fetching in filter(None, [self._driver._result, getattr(result.cursor, "_result", None)]):
            fetching.unbuffered_active = False
        self.connection.invalidate()
