"""What a person does with a source's triggers."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from etlcore.databases.connections import Database
from etlcore.databases.engines import Access, connected
from etlcore.databases.reading.catalog import dialect_of
from etlcore.databases.triggers.base import base_name
from etlcore.databases.triggers.log import Condition, TriggerLog
from etlcore.fields import Structure


@dataclass(frozen=True)
class Report:
    condition: Condition
    logged: int = 0
    unseen: int = 0  # Of those, the ones that came after the last delta.
    notes: Sequence[str] = ()

    @property
    def summary(self) -> str:
        if not self.condition.is_sound:
            return f"{self.condition.fault}."
        return f"The triggers work. Changes in their log: {self.logged:,}, of them new: {self.unseen:,}."


@dataclass(frozen=True)
class Triggers:
    database: Database
    table: str
    structure: Structure
    source_id: int
    reads_deleted: bool = True

    def report(self) -> Report:
        with self.opened("read", "looking at the triggers") as log:
            condition = log.condition()
            if not condition.is_sound:
                return Report(condition)
            return Report(condition, *log.count_rows(), log.notes())

    def token(self) -> str | None:
        """Tells this installation of them from any other. None if there is none."""
        with self.opened("read", "looking at the triggers") as log:
            return log.token()

    def install(self) -> bool:
        """False if they were sound already. Then nothing changes, and every pointer stays good."""
        with self.opened("write", "installing the triggers") as log:
            is_needed = not log.condition().is_sound
            if is_needed:
                log.install()
        return is_needed

    def remove(self) -> None:
        with self.opened("write", "removing the triggers") as log:
            log.remove()

    @contextmanager
    def opened(self, access: Access, doing: str) -> Iterator[TriggerLog]:
        """Commits at the end."""
        with connected(self.database, access, doing) as connection:
            name = base_name(self.database.installation, self.source_id)
            log = TriggerLog(dialect_of(connection), name, self.table, self.structure, self.reads_deleted)
            if access != "read":
                log.lock()
            yield log
            if access != "read":
                connection.commit()
