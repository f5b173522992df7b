"""PostgreSQL takes rows by COPY."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from etlcore.destinations.tables.dialect import LOCK_SECONDS, PAUSE_SECONDS, Condition, Dialect

COPY_ROWS = 5_000  # The server parses so many while the next are encoded.
FILL_FACTOR = 90

_SETTINGS = {
    "lock_timeout": f"{LOCK_SECONDS}s",
    # Keys come in order, so the index is not read at random. Each batch would scan the whole table otherwise.
    "random_page_cost": 1,
    "jit": "off",
    "default_statistics_target": 10,
}
_ESCAPES = {b"\\": rb"\\", b"\t": rb"\t", b"\n": rb"\n", b"\r": rb"\r"}


class PostgreSql(Dialect):
    def start_session(self) -> None:
        for name, value in _SETTINGS.items():
            self.connection.exec_driver_sql(f"SET {name} = '{value}'")
        self.connection.commit()

    def limit_pause(self) -> None:
        self.connection.exec_driver_sql(f"SET LOCAL idle_in_transaction_session_timeout = '{PAUSE_SECONDS}s'")

    def create(self, **options: Any) -> None:
        """With room left in its page, a changed row stays there and needs no new entry in any index."""
        settings = {"fillfactor": FILL_FACTOR} if self.structure.key else {}
        self.new_table(with_key=False, postgresql_with=settings).create(self.connection)

    def finish_created(self) -> None:
        """Building the key's index at the end takes a fraction of the time that growing it would."""
        self.connection.execute(sa.schema.AddConstraint(self.new_table(with_key=True).primary_key))

    def merge(
        self, table: sa.TableClause, stage: sa.TableClause, match: Condition, changing: list[str]
    ) -> None:
        """MERGE looks each key up once, not twice."""
        if not self._has_merge:
            super().merge(table, stage, match, changing)
            return
        values = (f"{name} = {stage.name}.{name}" for name in map(self.preparer.quote, changing))
        update = f"UPDATE SET {', '.join(values)}" if changing else "DO NOTHING"
        self.connection.exec_driver_sql(
            f"MERGE INTO {self.preparer.format_table(table)} USING {stage.name} "
            f"ON {match.compile(self.connection)} WHEN MATCHED THEN {update} "
            f"WHEN NOT MATCHED THEN INSERT ({self.listed(stage.c.keys())}) VALUES ({stage.name}.*)"
        )

    def analyze(self, table: sa.TableClause, key: Sequence[str]) -> None:
        """The planner knows nothing of a table that was just filled, and may join it in the worst way."""
        self.connection.exec_driver_sql(f"ANALYZE {self.place(table, key)}")

    def clear(self, table: sa.TableClause) -> None:
        self.connection.exec_driver_sql(f"TRUNCATE {table.name}")

    def insert(self, table: sa.TableClause, rows: pa.Table) -> None:
        """One COPY for each batch, as the driver would queue without limit what the server has not taken."""
        statement = f"COPY {self.place(table, rows.column_names)} FROM STDIN (ENCODING 'UTF8')"
        driver: Any = self.connection.connection.driver_connection
        try:
            with driver.cursor() as cursor, cursor.copy(statement.replace("%%", "%")) as copy:
                for batch in rows.to_batches(COPY_ROWS):
                    copy.write(_lines(batch))
        except BaseException:
            # SQLAlchemy has not seen the error, and its rollback on a lost connection would hide it.
            self.connection.invalidate()
            raise

    @cached_property
    def _has_merge(self) -> bool:
        """It came with version 15, and refuses a table with rules."""
        sql = sa.text(
            "SELECT current_setting('server_version_num')::int >= 150000 AND NOT relhasrules FROM pg_class "
            "WHERE oid = concat_ws('.', quote_ident(:schema), quote_ident(:name))::regclass"
        )
        return self.connection.execute(sql, {"schema": self.schema, "name": self.name}).scalar_one()


def _lines(rows: pa.RecordBatch) -> memoryview:
    """COPY's text format, which the server reads as fast as its binary one, and faster than CSV."""
    *cells, last = map(_cells, rows.columns)
    lines = pc.binary_join_element_wise(*cells, pc.binary_join_element_wise(last, "", "\n"), "\t")
    return memoryview(lines.buffers()[2])[: pc.sum(pc.binary_length(lines)).as_py()]


def _cells(column: pa.Array) -> pa.Array:
    texts = pa.concat_arrays([column.cast(pa.string())])  # A slice has the bytes of its whole batch.
    present = texts.buffers()[2].to_pybytes()
    for sign, escape in _ESCAPES.items():
        if sign in present:
            texts = pc.replace_substring(texts, sign, escape)
    return texts.fill_null(r"\N") if texts.null_count else texts
