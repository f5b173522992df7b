"""One source's log of changed keys. All the loads of that source share it, each with a pointer of its own."""

import hashlib
import secrets
from dataclasses import dataclass
from functools import cached_property

from etlcore.databases.mariadb.triggers import MariaDBInstaller
from etlcore.databases.postgresql.triggers import PostgresInstaller
from etlcore.databases.reading.base import Dialect, Expression, sql
from etlcore.databases.reading.relations import ALIAS, Relation, TableName
from etlcore.databases.sqlite.triggers import SQLiteInstaller
from etlcore.databases.triggers.base import UNSUPPORTED, Installer, numbered
from etlcore.databases.triggers.keys import Key
from etlcore.databases.triggers.silent import SilentChanges
from etlcore.fields import Structure
from etlcore.messages import Message, MessageError

_INSTALLERS: dict[str, type[Installer]] = {
    "psycopg": PostgresInstaller,
    "pymysql": MariaDBInstaller,
    "pysqlite": SQLiteInstaller,
}


@dataclass(frozen=True)
class Position:
    token: str  # New with each installation, as nothing was logged between two.
    batch: int  # The last number given out.
    pruned: int  # Batches up to this one are gone.

    def gap_before(self, token: str, batch: int) -> str:
        """Why the log does not hold all the changes since a pointer with these. Empty if it does."""
        if self.token != token:
            return "The triggers were installed anew after this load's last request"
        if self.pruned > batch:
            return f"The log has been pruned up to batch {self.pruned}, past this load's pointer"
        if self.batch < batch:
            return "The log ends before this load's pointer, as it does after the database is restored"
        return ""


@dataclass(frozen=True)
class Condition:
    parts: dict[str, bool]  # Whether each trigger and table is in place, by its name.
    position: Position | None  # None if the log is not there, or is for another table or key.
    lapse: str = ""  # Why changes may have gone unlogged although all parts are in place.

    @property
    def is_sound(self) -> bool:
        return self.position is not None and all(self.parts.values()) and not self.lapse

    @property
    def is_absent(self) -> bool:
        return not any(self.parts.values())

    @property
    def fault(self) -> str:
        if self.is_absent:
            return "The triggers are not installed"
        if missing := [name for name, is_there in self.parts.items() if not is_there]:
            return f"{', '.join(missing)} {'are' if missing[1:] else 'is'} missing or disabled"
        return self.lapse if self.position else "The triggers were installed for another table or key"


