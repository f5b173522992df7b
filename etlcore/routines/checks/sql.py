"""Checks an SQL routine by binding it to empty tables. No row is computed."""

import re
from collections.abc import Iterator
from pathlib import Path

import duckdb
import pyarrow as pa

from etlcore.columns import arrow_schema
from etlcore.definitions.flow import Flow, Reference
from etlcore.errors import Problem, suggestion
from etlcore.fields import RECORD, RECORDMODE, RULE_GROUP, Structure
from etlcore.routines.places import CodePath
from etlcore.routines.shapes import MESSAGE_COLUMNS, as_spelled, package_name, shape_fault
from etlcore.storage.files import Storage
from etlcore.stores.query import CHANGES_SUFFIX, UNKNOWN_TABLE, reads_store
from etlcore.stores.reader import StoreReader
from etlcore.stores.sql_syntax import MAX_PARSED_CHARACTERS, parsed
from etlcore.stores.state import StoreState

MAX_SQL_CHARACTERS = MAX_PARSED_CHARACTERS

_ERROR_LINE = re.compile(r"^LINE (\d+):", re.MULTILINE)
_CONFIGURATION: dict[str, str | bool | int | float | list[str]] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "threads": 1,
    "memory_limit": "256MB",
    "lock_configuration": True,
}


def check_sql(path: CodePath, sql: str, flow: Flow) -> list[Problem]:
    """`path` begins ("transformations", name, kind). Source and target must have passed their checks."""
    path, kind = tuple(path), str(path[2])
    if len(sql) > MAX_SQL_CHARACTERS:
        return [
            Problem(path, f"The SQL has more than {MAX_SQL_CHARACTERS:,} characters. Keep data in a store.")
        ]
    transformation = flow.transformations[str(path[1])]
    source, target = flow.structure(transformation.source), flow.structure(transformation.target)
    given = target if kind == "end_routine" else source
    output = source if kind == "start_routine" else target
    extra = {RECORD: pa.int64(), RECORDMODE: pa.string()}
    if kind == "end_routine" and transformation.rule_groups:
        extra[RULE_GROUP] = pa.string()
    with duckdb.connect(config=_CONFIGURATION) as connection:
        try:
            statements = connection.extract_statements(sql)
            if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
                return [Problem(path, "An SQL routine is exactly one SELECT.", 1)]
            for name, table in [*_store_tables(sql, flow), (package_name(kind), _empty(given, extra))]:
                connection.register(name, table)
            names = [row[0] for row in connection.execute(f"DESCRIBE {sql}").fetchall()]
        except duckdb.Error as error:
            text, line = explain_sql_error(str(error))
            if unknown := UNKNOWN_TABLE.match(text):
                nearest = suggestion(unknown[1], [package_name(kind), *flow.stores])
                text = f'There is no table "{unknown[1]}".{nearest}'
            return [Problem(path, text, line or 1)]
    names = [
        name for name in as_spelled(names, output.names) if name not in MESSAGE_COLUMNS or output.find(name)
    ]
    fault = shape_fault(names, output)
    return [Problem(path, fault, 1)] if fault else []


def explain_sql_error(error: str) -> tuple[str, int | None]:
    """DuckDB's words on one line, and the line of the SQL to which they point."""
    line = _ERROR_LINE.search(error)
    text = " ".join((error[: line.start()] if line else error).split())
    if text.startswith("Permission Error"):
        text = "An SQL routine reads its package and stores, and no files."
    return text, int(line[1]) if line else None


def sql_needs(sql: str, flow: Flow) -> set[Reference]:
    return {Reference("stores", name) for name in flow.stores if reads_store(sql, name)}


def sql_assigned_fields(sql: str, structure: Structure) -> list[str]:
    """A proposal for `end_routine_fields`: the fields whose names it gives to columns."""
    return [name for name in structure.names if name.casefold() in parsed(sql).aliases]


def _store_tables(sql: str, flow: Flow) -> Iterator[tuple[str, pa.Table]]:
    """With the columns that a query will find beside the fields."""
    for _, name in sql_needs(sql, flow):
        store = StoreReader(Storage(Path()), flow.stores[name], flow.structure(name), StoreState())
        for table, is_change_log in ((name, False), (name + CHANGES_SUFFIX, True)):
            columns = store.extra_columns(is_change_log).values()
            extra = {column: pa.string() if column == RECORDMODE else pa.int64() for column in columns}
            yield table, _empty(store.structure, extra)


def _empty(structure: Structure, extra: dict[str, pa.DataType]) -> pa.Table:
    fields = arrow_schema(field for field in structure if field.name not in extra)
    return pa.schema([*fields, *extra.items()]).empty_table()
