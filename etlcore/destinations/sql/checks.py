"""Checks of a table as a destination. No database is asked."""

import os
import re
from collections.abc import Iterator

from etlcore.databases.connections import fault_in_url
from etlcore.databases.mariadb import sizes
from etlcore.databases.writing.marker_table import MARKER_TABLE
from etlcore.definitions.flow import Flow
from etlcore.definitions.kinds import Faults
from etlcore.destinations.checks import keys_of, problems_of
from etlcore.destinations.sql.spec import SqlDestination
from etlcore.errors import Problem
from etlcore.fields import Structure

MAX_NAME_BYTES = 63  # PostgreSQL would cut a longer name off.


_PRODUCTS = {
    "postgresql": "PostgreSQL",
    "postgres": "PostgreSQL",
    "mariadb": "MariaDB",
    "mysql": "MariaDB",
    "sqlite": "SQLite",
}


def check_table(flow: Flow, spec: SqlDestination, structure: Structure) -> Iterator[Problem]:
    yield from problems_of(structure.name, _sql_faults(spec, structure))
    if connection := flow.connections.get(spec.connection):
        url = os.environ.get(connection.url_env, "").strip() if connection.url_env else connection.url
        if not fault_in_url(url):
            yield from _database_problems(structure.name, re.split("[+:]", url)[0], structure)


def _database_problems(name: str, scheme: str, structure: Structure) -> Iterator[Problem]:
    path = ("destinations", name)
    if (product := _PRODUCTS.get(scheme)) is None:
        text = f"Tables can be written in PostgreSQL, MariaDB and SQLite, and not through {scheme}://."
        yield Problem((*path, "connection"), f"{text} Write a file, and have that database read it.")
        return
    if len(structure.fields) > (most := sizes.MOST_COLUMNS[product]):
        text = f"A table of {product} has at most {most:,} columns. Split the destination."
        yield Problem((*path, "fields"), text)
    elif product == "MariaDB" and sizes.full_row_bytes(structure) > sizes.ROW_BYTES:
        text = (
            f"A row of MariaDB holds about {sizes.ROW_BYTES:,} bytes, and a record that fills all these "
            "fields has more. Its request would be red. Split the destination if there can be such records."
        )
        yield Problem((*path, "fields"), text, is_warning=True)
    if product != "SQLite" and len(structure.key) > sizes.MOST_KEY_COLUMNS:
        yield Problem((*path, "key"), f"A key in {product} has at most {sizes.MOST_KEY_COLUMNS} fields.")


def _sql_faults(spec: SqlDestination, structure: Structure) -> Faults:
    parts = spec.table.split(".")
    if len(parts) > 2 or not all(map(_is_sql_name, parts)):
        yield ("table",), f"Give TABLE or SCHEMA.TABLE, each name of 1 to {MAX_NAME_BYTES} bytes."
    elif parts[-1].casefold() == MARKER_TABLE:
        yield ("table",), f"Loadlight notes in {MARKER_TABLE} what it has published. Choose another table."
    for field in structure:
        if not _is_sql_name(field.column):
            text = f'A column\'s name has 1 to {MAX_NAME_BYTES} bytes. Give a shorter one as "column".'
            yield keys_of(spec, field), text


def _is_sql_name(name: str) -> bool:
    return name.isprintable() and 0 < len(name.encode()) <= MAX_NAME_BYTES
