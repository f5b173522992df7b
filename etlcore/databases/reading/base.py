"""Any database that SQLAlchemy reaches. It is read whole, and the engine does all the filtering."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

import pyarrow as pa
import sqlalchemy as sa

from etlcore.databases.reading.cells import table_of

BATCH_BYTES = 4_000_000
MAX_BATCH_ROWS = 10_000

# "zoned" is a timestamp with a time zone, "other" is known by its text, and "any" can hold every kind.
Kind = Literal[
    "text", "integer", "decimal", "float", "date", "timestamp", "zoned", "bool", "binary", "other", "any"
]
Expression = sa.ColumnElement[Any]


def sql(text: str) -> Expression:
    return sa.literal_column(f"({text})")


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    sql: str  # Quoted, with its table.
    code: Any = None  # The driver's name for its type.
    scale: int | None = None  # Its decimals, where the driver tells them.

    @property
    def plain(self) -> Expression:
        return sa.literal_column(self.sql)


class Dialect:
    kinds: dict[Any, Kind] = {}
    other_kind: Kind = "any"
    is_utf8 = False  # Whether `exact_text` orders as the engine does. Only then is text compared here.
    has_zero_dates = False

    def __init__(self, connection: sa.Connection) -> None:
        self.connection = connection
        self._driver: Any = connection.connection.driver_connection

    def run(self, statement: str) -> "sa.CursorResult[*tuple[Any, ...]]":
        return self.connection.exec_driver_sql(statement, execution_options={"no_parameters": True})

    def quoted(self, *names: str | None) -> str:
        quote = self.connection.dialect.identifier_preparer.quote_identifier
        path = ".".join(quote(name) for name in names if name)
        return path.replace("%%", "%") if self.doubles_percent else path

    @property
    def doubles_percent(self) -> bool:
        return self.connection.dialect.paramstyle in ("format", "pyformat")

    def subquery(self, query: str) -> str:
        return f"(\n{query}\n)"

    def clocks(self) -> tuple[datetime, datetime]:
        """The present on the server's wall clock and in UTC, both without a zone."""
        local = self.connection.execute(sa.select(sa.func.current_timestamp())).scalar_one()
        return local.replace(tzinfo=None), datetime.now(UTC).replace(tzinfo=None)

    def offset_in(self, seconds: int) -> timedelta | None:
        """How far the wall clock is ahead of UTC so many seconds from now. None if that cannot be asked."""
        return None

    def selected(self, column: Column) -> str:
        """What to select for the column, so that its value arrives exactly."""
        return column.sql

    def received(self, column: Column, text: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
        """The value's own text, from that of `selected`."""
        return text

    def comparable(self, column: Column) -> Expression:
        """The column in the form that compares rightly with a bound in UTC."""
        return column.plain

    def hint_after(self, column: Column, bound: Any) -> list[Expression]:
        """Looser conditions that can use an index, where `comparable` cannot."""
        return []

    def exact_text(self, column_sql: str) -> str:
        """The text that the engine would see, in a form that compares byte by byte."""
        return column_sql

    def unpadded(self, column_sql: str) -> str:
        return f"rtrim({column_sql})"

    def is_no_plain_text(self, column: Column) -> Expression:
        """True for the values of which `exact_text` says nothing."""
        return sa.false()

    def is_no_plain_integer(self, column: Column) -> Expression | None:
        """Likewise for comparing with a whole number. None if that cannot be done at all."""
        return sa.false() if column.kind == "integer" else None

    def matches(self, column: Column, pieces: Sequence[str]) -> Expression:
        """Each piece is "*", "+", or "#" and a character."""
        wildcards = {"*": "%", "+": "_", "#%": "#%", "#_": "#_", "##": "##"}
        pattern = "".join(wildcards.get(piece, piece[-1]) for piece in pieces)
        return sql(self.characters(column.sql)).like(pattern, escape="#")

    def characters(self, column_sql: str) -> str:
        """As `exact_text`, for what goes character by character."""
        return self.exact_text(column_sql)

    def has_non_digit(self, column: Column) -> Expression:
        return sql(self.characters(column.sql)).regexp_match("[^0123456789]")

    def tables(self, select: sa.Select[Any], takes_bytes: Sequence[bool]) -> Generator[pa.Table]:
        """The rows as text, with DEFECT last, from one cursor that the server keeps."""
        result = self.connection.execute(select, execution_options={"stream_results": True})
        try:
            size = 10  # Until the rows' width is known.
            while rows := result.fetchmany(size):
                table = table_of(rows, takes_bytes)
                size = max(1, min(MAX_BATCH_ROWS, size * 8, BATCH_BYTES * len(rows) // table.nbytes))
                yield table
        except BaseException:
            self.abandon(result)
            raise

    def abandon(self, result: sa.CursorResult[Any]) -> None:
        result.close()
