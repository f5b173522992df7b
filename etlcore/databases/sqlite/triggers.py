from collections.abc import Iterable, Sequence

import sqlalchemy as sa

from etlcore.databases.reading.base import Column
from etlcore.databases.reading.relations import TableName
from etlcore.databases.triggers.base import Installer, numbered


class SQLiteInstaller(Installer):
    """A row that REPLACE pushes out fires no trigger here."""

    schema = None  # A trigger may not name one.
    null_safe_equals = "IS"

    def lock(self) -> None:
        """A connection that writes has the whole file to itself."""

    def create_key_table(self, name: str, extra: str, table: TableName, key: Sequence[Column]) -> None:
        self.run(f"CREATE TABLE {name} (id INTEGER PRIMARY KEY, {numbered(len(key))}, {extra} INTEGER)")

    def create_triggers(self, table: TableName, key: Sequence[Column]) -> None:
        insert = f"INSERT INTO {self.log} ({numbered(len(key))}) SELECT"
        old, new = (f"{insert} {self.key_of(row, key)}" for row in ("OLD", "NEW"))
        names = (self.dialect.quoted(column.name) for column in key)
        differs = " OR ".join(f"OLD.{name} IS NOT NEW.{name} COLLATE BINARY" for name in names)
        bodies = {"insert": new, "update": f"{new}; {old} WHERE {differs}", "delete": old}
        on = self.dialect.quoted(table.name)
        for event, body in bodies.items():
            self.run(f"CREATE TRIGGER {self.trigger(event)} AFTER {event} ON {on} BEGIN {body}; END")

    def drop_triggers(self) -> None:
        for event in self.events:
            self.run(f"DROP TRIGGER IF EXISTS {self.trigger(event)}")
        self.run(f"DROP VIEW IF EXISTS {self.name}_seal")

    def prepare_marks(self) -> None:
        self.run(f"CREATE VIEW IF NOT EXISTS {self.name}_seal AS SELECT 1 AS sealed")

    def present_marks(self, table: TableName) -> dict[str, str]:
        """The catalog has no dates, but lists a trigger that is made anew after the seal.

        That is a view, as VACUUM keeps the order of views and triggers, and moves tables ahead of both.
        """
        names = self.run("SELECT name FROM sqlite_master ORDER BY rowid").scalars().all()
        seal = f"{self.name}_seal"
        sealed = names[: names.index(seal)] if seal in names else []
        return {name: "sealed" if name in sealed else "new" for name in map(self.trigger, self.events)}

    def working_triggers(self, table: TableName) -> Iterable[str]:
        query = sa.text("SELECT name FROM sqlite_master WHERE type = 'trigger' AND tbl_name = :on")
        return self.dialect.connection.execute(query, {"on": table.name}).scalars().all()
