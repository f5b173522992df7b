"""Changes that fire no trigger. Marks show that the triggers have changed, and digests that a row has."""

import hashlib
from collections.abc import Mapping, Sequence

import sqlalchemy as sa

from etlcore.databases.reading.base import Column
from etlcore.databases.reading.relations import TableName
from etlcore.databases.triggers.keys import Key

# Marks beside those of the triggers.
_COMPARED = ".compared"  # Which columns the digests are of.
_RESENT = ".resent"  # The last batch that may hold rows which were sent before and have not changed.


class SilentChanges:
    def __init__(self, key: Key, table: TableName, columns: Sequence[Column]) -> None:
        self._key, self._own, self._run = key, key.own, key.own.run
        self._table, self._columns = table, columns

    @property
    def cause(self) -> str:
        return self._own.silent_changes(self._table, self._columns)

    def lapse(self, reads_deleted: bool) -> str:
        return self._own.lapse(self._table, _of_triggers(self._marks()), reads_deleted)

    def is_resent_after(self, batch: int) -> bool:
        return int(self._marks().get(_RESENT, 0)) > batch

    def install(self) -> None:
        self._own.prepare_marks()
        marks = self._own.present_marks(self._table)
        if self.cause:
            self._create_digests()
            self._add_digests("1 = 1")
            marks[_COMPARED] = self._compared
        self._keep_marks(marks, {})

    def log(self, batch: int) -> None:
        """The rows of tables that have joined the table, and the rows that differ from their digests."""
        own, key, known = self._own, self._key, self._marks()
        marks = {name: known[name] for name in (_COMPARED, _RESENT) if name in known}
        unlogged = own.follow_new_tables(self._table, _of_triggers(known))
        if unlogged and not known:
            marks[_RESENT] = str(batch)
        # Once begun, the comparing goes on: its cause may have ended only a moment ago.
        if _COMPARED in marks or self.cause:
            if marks.get(_COMPARED) != self._compared:
                self._create_digests()
                marks |= {_COMPARED: self._compared, _RESENT: str(batch)}
            is_same = f"{key.is_row_of('listed', null_safe=True)} AND listed.digest = {self._digest}"
            unlogged.append(f"NOT EXISTS (SELECT 1 FROM {own.digests} listed WHERE {is_same})")
        own.prepare_marks()
        self._keep_marks(marks | own.present_marks(self._table), known)
        for condition in unlogged:
            self._run(f"INSERT INTO {own.log} ({key.names}, batch) {key.select(str(batch), condition)}")

    def renew_digests(self, batch: int) -> None:
        """Before the batch is read, so that a row which changes meanwhile differs next time."""
        if _COMPARED in self._marks():
            own, in_batch = self._own, f"WHERE noted.batch = {batch}"
            joined = f"{own.log} noted STRAIGHT_JOIN {own.digests} listed ON {self._key.is_listed_as_noted}"
            self._run(f"DELETE listed FROM {joined} {in_batch}")
            self._add_digests(self._key.is_among(f"{own.log} noted {in_batch}"))

    def _create_digests(self) -> None:
        own = self._own
        self._run(f"DROP TABLE IF EXISTS {own.digests}")
        own.create_key_table(own.digests, "digest", self._table, self._key.columns)
        own.create_index("_digests", self._key.names)

    def _add_digests(self, condition: str) -> None:
        rows = self._key.select(self._digest, condition)
        self._run(f"INSERT INTO {self._own.digests} ({self._key.names}, digest) {rows}")

    def _marks(self) -> dict[str, str]:
        own = self._own
        rows = self._run(f"SELECT name, mark FROM {own.marks}").all() if own.has_table("_marks") else []
        return {row[0]: row[1] for row in rows}

    def _keep_marks(self, marks: Mapping[str, str], known: Mapping[str, str]) -> None:
        own = self._own
        if marks == known:
            return
        if not own.has_table("_marks"):
            self._run(f"CREATE TABLE {own.marks} (name VARCHAR(100) PRIMARY KEY, mark TEXT)")
        self._run(f"DELETE FROM {own.marks}")
        table = sa.table(f"{own.name}_marks", sa.column("name"), sa.column("mark"), schema=own.schema)
        own.dialect.connection.execute(
            table.insert(), [{"name": name, "mark": marks[name]} for name in marks]
        )

    @property
    def _digest(self) -> str:
        return self._own.digest(self._columns)

    @property
    def _compared(self) -> str:
        return hashlib.sha256(self._digest.encode()).hexdigest()


def _of_triggers(marks: Mapping[str, str]) -> dict[str, str]:
    return {name: mark for name, mark in marks.items() if name not in (_COMPARED, _RESENT)}
