"""Opening a database."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Literal

import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError

from etlcore.databases import errors
from etlcore.databases.connections import Database, fault_in_url
from etlcore.definitions.database_urls import sqlite_path, with_secrets

Access = Literal["read", "write", "create"]  # Only "create" makes a SQLite file that is not there.

CONNECT_SECONDS = 10
SQLITE_WAIT_SECONDS = 30

_DRIVERS = {
    "postgresql": "postgresql+psycopg",
    "postgres": "postgresql+psycopg",
    "postgresql+psycopg2": "postgresql+psycopg",
    "mysql": "mysql+pymysql",
    "mariadb": "mysql+pymysql",
    "mariadb+pymysql": "mysql+pymysql",
}
# The URL's own options come first.
_OPTIONS: dict[str, dict[str, Any]] = {
    "postgresql+psycopg": {
        "connect_timeout": CONNECT_SECONDS,
        "application_name": "loadlight",
        "client_encoding": "utf8",
        "keepalives_idle": 30,
        "keepalives_interval": 10,
        "keepalives_count": 6,
        "prepare_threshold": None,  # A prepared statement would outlive its transaction.
    },
    "mysql+pymysql": {"connect_timeout": CONNECT_SECONDS, "charset": "utf8mb4"},
}
# A pool such as PgBouncer lends the session to other clients between two transactions.
_POSTGRES_TRANSACTION = "SET LOCAL DateStyle = ISO; SET LOCAL extra_float_digits = 3"
_MARIADB_SESSION = (
    # The server gives up on a reader that pauses for longer than net_write_timeout.
    "SET net_write_timeout = 3600"
    # MariaDB's cache of subqueries would give the key "A" the answer for "a".
    " /*M! , optimizer_switch = 'subquery_cache=off' */"
)


@contextmanager
def connected(
    database: Database, access: Access = "read", doing: str = "", in_utc: bool = False
) -> Iterator[sa.Connection]:
    """A connection of its own, on which every database error becomes a MessageError. Commit by hand."""
    with (
        errors.explained(database, doing),
        open_engine(database, access, in_utc or access == "create").connect() as connection,
    ):
        yield connection


def open_engine(database: Database, access: Access = "read", in_utc: bool = False) -> sa.Engine:
    """It pools nothing, so it needs no disposal.

    MariaDB sends and takes a TIMESTAMP without its zone, so `in_utc` is for those who cannot convert it.
    Otherwise the session keeps the server's zone, and NOW() in a view means what it does for other clients.
    """
    if fault := fault_in_url(database.url):
        raise errors.failure(errors.BAD_URL, database, fault)
    if path := sqlite_path(database.url):
        return _sqlite_engine(database, path, access)
    engine = _server_engine(database)
    if engine.name == "postgresql":
        read_only = "; SET TRANSACTION READ ONLY" if access == "read" else ""
        sa.event.listen(engine, "begin", partial(_start_transaction, _POSTGRES_TRANSACTION + read_only))
    elif engine.name == "mysql":
        statements = [_MARIADB_SESSION, *(["SET time_zone = '+00:00'"] if in_utc else [])]
        statements += ["SET SESSION TRANSACTION READ ONLY"] if access == "read" else []
        sa.event.listen(engine, "connect", partial(_start_session, statements))
    return engine


def server_version(database: Database) -> str:
    """Connects, and says to what."""
    with connected(database) as connection:
        if connection.dialect.name == "sqlite":
            connection.exec_driver_sql("SELECT count(*) FROM sqlite_master")  # Opening reads nothing yet.
        dialect = connection.dialect
        product = {"postgresql": "PostgreSQL", "mysql": "MySQL", "sqlite": "SQLite"}.get(dialect.name)
        product = "MariaDB" if getattr(dialect, "is_mariadb", False) else product or dialect.name
        return f"{product} {'.'.join(map(str, (dialect.server_version_info or ())[:3]))}".strip()


def _server_engine(database: Database) -> sa.Engine:
    scheme = database.url.partition(":")[0]
    try:
        url = sa.make_url(with_secrets(database.url, {})).set(drivername=_DRIVERS.get(scheme, scheme))
        options = {k: v for k, v in _OPTIONS.get(url.drivername, {}).items() if k not in url.query}
        return sa.create_engine(url, poolclass=sa.NullPool, connect_args=options, hide_parameters=True)
    except ImportError as error:
        package = '"loadlight[mysql]"' if error.name == "pymysql" else error.name
        text = f"The driver for {scheme}:// is not installed. Run: pip install {package}"
        raise errors.failure(errors.NO_DRIVER, database, text) from None
    except (ArgumentError, ValueError):
        text = f"No driver knows {scheme}:// with these options. Check the URL, or install its dialect."
        raise errors.failure(errors.NO_DRIVER, database, text) from None


def _start_transaction(statement: str, connection: sa.Connection) -> None:
    # On the driver's own cursor, as a connection that streams would declare a cursor for the statement.
    cursor = connection.connection.cursor()
    cursor.execute(statement)
    cursor.close()


def _start_session(statements: list[str], driver_connection: Any, record: object) -> None:
    cursor = driver_connection.cursor()
    for statement in statements:
        cursor.execute(statement)
    cursor.close()
    driver_connection.commit()


def _sqlite_engine(database: Database, path: Path, access: Access) -> sa.Engine:
    if access != "create" and not path.is_file():
        raise errors.failure(errors.UNREACHABLE, database, f"There is no file {path}. Check the path.")

    def connect() -> sqlite3.Connection:
        # Even a reader may have to roll back the journal of a writer that crashed, so not "ro".
        address = f"{path.as_uri()}?mode={'rwc' if access == 'create' else 'rw'}"
        connection = sqlite3.connect(
            address, SQLITE_WAIT_SECONDS, isolation_level=None, check_same_thread=False, uri=True
        )
        connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        connection.execute(f"PRAGMA query_only = {access == 'read'}")
        connection.text_factory = partial(str, encoding="utf-8", errors="surrogateescape")
        return connection

    engine = sa.create_engine("sqlite://", creator=connect, poolclass=sa.NullPool, hide_parameters=True)
    # The driver by itself would leave reads and CREATE outside of transactions.
    begin = "BEGIN" if access == "read" else "BEGIN IMMEDIATE"
    sa.event.listen(engine, "begin", lambda connection: connection.exec_driver_sql(begin))
    return engine
