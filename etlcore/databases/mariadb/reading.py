import re
from datetime import datetime, timedelta
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from etlcore.casting import as_text
from etlcore.databases.reading.base import Column, Dialect, Expression, Kind, sql

FLOAT, TIMESTAMP, BIT = 4, 7, 16
ANY_SCALE = 31  # Of a float that was declared without decimals.


class MariaDB(Dialect):
    kinds: dict[Any, Kind] = {
        **dict.fromkeys((15, 247, 248, 249, 250, 251, 252, 253, 254), "text"),
        **dict.fromkeys((1, 2, 3, 8, 9), "integer"),
        **dict.fromkeys((0, 246), "decimal"),
        **dict.fromkeys((FLOAT, 5, BIT), "float"),  # Bits are read as a number, but not compared as one.
        TIMESTAMP: "zoned",
        10: "date",
        12: "timestamp",
    }
    other_kind = "other"
    is_utf8 = True
    has_zero_dates = True

    def subquery(self, query: str) -> str:
        return ordered_subquery(query)

    def clocks(self) -> tuple[datetime, datetime]:
        now = "UTC_TIMESTAMP(6)"
        local, utc = self.run(f"SELECT CONVERT_TZ({now}, '+00:00', @@time_zone), {now}").one()
        return local, utc

    def offset_in(self, seconds: int) -> timedelta:
        then = f"UTC_TIMESTAMP() + INTERVAL {seconds:d} SECOND"
        ahead = f"SELECT TIMESTAMPDIFF(SECOND, {then}, CONVERT_TZ({then}, '+00:00', @@time_zone))"
        return timedelta(seconds=self.run(ahead).scalar_one())

    def selected(self, column: Column) -> str:
        if column.kind == "text":
            return column.sql
        if column.kind == "zoned":
            return f"IF(UNIX_TIMESTAMP({column.sql}) > 0, CAST({in_utc(column.sql)} AS CHAR), '')"
        # The server writes a FLOAT with six digits only, and a DOUBLE with all.
        widening = " + 0" if column.code == BIT else " + 0e0" if _is_single(column) else ""
        text = f"CAST({column.sql}{widening} AS CHAR)"
        return f"IF({text} LIKE '0000-00-00%', '', {text})" if column.kind == "timestamp" else text

    def received(self, column: Column, text: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
        """Widened, the FLOAT 0.1 reads 0.10000000149011612."""
        if not _is_single(column):
            return text
        return as_text(pc.if_else(pc.equal(text, ""), None, text).cast(pa.float64()).cast(pa.float32()))

    def comparable(self, column: Column) -> Expression:
        if column.kind != "zoned":
            return column.plain
        return sql(f"IF(UNIX_TIMESTAMP({column.sql}) > 0, {in_utc(column.sql)}, {column.sql})")

    def hint_after(self, column: Column, bound: Any) -> list[Expression]:
        # No zone is a day behind UTC.
        return [column.plain > bound - timedelta(days=1)] if column.kind == "zoned" else []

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


def ordered_subquery(query: str) -> str:
    """The server drops the order of a subquery that has no limit."""
    ordering = re.findall(r"(?i)\border\s+by\b|\blimit\b|\bfetch\b", query)
    needs_limit = ordering and ordering[-1].lower().startswith("order")
    return f"(\n{query}\nLIMIT {2**64 - 1}\n)" if needs_limit else f"(\n{query}\n)"


def in_utc(column_sql: str) -> str:
    """By its stored seconds, as the session's wall clock shows one hour twice in autumn."""
    return f"TIMESTAMP '1970-01-01 00:00:00' + INTERVAL UNIX_TIMESTAMP({column_sql}) SECOND"


def _is_single(column: Column) -> bool:
    return column.code == FLOAT and (column.scale is None or column.scale >= ANY_SCALE)
