import io
import selectors
from collections.abc import Generator, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

import pyarrow as pa
import sqlalchemy as sa
from pyarrow import csv

from etlcore.databases.reading.base import BATCH_BYTES, Column, Dialect, Kind
from etlcore.fields import DEFECT

BPCHAR, MONEY = 1042, 790


class Postgres(Dialect):
    kinds: dict[Any, Kind] = {
        **dict.fromkeys((25, BPCHAR, 1043), "text"),
        **dict.fromkeys((20, 21, 23), "integer"),
        **dict.fromkeys((700, 701), "float"),
        16: "bool",
        17: "binary",
        1082: "date",
        1114: "timestamp",
        1184: "zoned",
        1700: "decimal",
        MONEY: "float",  # Exact, but not to be compared with a number.
    }
    other_kind = "other"

    def __init__(self, connection: sa.Connection) -> None:
        super().__init__(connection)
        self.is_utf8 = self._driver.info.parameter_status("server_encoding") == "UTF8"

    def clocks(self) -> tuple[datetime, datetime]:
        local, utc = self.run("SELECT localtimestamp, now() AT TIME ZONE 'UTC'").one()
        return local, utc

    def offset_in(self, seconds: int) -> timedelta:
        then = f"now() + make_interval(secs => {seconds:d})"
        return timedelta(seconds=int(self.run(f"SELECT extract(timezone FROM {then})").scalar_one()))

    def selected(self, column: Column) -> str:
        if column.kind == "zoned":
            return f"{column.sql} AT TIME ZONE 'UTC'"
        if column.kind == "binary":
            return f"upper(encode({column.sql}, 'hex'))"
        if column.code == MONEY:
            return f"{column.sql}::numeric"
        # The cast drops the padding of a char(n), and spells out true and false.
        return f"{column.sql}::text" if column.kind in ("text", "bool", "other") else column.sql

    def exact_text(self, column_sql: str) -> str:
        return f'{column_sql}::text COLLATE "C"'

    def unpadded(self, column_sql: str) -> str:
        return f"rtrim({column_sql}::text)"

    def tables(self, select: sa.Select[Any], takes_bytes: Sequence[bool]) -> Generator[pa.Table]:
        """COPY streams as a cursor does, and no value becomes a Python object on the way."""
        compiled = select.compile(self.connection, compile_kwargs={"render_postcompile": True})
        names = [str(number) for number in range(len(takes_bytes))]
        statement = f"COPY ({compiled}) TO STDOUT (FORMAT csv)"
        if not compiled.params:  # Then the driver leaves the doubled signs as they are.
            statement = statement.replace("%%", "%")
        with self._driver.cursor() as cursor, cursor.copy(statement, compiled.params):
            for block in self._blocks(",".join(names).encode() + b"\n"):
                table = _parsed(block, names)
                yield table.append_column(DEFECT, pa.nulls(table.num_rows, pa.string()))

    def _blocks(self, header: bytes) -> Iterator[bytes]:
        """psycopg's own loop takes several times as long for each row."""
        from psycopg import errors, pq

        server, block = self._driver.pgconn, bytearray(header)
        with selectors.DefaultSelector() as arrivals:
            arrivals.register(server.socket, selectors.EVENT_READ)
            while True:
                size, row = server.get_copy_data(1)
                if size > 0:
                    block += row
                    if len(block) > BATCH_BYTES:
                        yield bytes(block)
                        block = bytearray(header)
                elif size == 0:
                    arrivals.select()
                    server.consume_input()
                else:
                    break
        for result in list(iter(server.get_result, None)):
            if result.status != pq.ExecStatus.COMMAND_OK:
                raise errors.error_from_result(result)
        if len(block) > len(header):
            yield bytes(block)


def _parsed(block: bytes, names: list[str]) -> pa.Table:
    return csv.read_csv(
        io.BytesIO(block),
        csv.ReadOptions(use_threads=False, block_size=len(block) + 1),
        csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
