"""Checks of a destination's definition, and of a load into one. Importing this is quick."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from etlcore.databases.connections import fault_in_url
from etlcore.databases.mariadb import sizes
from etlcore.definitions.flow import Flow
from etlcore.definitions.targets import Destination, FileDestination, SqlDestination
from etlcore.destinations.files.paths import FORMAT_OF_SUFFIX, PLACEHOLDERS, format_of, placeholders_in
from etlcore.destinations.layout import MARKER_TABLE, REQUEST_FIELD, written_structure
from etlcore.errors import Problem
from etlcore.fields import RECORDMODE, Field, Structure

MAX_NAME_BYTES = 63  # PostgreSQL would cut a longer name off.

Found = Iterator[tuple[tuple[str | int, ...], str]]  # The keys below the destination's own, and a text.

_ADDED_COLUMNS = {RECORDMODE: "record_mode_column", REQUEST_FIELD: "request_column"}
_PRODUCTS = {
    "postgresql": "PostgreSQL",
    "postgres": "PostgreSQL",
    "mariadb": "MariaDB",
    "mysql": "MariaDB",
    "sqlite": "SQLite",
}
_CSV_SETTINGS = ("delimiter", "decimal", "for_spreadsheets")


def check_destination(flow: Flow, name: str) -> list[Problem]:
    """For a destination whose fields have passed their own checks."""
    spec = flow.destinations[name]
    structure = written_structure(spec, flow.structure(name))
    own = _sql_faults(spec, structure) if spec.type == "sql" else _file_faults(spec)
    problems = [
        Problem(("destinations", name, *path), text) for path, text in (*own, *_twins(spec, structure))
    ]
    if spec.type == "sql" and (connection := flow.connections.get(spec.connection)):
        url = os.environ.get(connection.url_env, "").strip() if connection.url_env else connection.url
        if not fault_in_url(url):
            problems += _database_problems(name, re.split("[+:]", url)[0], structure)
    return problems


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


def check_load_into_file(flow: Flow, name: str) -> Iterator[Problem]:
    load, spec = flow.loads[name], flow.destinations.get(flow.ends_of(name)[1])
    if not isinstance(spec, FileDestination) or "request" in placeholders_in(spec.path):
        return
    if load.mode == "delta" or load.on_error != "fail":
        key, part = ("mode", "delta") if load.mode == "delta" else ("on_error", "repost")
        text = (
            f"A {part} brings only some of the records, so it is red while the last file has not been "
            'fetched and moved away. Put {request} in the destination\'s "path".'
        )
        yield Problem(("loads", name, key), text, is_warning=True)


def _place(spec: Destination, field: Field) -> tuple[str, ...]:
    return ("fields", field.name) if field.name in spec.fields else (_ADDED_COLUMNS[field.name],)


def _twins(spec: Destination, structure: Structure) -> Found:
    seen = set()
    for field in structure:
        if field.column.casefold() in seen:
            yield _place(spec, field), f'There is a column "{field.column}" already. Choose another name.'
        seen.add(field.column.casefold())


def _sql_faults(spec: SqlDestination, structure: Structure) -> Found:
    parts = spec.table.split(".")
    if len(parts) > 2 or not all(map(_is_sql_name, parts)):
        yield ("table",), f"Give TABLE or SCHEMA.TABLE, each name of 1 to {MAX_NAME_BYTES} bytes."
    elif parts[-1].casefold() == MARKER_TABLE:
        yield ("table",), f"Loadlight notes in {MARKER_TABLE} what it has published. Choose another table."
    for field in structure:
        if not _is_sql_name(field.column):
            text = f'A column\'s name has 1 to {MAX_NAME_BYTES} bytes. Give a shorter one as "column".'
            yield _place(spec, field), text
    for setting in _ADDED_COLUMNS.values():
        if spec.key and getattr(spec, setting):
            yield (setting,), 'This applies only to a table that is appended to. Remove it, or the "key".'


def _is_sql_name(name: str) -> bool:
    return name.isprintable() and 0 < len(name.encode()) <= MAX_NAME_BYTES


def _file_faults(spec: FileDestination) -> Found:
    if not spec.path or spec.path.endswith("/") or not spec.path.isprintable():
        yield ("path",), "Give the path of a file, such as out/orders-{request}.csv."
        return
    known = ", ".join(f"{{{name}}}" for name in PLACEHOLDERS)
    for name in placeholders_in(spec.path):
        if name not in PLACEHOLDERS:
            yield ("path",), f"{{{name}}} is no placeholder. Use {known}; for a brace itself, double it."
    suffix = Path(spec.path).suffix.lower()
    if not format_of(spec):
        yield ("path",), 'The name does not say the format. Add "file_format": csv, parquet or xlsx.'
    elif FORMAT_OF_SUFFIX.get(suffix, format_of(spec)) != format_of(spec) or suffix in (
        ".gz",
        ".zip",
        ".xls",
    ):
        yield ("path",), f'A name that ends in "{suffix}" would mislead: the file is {format_of(spec)}.'
    elif format_of(spec) != "csv":
        given = (setting for setting in _CSV_SETTINGS if spec.content().get(setting, False) is not False)
        yield from (((setting,), "This applies only to CSV. Remove it.") for setting in given)
    elif len(spec.separator) != 1 or spec.separator.isalnum() or spec.separator in '"\r\n':
        yield ("delimiter",), 'Give one character that is no letter, digit or quote, such as ";", or "tab".'
