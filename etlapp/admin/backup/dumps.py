"""The database as files in a folder, taken at one moment, and back."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.recorder import MigrationRecorder

from etlcore.errors import LoadlightError
from etlcore.storage.duckdb_connection import quote, quote_all

_SQLITE_FILE = "database.sqlite3"
_BLOCK = 1 << 20


def dump(folder: Path) -> None:
    folder.mkdir()
    (_dump_postgresql if connection.vendor == "postgresql" else _dump_sqlite)(folder)


def require_restorable(folder: Path) -> None:
    description = json.loads((folder / "database.json").read_text(encoding="utf-8"))
    if description["vendor"] != connection.vendor:
        remedy = "Set DATABASE_URL to an empty one" if connection.vendor == "sqlite" else "Unset DATABASE_URL"
        raise LoadlightError(
            f"The backup is of a {description['vendor']} database. {remedy}, and restore again."
        )
    if not set(map(tuple, description["migrations"])) <= set(
        MigrationExecutor(connection).loader.graph.nodes
    ):
        raise LoadlightError("The backup was made by a newer Loadlight. Install that version to restore it.")


def restore(folder: Path) -> None:
    """Into a database without tables."""
    (_restore_postgresql if connection.vendor == "postgresql" else _restore_sqlite)(folder)


def _describe(folder: Path, **more: object) -> None:
    migrations = sorted(MigrationRecorder(connection).applied_migrations())
    description = {"vendor": connection.vendor, "migrations": migrations, **more}
    (folder / "database.json").write_text(json.dumps(description), encoding="utf-8")


def _dump_sqlite(folder: Path) -> None:
    _describe(folder)
    with closing(sqlite3.connect(folder / _SQLITE_FILE)) as copy:
        connection.connection.backup(copy)


def _restore_sqlite(folder: Path) -> None:
    connection.ensure_connection()
    with closing(sqlite3.connect(folder / _SQLITE_FILE)) as copy:
        copy.backup(connection.connection)


def _dump_postgresql(folder: Path) -> None:
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
        tables = {}
        for table in connection.introspection.django_table_names(only_existing=True):
            tables[table] = [
                column.name for column in connection.introspection.get_table_description(cursor, table)
            ]
            statement = f"COPY {_listed(table, tables[table])} TO STDOUT"
            with cursor.copy(statement) as rows, (folder / f"{table}.tsv").open("wb") as file:
                file.writelines(rows)
        _describe(folder, tables=tables)


def _restore_postgresql(folder: Path) -> None:
    """The tables are made by the migrations that the backup had, so it may be of an earlier version."""
    description = json.loads((folder / "database.json").read_text(encoding="utf-8"))
    with transaction.atomic(), connection.cursor() as cursor:
        executor = MigrationExecutor(connection)
        had = set(map(tuple, description["migrations"]))
        leaves = [
            key
            for key in had
            if had.isdisjoint(child.key for child in executor.loader.graph.node_map[key].children)
        ]
        state = executor.migrate(leaves)
        cursor.execute("SET CONSTRAINTS ALL DEFERRED")
        for table, columns in description["tables"].items():
            statement = f"COPY {_listed(table, columns)} FROM STDIN"
            with cursor.copy(statement) as rows, (folder / f"{table}.tsv").open("rb") as file:
                shutil.copyfileobj(file, rows, _BLOCK)
        for statement in connection.ops.sequence_reset_sql(
            no_style(), state.apps.get_models(include_auto_created=True)
        ):
            cursor.execute(statement)


def _listed(table: str, columns: list[str]) -> str:
    return f"{quote(table)} ({quote_all(columns)})"
