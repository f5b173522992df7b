"""PostgreSQL takes rows by COPY."""

from typing import Any

import pyarrow as pa
import pyarrow.csv
import sqlalchemy as sa
from psycopg import sql

from etlcore.destinations.tables.dialect import LOCK_SECONDS, PAUSE_SECONDS, Dialect

# Arrow quotes every text and no null, which is how COPY tells an empty text from null.
_CSV = pyarrow.csv.WriteOptions(include_header=False)


class PostgreSql(Dialect):
    def start_session(self) -> None:
        self.connection.exec_driver_sql(f"SET lock_timeout = '{LOCK_SECONDS}s'")
        self.connection.commit()

    def limit_pause(self) -> None:
        self.connection.exec_driver_sql(f"SET LOCAL idle_in_transaction_session_timeout = '{PAUSE_SECONDS}s'")

    def create(self, **options: Any) -> None:
        self.new_table(with_key=False).create(self.connection)

    def finish_created(self) -> None:
        """Building the key's index at the end takes a fraction of the time that growing it would."""
        if self.structure.key:
            self.connection.execute(sa.schema.AddConstraint(self.new_table(with_key=True).primary_key))

    def analyze(self, table: sa.TableClause) -> None:
        """The planner knows nothing of a table that was just filled, and may join it in the worst way."""
        name = self.connection.dialect.identifier_preparer.format_table(table)
        self.connection.exec_driver_sql(f"ANALYZE {name}")

    def clear(self, table: sa.TableClause) -> None:
        self.connection.exec_driver_sql(f"TRUNCATE {table.name}")

    def insert(self, table: sa.TableClause, rows: pa.Table) -> None:
        """One COPY for each batch, as the driver would queue without limit what the server has not taken."""
        statement = sql.SQL("COPY {} ({}) FROM STDIN (FORMAT csv, ENCODING 'UTF8')").format(
            sql.Identifier(*filter(None, (table.schema, table.name))),
            sql.SQL(", ").join(map(sql.Identifier, rows.column_names)),
        )
        text = pa.BufferOutputStream()
        pyarrow.csv.write_csv(rows, text, _CSV)
        driver: Any = self.connection.connection.driver_connection
        try:
            with driver.cursor() as cursor, cursor.copy(statement) as copy:
                copy.write(memoryview(text.getvalue()))
        except BaseException:
            # SQLAlchemy has not seen the error, and its rollback on a lost connection would hide it.
            self.connection.invalidate()
            raise
