"""PostgreSQL takes rows by COPY."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import CITEXT

from etlcore.databases.writing.base import (
    LOCK_SECONDS,
    OWN_TABLE,
    PAUSE_SECONDS,
    Condition,
    Dialect,
    Retyping,
)
from etlcore.databases.writing.columns import WIDEN
from etlcore.databases.writing.limits import Limit, whole_multiples
from etlcore.databases.writing.marker_table import MARKER_TABLE
from etlcore.fields import Field

COPY_ROWS = 5_000  # The server parses so many while the next are encoded.
FILL_FACTOR = 90

_SETTINGS = {
    "lock_timeout": f"{LOCK_SECONDS}s",
    # Keys come in order, so the index is not read at random. Each batch would scan the whole table otherwise.
    "random_page_cost": 1,
    "jit": "off",
    "default_statistics_target": 10,
}
_TABLE = "concat_ws('.', quote_ident(:schema), quote_ident(:name))::regclass"
_OWN_KEYS = "OVERRIDING SYSTEM VALUE"  # For a column that is GENERATED ALWAYS AS IDENTITY, as COPY does.
_NEGATIVE_SCALE = re.compile(r"numeric\([0-9]+,-([0-9]+)\)")
_ESCAPES = {b"\\": rb"\\", b"\t": rb"\t", b"\n": rb"\n", b"\r": rb"\r"}


class PostgreSql(Dialect):
    """Nothing outlives a transaction, as a pool such as PgBouncer then lends the session to others."""

    stage_options = "ON COMMIT DROP"

    def start_session(self) -> None:
        sa.event.listen(self.connection, "begin", _start_transaction)

    def limit_pause(self) -> None:
        self.connection.exec_driver_sql(f"SET LOCAL idle_in_transaction_session_timeout = '{PAUSE_SECONDS}s'")

    def create(self, **options: Any) -> None:
        """With room left in its page, a changed row stays there and needs no new entry in any index."""
        settings = {"fillfactor": FILL_FACTOR} if self.structure.key else {}
        self.new_table(with_key=False, postgresql_with=settings, comment=OWN_TABLE).create(self.connection)

    def finish_created(self) -> None:
        """Building the key's index at the end takes a fraction of the time that growing it would."""
        self.connection.execute(sa.schema.AddConstraint(self.new_table(with_key=True).primary_key))

    def is_own(self) -> bool:
        """A table without the comment is known by the transaction that made it: that also wrote a marker.

        A dump that is restored in one transaction gives that number to everything, the markers' table too.
        """
        if (self._ask(f"SELECT obj_description({_TABLE}, 'pg_class')").scalar() or "").startswith(OWN_TABLE):
            return True
        if not sa.inspect(self.connection).has_table(MARKER_TABLE, self.schema):
            return False
        markers = self.preparer.format_table(sa.table(MARKER_TABLE, schema=self.schema))
        sql = f"""
            SELECT 1 FROM {markers} AS marker, pg_type AS own, pg_type AS other
            WHERE own.typrelid = %(table)s::regclass
                AND other.typrelid = marker.tableoid AND marker.table_name = %(name)s
                AND marker.xmin = own.xmin AND NOT other.xmin = own.xmin"""
        names = {"table": self.quoted_table, "name": self.name}
        return self.connection.exec_driver_sql(sql, names).first() is not None

    def retyping(self, columns: Sequence[Retyping]) -> list[str]:
        def clause(change: Retyping) -> str:
            name = self.quoted(change.column)
            # A day would start at the midnight of the session's zone.
            using = f" USING {name}::timestamp AT TIME ZONE 'UTC'" if change.old.kind == "date" else ""
            return f"ALTER COLUMN {name} TYPE {change.declared}{using}"

        return [f"ALTER TABLE {self.quoted_table} {', '.join(map(clause, columns))}"]

    def objection(self) -> str:
        sql = f"""
            SELECT inhrelid::regclass::text FROM pg_inherits JOIN pg_class ON oid = inhrelid
            WHERE inhparent = {_TABLE} AND NOT relispartition"""
        heir = self._ask(sql).scalar() if self.structure.key else None
        return f"The table {heir} inherits from it, and may hold the same keys again." if heir else ""

    def columns(self) -> list[dict[str, Any]]:
        """SQLAlchemy knows no negative scale, and takes a type that cuts its text for any other."""
        sql = f"""
            SELECT attname, format_type(atttypid, atttypmod) AS declared,
                collisdeterministic IS FALSE AS is_loose
            FROM pg_attribute LEFT JOIN pg_collation ON pg_collation.oid = attcollation
            WHERE attrelid = {_TABLE}"""
        more = {row["attname"]: dict(row) for row in self._ask(sql).mappings()}
        return [column | more[column["name"]] for column in super().columns()]

    def limits(self, field: Field, column: dict[str, Any]) -> list[Limit] | None:
        declared = column["declared"]
        if declared in ("name", '"char"') or (field.type.is_text and declared.endswith("with time zone")):
            return None
        if field.type.kind in ("int", "dec") and (rounded := _NEGATIVE_SCALE.fullmatch(declared)):
            return [whole_multiples(field, int(rounded[1]), f'the column "{column["name"]}"', WIDEN)]
        return super().limits(field, column)

    def exactly(self, text: sa.ColumnElement[Any], column: dict[str, Any]) -> sa.ColumnElement[Any] | None:
        is_loose = column["is_loose"] or isinstance(column["type"], CITEXT)
        return sa.cast(text, sa.Text).collate("C") if is_loose else None

    def insertion(self, table: sa.TableClause, columns: Iterable[str]) -> str:
        return f"{super().insertion(table, columns)} {_OWN_KEYS}"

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
            f"WHEN NOT MATCHED THEN INSERT ({self.listed(stage.c.keys())}) {_OWN_KEYS} "
            f"VALUES ({stage.name}.*)"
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
        is_recent = "current_setting('server_version_num')::int >= 150000"
        return self._ask(
            f"SELECT {is_recent} AND NOT relhasrules FROM pg_class WHERE oid = {_TABLE}"
        ).scalar_one()

    def _ask(self, sql: str) -> sa.CursorResult[Any]:
        return self.connection.execute(sa.text(sql), {"schema": self.schema, "name": self.name})


def _start_transaction(connection: sa.Connection) -> None:
    connection.exec_driver_sql(
        "; ".join(f"SET LOCAL {name} = '{value}'" for name, value in _SETTINGS.items())
    )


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
