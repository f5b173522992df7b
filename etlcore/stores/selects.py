"""SQL that reads a store's files under its present fields."""

import glob
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from typing import Protocol
from uuid import uuid4

from etlcore.fields import RECORDMODE, Field, FieldType, Structure
from etlcore.storage.duckdb_connection import Database, literal, quote, quote_all, sql_type
from etlcore.storage.files import Storage
from etlcore.stores.layout import PART, REQUEST, ROW, column_name, spelling
from etlcore.stores.masks import read_masks
from etlcore.stores.state import Part

ORDINAL = "__ordinal"  # A row's place among all rows of the listed files, from 1.
_FILE_NUMBER = "file.file_index::BIGINT + 1"


class _Located(Protocol):
    @property
    def path(self) -> str: ...


def select_parts(database: Database, storage: Storage, parts: Sequence[Part], structure: Structure) -> str:
    """The visible rows: fields, RECORDMODE, REQUEST, PART, ROW and ORDINAL."""
    if not parts:
        numbers = ", ".join(f"0::BIGINT AS {name}" for name in (REQUEST, PART, ROW, ORDINAL))
        return f"SELECT {select_fields({}, structure)}, '' AS {RECORDMODE}, {numbers} WHERE false"
    masks = read_masks(storage, parts)
    starts = list(accumulate((part.rows for part in parts), initial=1))
    alike: dict[tuple, list[int]] = defaultdict(list)
    for index, part in enumerate(parts):
        own_filter = part.path if part.is_shared and part.hidden else ""
        alike[tuple(part.fields.items()), part.mode, bool(part.mask), part.is_shared, own_filter].append(
            index
        )

    def select(indexes: list[int]) -> str:
        files = [parts[index] for index in indexes]
        first = files[0]
        request = REQUEST if first.is_shared else for_each_file(next(iter(f.requests), 0) for f in files)
        return f"""
            SELECT {select_fields(first.fields, structure)},
                {RECORDMODE if first.mode is None else literal(first.mode)} AS {RECORDMODE},
                {request} AS {REQUEST}, {for_each_file(indexes)} AS {PART}, file.file_row_number AS {ROW},
                {for_each_file(starts[index] for index in indexes)} + file.file_row_number AS {ORDINAL}
            FROM {read_files(storage, files)} WHERE {_is_visible(database, files, masks)}"""

    return " UNION ALL ".join(map(select, alike.values()))


def _is_visible(database: Database, parts: Sequence[Part], masks: Mapping[str, bytes]) -> str:
    if parts[0].mask:
        variable = f"masks_{uuid4().hex}"
        database.execute(
            f"SET VARIABLE {variable} = ?::BLOB[]::BIT[]", [[masks[part.path] for part in parts]]
        )
        return f"get_bit(getvariable('{variable}')[{_FILE_NUMBER}], file.file_row_number::INTEGER) = 0"
    if parts[0].hidden:
        return f"file.{REQUEST} IN {list(parts[0].requests)}"
    return "true"


def select_totals(parts_sql: str, structure: Structure) -> str:
    """A cube's rows. One whose key figures are all zero is left out, or deltas would leave it behind."""
    figures = {name: f"coalesce(sum(parts.{quote(name)}), 0)" for name in structure.key_figures}
    columns = ", ".join(
        f"CAST({figures[field.name]} AS {sql_type(field.type)}) AS {quote(field.name)}"
        if field.is_key_figure
        else quote(field.name)
        for field in structure
    )
    return f"""
        SELECT {columns} FROM ({parts_sql}) AS parts GROUP BY {quote_all(structure.key)}
        HAVING {" OR ".join(f"{total} <> 0" for total in figures.values())}"""


def read_files(storage: Storage, files: Iterable[_Located]) -> str:
    paths = ", ".join(literal(glob.escape(storage.location(file.path))) for file in files)
    return f"read_parquet([{paths}], hive_partitioning = false) AS file"


def for_each_file(numbers: Iterable[int]) -> str:
    """The number that belongs to the file that a row is read from."""
    return f"({list(numbers)}::BIGINT[])[{_FILE_NUMBER}]"


def select_fields(layout: Mapping[str, str], structure: Structure) -> str:
    return ", ".join(f"{_field_value(layout, field)} AS {quote(field.name)}" for field in structure)


def _field_value(layout: Mapping[str, str], field: Field) -> str:
    name = spelling(layout, field)
    if name is None:
        value = "NULL" if field.type.empty is None else literal(field.type.empty)
    else:
        value = f"file.{quote(column_name(name))}"
        if field.type.kind == "numc" and FieldType.parse(layout[name]) != field.type:
            value = f"lpad({value}, {field.type.length}, '0')"
        elif layout[name] == "int" and field.type.is_text:
            value = f"coalesce({value}::VARCHAR, '')"
    return f"CAST({value} AS {sql_type(field.type)})"


def same_values(fields: Iterable[Field], left: str, right: str) -> str:
    """Null equals null. Texts are never null, and plain equality lets DuckDB skip more of a file."""
    return " AND ".join(
        f"{left}.{quote(f.name)} {'=' if f.type.is_text else 'IS NOT DISTINCT FROM'} {right}.{quote(f.name)}"
        for f in fields
    )
