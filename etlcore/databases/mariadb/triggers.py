import re
from collections.abc import Iterable, Sequence
from typing import Any

import sqlalchemy as sa

from etlcore.databases import errors
from etlcore.databases.reading.base import Column
from etlcore.databases.reading.relations import TableName
from etlcore.databases.triggers.base import LOCK_SECONDS, Installer, numbered
from etlcore.messages import Message, MessageError

WAIT_SECONDS = 600
IDS_AT_ONCE = 900  # The server turns a longer list into a join, which may scan the log.


class MariaDBInstaller(Installer):
    """TRUNCATE, cascading foreign keys and row-based replication fire no trigger here."""

    null_safe_equals = "<=>"

    def lock(self) -> None:
        # At this level INSERT ... SELECT neither waits for the table's writers nor blocks them.
        self.run("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
        self.run(f"SET SESSION lock_wait_timeout = {LOCK_SECONDS}")
        if not self.run(f"SELECT GET_LOCK('{self.name}', {WAIT_SECONDS})").scalar():
            text = "Another request of this source has not let go of the triggers' log. Try again later."
            raise MessageError(Message(errors.LOCKED, text))

    def create_key_table(self, name: str, extra: str, table: TableName, key: Sequence[Column]) -> None:
        columns = ", ".join(f"k{at} {self._widened(table, column)} NULL" for at, column in enumerate(key))
        identity = "id BIGINT AUTO_INCREMENT PRIMARY KEY"
        self.run(f"CREATE TABLE {name} ({identity}, {columns}, {extra} BIGINT) ENGINE = InnoDB")

    def create_index(self, suffix: str, columns: str) -> None:
        texts = self._rows(
            "SELECT column_name FROM information_schema.columns WHERE table_schema = DATABASE() "
            "AND table_name = :name AND character_maximum_length >= 255",
            name=self.name + suffix,
        )
        # An index holds only so many bytes.
        parts = (f"{name}(40)" if (name,) in texts else name for name in columns.split(", "))
        super().create_index(suffix, ", ".join(parts))

    def create_triggers(self, table: TableName, key: Sequence[Column]) -> None:
        insert = f"INSERT INTO {self.log} ({numbered(len(key))}) VALUES"
        old, new = (f"{insert} ({self.key_of(row, key)});" for row in ("OLD", "NEW"))
        names = (self.dialect.quoted(column.name) for column in key)
        same = " AND ".join(f"CAST(OLD.{name} AS BINARY) <=> CAST(NEW.{name} AS BINARY)" for name in names)
        bodies = {"insert": new, "update": f"{new} IF NOT ({same}) THEN {old} END IF;", "delete": old}
        for event, body in bodies.items():
            name, on = (self.dialect.quoted(table.schema, each) for each in (self.trigger(event), table.name))
            self.run(f"CREATE TRIGGER {name} AFTER {event} ON {on} FOR EACH ROW BEGIN {body} END")

    def drop_triggers(self) -> None:
        for schema, name, *_ in self._own_triggers():
            self.run(f"DROP TRIGGER {self.dialect.quoted(schema, name)}")

    def working_triggers(self, table: TableName) -> Iterable[str]:
        place = table.schema or self.schema, table.name
        return [name for schema, name, on, *_ in self._own_triggers() if (schema, on) == place]

    def present_marks(self, table: TableName) -> dict[str, str]:
        return {name: str(created) for _, name, _, created, _ in self._own_triggers()}

    def silent_changes(self, table: TableName, columns: Sequence[Column]) -> str:
        place = {"schema": table.schema or self.schema, "table": table.name}
        applied = self._rows("SHOW GLOBAL VARIABLES LIKE 'gtid_slave_pos'")
        running = self._rows("SHOW GLOBAL STATUS LIKE 'Slaves_running'")
        if any(value not in ("", "0") for _, value in applied + running):
            return "The server is or was a replica"
        # The table's own definition, as the catalog shows these rules only to those who may write to it.
        definition = self.run(f"SHOW CREATE TABLE {self.dialect.quoted(table.schema, table.name)}").one()[1]
        for names in re.findall(
            r"FOREIGN KEY \((.*?)\) REFERENCES .*(?:ON UPDATE CASCADE|SET NULL)", definition
        ):
            if any(self.dialect.quoted(column.name) in names for column in columns):
                return f"A foreign key changes {names} by itself"
        partitions = (
            "SELECT 1 FROM information_schema.partitions "
            "WHERE table_schema = :schema AND table_name = :table AND partition_name IS NOT NULL"
        )
        return "A partition can be exchanged" if self._rows(partitions, **place) else ""

    def digest(self, columns: Sequence[Column]) -> str:
        values = ", ".join(f"IFNULL(MD5({self.dialect.selected(column)}), '')" for column in columns)
        return f"CAST(CONV(LEFT(MD5(CONCAT_WS(',', {values})), 15), 16, 10) AS SIGNED)"

    def cautions(self, table: TableName) -> list[str]:
        return [
            f"The triggers run as the user {definer}. If that user is dropped or loses its rights, "
            f"all writes to {table} fail, so remove the triggers first."
            for definer in sorted({definer for *_, definer in self._own_triggers()})
        ] + super().cautions(table)

    def number(self, batch: int) -> None:
        self._by_id(f"UPDATE {self.log} FORCE INDEX (PRIMARY) SET batch = {batch}", "batch IS NULL")

    def prune(self, batch: int) -> None:
        self._by_id(f"DELETE {self.log} FROM {self.log} FORCE INDEX (PRIMARY)", f"batch <= {batch}")

    def _by_id(self, statement: str, condition: str) -> None:
        """A statement that searched by itself would wait for every open transaction that has logged a row."""
        last = self.run(f"SELECT coalesce(max(id), 0) FROM {self.log}").scalar()
        search = f"SELECT id FROM {self.log} WHERE {condition} AND id <= {last} LIMIT {IDS_AT_ONCE}"
        while ids := self.run(search).scalars().all():
            self.run(f"{statement} WHERE id IN ({', '.join(map(str, ids))})")

    def _own_triggers(self) -> list[Any]:
        """Only those that write to this log: a copy of the database has triggers of the same names."""
        found = self._rows(
            "SELECT trigger_schema, trigger_name, event_object_table, UNIX_TIMESTAMP(created), definer, "
            "action_statement "
            "FROM information_schema.triggers WHERE LEFT(trigger_name, :length) = :name",
            length=len(self.trigger("")),
            name=self.trigger(""),
        )
        return [trigger[:-1] for trigger in found if self.log in trigger[-1]]

    def _widened(self, table: TableName, column: Column) -> str:
        """The log must still take the key after the table's column has been widened."""
        [(declared, length, collation)] = self._rows(
            "SELECT column_type, character_maximum_length, collation_name FROM information_schema.columns "
            "WHERE table_schema = :schema AND table_name = :table AND column_name = :column",
            schema=table.schema or self.schema,
            table=table.name,
            column=column.name,
        )
        if column.kind == "integer":
            return "BIGINT UNSIGNED" if "unsigned" in declared else "BIGINT"
        if collation and length:
            return f"{'TEXT' if length > 1000 else f'VARCHAR({max(255, 2 * length)})'} COLLATE {collation}"
        return str(declared)

    def _rows(self, query: str, **parameters: object) -> list[Any]:
        return [tuple(row) for row in self.dialect.connection.execute(sa.text(query), parameters)]
