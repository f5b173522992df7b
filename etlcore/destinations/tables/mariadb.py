"""MariaDB commits at every CREATE TABLE, so a new table is made first, and dropped if it stays unused."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from etlcore.destinations.limits import Limit
from etlcore.destinations.tables.dialect import LOCK_SECONDS, PAUSE_SECONDS, Dialect
from etlcore.fields import Field

LONGEST_VARCHAR = 255  # Longer ones soon exceed the size of a row.

_MODES = "STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION"


class MariaDb(Dialect):
    def start_session(self) -> None:
        self.connection.exec_driver_sql(
            f"SET sql_mode = CONCAT(@@sql_mode, ',{_MODES}'), "
            f"innodb_lock_wait_timeout = {LOCK_SECONDS}, lock_wait_timeout = {LOCK_SECONDS}"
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
        if field.type.kind == "timestamp":
            return mysql.DATETIME(fsp=6)
        return mysql.LONGTEXT() if is_long else super().column_type(field)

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
        return super().limits(field, column)

    def exactly(self, text: sa.ColumnElement[Any]) -> sa.ColumnElement[Any]:
        return sa.cast(text, sa.LargeBinary)

    @property
    def _comment(self) -> str:
        return f"Created by Loadlight, {self.marker}"

    def _property(self, name: str) -> str | None:
        sql = f"""
            SELECT {name} FROM information_schema.tables
            WHERE table_schema = coalesce(%s, database()) AND table_name = %s"""
        return self.connection.exec_driver_sql(sql, (self.schema, self.name)).scalar()