class TriggerLog:
    def __init__(
        self, dialect: Dialect, name: str, table: str, structure: Structure, reads_deleted: bool
    ) -> None:
        kind = _INSTALLERS.get(dialect.connection.dialect.driver)
        if kind is None:
            text = "Trigger deltas work on PostgreSQL, MariaDB and SQLite. Use a date, timestamp or number."
            raise MessageError(Message(UNSUPPORTED, text))
        self._installer = kind(dialect, name)
        self._dialect, self._run = dialect, dialect.run
        self._written_table, self._structure, self._reads_deleted = table, structure, reads_deleted
        self.lock = self._installer.lock

    @cached_property
    def relation(self) -> Relation:
        return Relation(self._dialect, self._written_table)

    @cached_property
    def silent(self) -> SilentChanges:
        columns = {self.relation.column_of(field) for field in self._structure}
        return SilentChanges(self._key, self._table, sorted(columns, key=lambda column: column.name))

    def condition(self) -> Condition:
        own = self._installer
        working = set(own.working_triggers(self._table))
        parts = {own.trigger(event): own.trigger(event) in working for event in own.events}
        parts |= {own.name + suffix: own.has_table(suffix) for suffix in self._suffixes}
        query = f"SELECT token, batch, pruned FROM {own.state} WHERE signature = '{self._signature}'"
        row = self._run(query).first() if parts[f"{own.name}_state"] else None
        if row is None:
            return Condition(parts, None)
        return Condition(parts, Position(*row), self.silent.lapse(self._reads_deleted))

    def token(self) -> str | None:
        own = self._installer
        return self._run(f"SELECT token FROM {own.state}").scalar() if own.has_table("_state") else None

    def notes(self) -> list[str]:
        """What whoever installs the triggers must know."""
        notes = self._installer.cautions(self._table)
        if cause := self.silent.cause:
            notes.append(f"{cause}, so rows can change without a trigger. Each delta compares all rows.")
        return notes

    def count_rows(self) -> tuple[int, int]:
        """All the rows of the log, and those that no delta has seen yet."""
        rows, seen = self._run(f"SELECT count(*), count(batch) FROM {self._installer.log}").one()
        return rows, rows - seen

    def install(self) -> Position:
        """Afresh. The state comes last, so what is left of an interrupted installation is not sound."""
        own, table, key = self._installer, self._table, self._key.columns
        self.remove()
        own.create_key_table(own.log, "batch", table, key)
        own.create_index("", "batch")
        own.create_triggers(table, key)
        if own.keeps_keys:
            own.create_key_table(own.keys, "is_gone", table, key)
            every_key = f"SELECT {own.key_of(ALIAS, key)} FROM {self.relation.sql} {ALIAS}"
            self._run(f"INSERT INTO {own.keys} ({numbered(len(key))}) {every_key}")
            own.create_index("_keys", numbered(len(key)))
        self.silent.install()
        columns = "token VARCHAR(32) PRIMARY KEY, signature VARCHAR(64), batch BIGINT, pruned BIGINT"
        self._run(f"CREATE TABLE {own.state} ({columns})")
        token = secrets.token_hex(8)
        self._run(f"INSERT INTO {own.state} VALUES ('{token}', '{self._signature}', 0, 0)")
        return Position(token, 0, 0)

    def remove(self) -> None:
        """The triggers go first: without their log they would stop the table's writers."""
        own = self._installer
        own.drop_triggers()
        for table in (own.state, own.marks, own.digests, own.keys, own.log):
            self._run(f"DROP TABLE IF EXISTS {table}")

    def close_batch(self, position: Position) -> int:
        """Gives the next number to all that has been committed since the last."""
        own, batch = self._installer, position.batch + 1
        self.silent.log(batch)
        own.number(batch)
        self.silent.renew_digests(batch)
        if own.keeps_keys:
            self._list_new_keys(batch)
            if self._reads_deleted:
                self._log_vanished_keys(batch)
        self._run(f"UPDATE {own.state} SET batch = {batch}")
        return batch

    def prune(self, position: Position, batch: int) -> None:
        if batch > position.pruned:
            self._installer.prune(batch)
            self._run(f"UPDATE {self._installer.state} SET pruned = {batch}")

    def is_changed(self, after: int, up_to: int | None) -> Expression:
        """True for the table's rows whose keys are in these batches. With no end, also in none yet."""
        return sql(self._key.is_among(self._logged(after, up_to)))

    def deleted(self, after: int, up_to: int | None) -> Relation:
        """The keys in these batches that the table no longer has, under their columns' names."""
        logged, quoted = self._logged(after, up_to), self._dialect.quoted
        columns = [f"noted.k{at} AS {quoted(column.name)}" for at, column in enumerate(self._key.columns)]
        columns += [f"{text} AS loadlight_{at}" for at, text in enumerate(self._key.exact_texts("noted"))]
        is_gone = self._key.is_gone("noted", self._key.has_null(logged))
        return Relation(
            self._dialect, query=f"SELECT DISTINCT {', '.join(columns)} FROM {logged} AND {is_gone}"
        )

    def _list_new_keys(self, batch: int) -> None:
        own, count, is_same = self._installer, len(self._key.columns), self._key.is_listed_as_noted
        self._run(
            f"INSERT INTO {own.keys} ({numbered(count)}) "
            f"SELECT {numbered(count, 'noted.')} FROM {own.log} noted "
            f"WHERE batch = {batch} AND NOT EXISTS (SELECT 1 FROM {own.keys} listed WHERE {is_same}) "
            f"GROUP BY {', '.join([numbered(count, 'noted.'), *self._key.exact_texts('noted')])}"
        )

    def _log_vanished_keys(self, batch: int) -> None:
        own, columns = self._installer, self._key.names
        self._run(f"UPDATE {own.keys} SET is_gone = 1 WHERE {self._key.is_gone(own.keys, null_safe=True)}")
        gone = f"FROM {own.keys} WHERE is_gone = 1"
        self._run(f"INSERT INTO {own.log} ({columns}, batch) SELECT {columns}, {batch} {gone}")
        self._run(f"DELETE {gone}")

    def _logged(self, after: int, up_to: int | None) -> str:
        end = "OR noted.batch IS NULL" if up_to is None else f"AND noted.batch <= {up_to:d}"
        return f"{self._installer.log} noted WHERE (noted.batch > {after:d} {end})"

    @property
    def _table(self) -> TableName:
        assert self.relation.table
        return self.relation.table

    @cached_property
    def _key(self) -> Key:
        columns = [self.relation.column_of(self._structure[name]) for name in self._structure.key]
        return Key(self._installer, self.relation, columns)

    @property
    def _suffixes(self) -> list[str]:
        return ["", "_state", *(["_keys"] if self._installer.keeps_keys else [])]

    @property
    def _signature(self) -> str:
        table = self._table.schema or self._installer.schema, self._table.name
        return hashlib.sha256(
            repr([table, [column.name for column in self._key.columns]]).encode()
        ).hexdigest()
