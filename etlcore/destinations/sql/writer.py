"""A database table as a destination: all of a request's rows and its marker in one transaction."""

import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import NamedTuple, TypeVar

import pyarrow as pa
import sqlalchemy as sa

from etlcore.databases.connections import Database
from etlcore.databases.engines import connected
from etlcore.databases.mariadb.writing import MariaDb
from etlcore.databases.postgresql.writing import PostgreSql
from etlcore.databases.sqlite.writing import Sqlite
from etlcore.databases.writing.base import Dialect
from etlcore.databases.writing.faults import fault
from etlcore.destinations.layout import written_structure
from etlcore.destinations.receipts import Receipt, TableHistory
from etlcore.destinations.rows import Deletion, appended_rows, changes_by_key
from etlcore.destinations.sql import earlier_keys, markers
from etlcore.destinations.sql.alterations import alter_own_table, alterations
from etlcore.destinations.sql.changes import TableWriter
from etlcore.destinations.sql.history import history_of
from etlcore.destinations.sql.reading_back import read_back
from etlcore.destinations.sql.receipt import SqlReceipt
from etlcore.destinations.sql.spec import SqlDestination
from etlcore.destinations.sql.stage import stored_among
from etlcore.destinations.writer import WRITE_FAILED, Payload, ReadBack
from etlcore.fields import Structure
from etlcore.messages import MessageError
from etlcore.publishing.keys.earlier_keys import EarlierKey
from etlcore.storage import duckdb_connection as stores

Batch = TypeVar("Batch")

NOT_OWN = "Loadlight alters only the tables that it is known to have created."

_OVERFLOW = re.compile(r"(?i)overflow|out of range|too long")
_DIALECTS: dict[str, type[Dialect]] = {"postgresql": PostgreSql, "mysql": MariaDb, "sqlite": Sqlite}


class SqlWriter:
    def __init__(self, spec: SqlDestination, payload: Payload, database: Database) -> None:
        self._spec, self._payload, self._database = spec, payload, database

    def publish(self, may_commit: Callable[[Receipt], bool]) -> None:
        altered, left_to_owner = list[str](), list[str]()
        try:
            with self._opened("writing") as dialect:
                markers.prepare(dialect)
                if dialect.commits_alterations:
                    altered = alter_own_table(dialect)
                dialect.before_transaction()
                if not markers.claim(dialect, self._payload.request):
                    return
                if dialect.exists() and (pending := alterations(dialect)):
                    altered += [] if dialect.commits_alterations else alter_own_table(dialect)
                    left_to_owner = [] if altered else pending
                receipt = self._write(TableWriter(dialect, self._spec.empty_as_null))
                if altered:
                    receipt |= SqlReceipt(place=receipt.place, rows=receipt.rows, altered=altered)
                dialect.limit_pause()
                if may_commit(receipt):
                    dialect.connection.commit()
                    return
        except MessageError as error:
            self._drop_if_unused()
            if left_to_owner and (error.message.kind.id == WRITE_FAILED.id or _OVERFLOW.search(str(error))):
                text = f"{error} {NOT_OWN} To make it hold the fields, run: {'; '.join(left_to_owner)};"
                raise MessageError(replace(error.message, text=text)) from error
            raise
        self._drop_if_unused()

    def has_arrived(self, receipt: Receipt) -> bool:
        with self._opened("looking for the marker of") as dialect:
            markers.prepare(dialect)
            return not markers.claim(dialect, self._payload.request)

    def exists(self) -> bool:
        with self._opened("looking for") as dialect:
            return dialect.exists()

    def history(self) -> TableHistory:
        with self._opened("looking into") as dialect:
            return history_of(dialect, self._spec.request_column)

    def stored_among(self, keys: pa.Table) -> pa.Table:
        with self._opened("looking into") as dialect:
            if alter_own_table(dialect):  # The keys may not even fit it otherwise.
                dialect.connection.commit()
            return stored_among(dialect, keys)

    def read_back(self, fields: Sequence[str], take: Callable[[pa.Table], None]) -> ReadBack:
        structure, table = written_structure(self._spec, self._payload.structure), self._spec.table
        with connected(self._database, "read", f"reading {table}", in_utc=True) as connection:
            return read_back(_dialect(connection, table, structure, ""), fields, take)

    def keys_in(self, key: EarlierKey) -> pa.Table:
        return earlier_keys.keys_in(self._database, self._spec.table, key)

    def change_keys(self, key: EarlierKey, pairs: stores.Database) -> None:
        change = earlier_keys.remove_padding if key.is_padding else earlier_keys.change_keys
        change(self._database, self._spec.table, key, pairs)

    def tidy(self, receipt: Receipt) -> None:
        self._drop_if_unused()

    def _drop_if_unused(self) -> None:
        if self._database.url.startswith(("mysql", "mariadb")):
            with suppress(MessageError), self._opened("removing") as dialect:
                dialect.drop_if_unused()

    def _write(self, writer: TableWriter) -> SqlReceipt:
        if self._spec.key:
            for change in _ahead(changes_by_key(self._payload)):
                if isinstance(change, Deletion):
                    writer.delete(change.keys)
                else:
                    writer.upsert(change.rows, change.overwritten)
        else:
            for rows in _ahead(appended_rows(self._payload, self._spec)):
                writer.append(rows)
        writer.finish()
        place = f'the table {self._spec.table} at "{self._database.name}"'
        receipt = SqlReceipt(place=place, rows=writer.written, deleted=writer.deleted)
        if writer.has_found_it_empty:
            receipt |= Receipt(place=place, rows=writer.written, was_empty=True)
        return receipt

    @contextmanager
    def _opened(self, doing: str) -> Iterator[Dialect]:
        """What is not committed inside is rolled back."""
        structure = written_structure(self._spec, self._payload.structure)
        with connected(self._database, "create", f"{doing} {self._spec.table}") as connection:
            yield _dialect(connection, self._spec.table, structure, self._payload.marker)


class PendingAlterations(NamedTuple):
    statements: list[str]
    is_own: bool  # Then the next request runs them.


def pending_alterations(spec: SqlDestination, structure: Structure, database: Database) -> PendingAlterations:
    """What the table needs to hold these fields. It only looks."""
    with connected(database, "read", f"looking into {spec.table}") as connection:
        dialect = _dialect(connection, spec.table, written_structure(spec, structure), "")
        statements = alterations(dialect) if dialect.exists() else []
        return PendingAlterations(statements, not statements or dialect.is_own())


def _dialect(connection: sa.Connection, table: str, structure: Structure, marker: str) -> Dialect:
    if (name := connection.dialect.name) not in _DIALECTS:
        text = f"tables can be written in PostgreSQL, MariaDB and SQLite, and not in {name}."
        raise fault(WRITE_FAILED, structure, text)
    return _DIALECTS[name](connection, table, structure, marker)


def _ahead(batches: Iterator[Batch]) -> Iterator[Batch]:
    """The next batch is prepared while the database works on this one."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = thread.submit(next, batches, None)
            yield batch
