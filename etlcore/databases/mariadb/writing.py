"""MariaDB commits at every CREATE TABLE, so a new table is made first, and dropped if it stays unused."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from etlcore.databases.mariadb.sizes import LONGEST_VARCHAR, fits_primary_key, is_movable, is_wide
from etlcore.databases.writing.base import LOCK_SECONDS, OWN_TABLE, PAUSE_SECONDS, Dialect, Retyping
from etlcore.databases.writing.columns import WIDEN
from etlcore.databases.writing.limits import Limit
from etlcore.fields import Field

_MODES = "STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION"
_TEXT_BYTES = {"TINYTEXT": 2**8 - 1, "TEXT": 2**16 - 1, "MEDIUMTEXT": 2**24 - 1}
_KEY_START = 20  # Characters, so that the most fields of a key fit into an index.


class MariaDb(Dialect):
    joining = "concat({}, {})"
    commits_alterations = True

    def start_session(self) -> None:
        self.connection.exec_driver_sql(
            f"SET sql_mode = CONCAT(REPLACE(@@sql_mode, 'EMPTY_STRING_IS_NULL', ''), ',{_MODES}'), "
            f"innodb_lock_wait_timeout = {LOCK_SECONDS}, lock_wait_timeout = {LOCK_SECONDS}"
            # InnoDB would refuse a table whose rows are too large only if each character takes four bytes.
            " /*M! , innodb_strict_mode = OFF */"
        )

    def before_transaction(self) -> None:
        if not self.exists():
            # Under the usual collations "a", "A" and "a " would be one key.
            is_mariadb = getattr(self.connection.dialect, "is_mariadb", False)
            collation = "utf8mb4_nopad_bin" if is_mariadb else "utf8mb4_0900_bin"
            self.create(mysql_engine="InnoDB", mysql_collate=collation, comment=self._comment)
        self.connection.commit()

    def limit_pause(self) -> None:
        self.connection.exec_driver_sql(f"SET wait_timeout = {PAUSE_SECONDS}")

    def drop_if_unused(self) -> None:
        if self._property("table_comment") != self._comment:
            return
        table = self.new_table(with_key=False)
        name = self.preparer.format_table(table)
        self.connection.exec_driver_sql(f"LOCK TABLES {name} WRITE")
        if not self.connection.exec_driver_sql(f"SELECT 1 FROM {name} LIMIT 1").first():
            table.drop(self.connection)

    def column_type(self, field: Field) -> sa.types.TypeEngine[Any]:
        is_long = field.type.kind == "text" or (field.type.is_text and field.type.length > LONGEST_VARCHAR)
        if is_long and field.name in self.structure.key:
            return sa.String(field.type.length or LONGEST_VARCHAR)
        is_long |= self._is_wide and is_movable(field, self.structure)
        if field.type.kind == "timestamp":
            return mysql.DATETIME(fsp=6)
        return mysql.LONGTEXT() if is_long else super().column_type(field)

    def is_own(self) -> bool:
        return (self._property("table_comment") or "").startswith(OWN_TABLE)

    def retyping(self, columns: Sequence[Retyping]) -> list[str]:
        """MODIFY forgets whatever it is not told again, such as NOT NULL and a default."""
        definition = self.run(f"SHOW CREATE TABLE {self.quoted_table}").scalars(1).one()

        def clause(change: Retyping) -> str:
            name = re.escape(self.preparer.quote_identifier(change.column).replace("%%", "%"))
            line = re.search(rf"(?m)^  {name} \w+(?:\([0-9,]+\))?(?: unsigned)?(.*?),?$", definition)
            return f"MODIFY {self.quoted(change.column)} {change.declared}{line[1] if line else ''}"

        return [f"ALTER TABLE {self.quoted_table} {', '.join(map(clause, columns))}"]

    def objection(self) -> str:
        engine = self._property("engine")
        sql = "SELECT transactions FROM information_schema.engines WHERE engine = %s"
        if self.connection.exec_driver_sql(sql, (engine,)).scalar() == "YES":
            return ""
        return f"It is stored by {engine or 'a view'}, which cannot roll back. Give it ENGINE=InnoDB."

    def columns(self) -> list[dict[str, Any]]:
        # SQLAlchemy leaves a backtick in a name doubled.
        return [column | {"name": column["name"].replace("``", "`")} for column in super().columns()]

    def limits(self, field: Field, column: dict[str, Any]) -> list[Limit] | None:
        if field.type.kind == "bool" and isinstance(column["type"], mysql.TINYINT | mysql.BIT):
            return []
        if (limits := super().limits(field, column)) is None:
            return None
        holder = f'the column "{column["name"]}"'
        if isinstance(column["type"], mysql.TIMESTAMP) and not column["nullable"]:
            text = f"is empty, and {holder} would take the present time. Allow NULL there, or give a value."
            limits.append(Limit(field.name, pc.is_null, text))
        if most := _TEXT_BYTES.get(type(column["type"]).__name__):
            limits.append(_no_blanks_beyond(field, most, holder))
        return limits

    def new_table(self, with_key: bool, **options: Any) -> sa.Table:
        if not with_key or fits_primary_key(self.structure):
            return super().new_table(with_key, **options)
        # MariaDB keeps so long a key unique by its hash, and finds rows by the start of each text.
        table = super().new_table(with_key=False, **options)
        key = [self.structure[name] for name in self.structure.key]
        columns = [field.column for field in key]
        starts = {f.column: min(f.type.length or _KEY_START, _KEY_START) for f in key if f.type.is_text}
        table.append_constraint(sa.UniqueConstraint(*columns))
        sa.Index("loadlight_key", *(table.c[column] for column in columns), mysql_length=starts)
        return table

    def exactly(self, text: sa.ColumnElement[Any], column: dict[str, Any]) -> sa.ColumnElement[Any]:
        return sa.cast(text, sa.LargeBinary)

    @cached_property
    def _is_wide(self) -> bool:
        return is_wide(self.structure)

    @property
    def _comment(self) -> str:
        return f"{OWN_TABLE}, {self.marker}"

    def _property(self, name: str) -> str | None:
        sql = f"""
            SELECT {name} FROM information_schema.tables
            WHERE table_schema = coalesce(%s, database()) AND table_name = %s"""
        return self.connection.exec_driver_sql(sql, (self.schema, self.name)).scalar()


def _no_blanks_beyond(field: Field, most: int, holder: str) -> Limit:
    """The server refuses a text that is too long, unless all that it would cut off is white space."""

    def is_exceeded(values: pa.ChunkedArray) -> pa.Array:
        return pc.and_(pc.greater(pc.binary_length(values), most), pc.match_substring_regex(values, r"\s$"))

    return Limit(field.name, is_exceeded, f"is longer than the {most:,} bytes that {holder} holds. {WIDEN}")
