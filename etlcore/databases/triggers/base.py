"""What Loadlight keeps in a source's database for its trigger delta, and how that is put there."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

import sqlalchemy as sa

from etlcore.databases.reading.base import Column, Dialect
from etlcore.databases.reading.relations import TableName
from etlcore.messages import MessageKind

UNSUPPORTED = MessageKind("E", "TRIGGER", 1)

LOCK_SECONDS = 10


def base_name(installation: str, source_id: int) -> str:
    """It survives a change of the source's name, table or key, so that old triggers can be found."""
    return f"loadlight_log_{installation}_{source_id}"


def numbered(count: int, prefix: str = "") -> str:
    """The key's columns in Loadlight's own tables."""
    return ", ".join(f"{prefix}k{number}" for number in range(count))


class Installer(ABC):
    """The log has the key as k0, k1 and so on, and a `batch` that is empty until a delta sees the row."""

    events: tuple[str, ...] = ("insert", "update", "delete")
    # Where rows can vanish without firing a trigger, a list of all keys shows which did.
    keeps_keys = True
    null_safe_equals = "IS NOT DISTINCT FROM"

    def __init__(self, dialect: Dialect, name: str) -> None:
        self.dialect, self.name, self.run = dialect, name, dialect.run
        self.log, self.state, self.keys = (self._own(suffix) for suffix in ("", "_state", "_keys"))
        self.marks, self.digests = self._own("_marks"), self._own("_digests")

    @abstractmethod
    def lock(self) -> None:
        """Keeps other requests of this source out until the connection commits or closes."""

    @abstractmethod
    def create_key_table(self, name: str, extra: str, table: TableName, key: Sequence[Column]) -> None:
        """With `id`, the key's columns, and a whole number named `extra`."""

    @abstractmethod
    def create_triggers(self, table: TableName, key: Sequence[Column]) -> None: ...

    @abstractmethod
    def drop_triggers(self) -> None:
        """From whichever table they are on."""

    @abstractmethod
    def working_triggers(self, table: TableName) -> Iterable[str]: ...

    def prepare_marks(self) -> None:  # noqa: B027
        """Makes what `present_marks` needs, unless it is there."""

    def present_marks(self, table: TableName) -> dict[str, str]:
        """For each table with triggers, a text that changes whenever they are disabled or made anew."""
        return {}

    def lapse(self, table: TableName, known: Mapping[str, str], reads_deleted: bool) -> str:
        """Why changes may have gone unlogged since the marks were as `known`. Empty if none can have."""
        present = self.present_marks(table)
        if any(known.get(name, mark) != mark for name, mark in present.items()):
            return "The triggers have been disabled or made anew since the last delta"
        return ""

    def follow_new_tables(self, table: TableName, known: Mapping[str, str]) -> list[str]:
        """Puts triggers on those that have joined the table. Gives conditions for the rows not yet logged."""
        return []

    def silent_changes(self, table: TableName, columns: Sequence[Column]) -> str:
        """How these columns can change without firing a trigger. Empty if they cannot."""
        return ""

    def digest(self, columns: Sequence[Column]) -> str:
        """A whole number for a row's values. Needed where there are `silent_changes`."""
        raise NotImplementedError

    def cautions(self, table: TableName) -> list[str]:
        """What would make the triggers stop the table's writers."""
        return [f"Renaming or dropping a key column of {table} needs the triggers to be removed first."]

    @cached_property
    def schema(self) -> str | None:
        return self.dialect.connection.dialect.default_schema_name

    def trigger(self, event: str) -> str:
        return f"{self.name}_{event}"

    def has_table(self, suffix: str) -> bool:
        return sa.inspect(self.dialect.connection).has_table(self.name + suffix, self.schema)

    def create_index(self, suffix: str, columns: str) -> None:
        self.run(f"CREATE INDEX {self.name}{suffix}_index ON {self._own(suffix)} ({columns})")

    def number(self, batch: int) -> None:
        """Only committed rows are seen, so one that commits late gets a later number."""
        self.run(f"UPDATE {self.log} SET batch = {batch} WHERE batch IS NULL")

    def prune(self, batch: int) -> None:
        self.run(f"DELETE FROM {self.log} WHERE batch <= {batch}")

    def key_of(self, row: str, key: Sequence[Column]) -> str:
        return ", ".join(f"{row}.{self.dialect.quoted(column.name)}" for column in key)

    def _own(self, suffix: str) -> str:
        return self.dialect.quoted(self.schema, self.name + suffix)
