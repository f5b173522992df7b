"""A table's rows as canonical text, whichever types its database has given them back in.

A value that its field cannot hold exactly is neither rounded nor refused. It comes as it is, and so differs.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Context, Decimal, Inexact
from functools import partial
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from etlcore.casting import as_text
from etlcore.databases.writing.base import Dialect
from etlcore.databases.writing.faults import TABLE_DIFFERS, fault
from etlcore.destinations.writer import ReadBack
from etlcore.fields import Field, FieldType

_CELLS_AT_A_TIME = 100_000
_EXACT = Context(prec=100, traps=[Inexact])
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]{1,2})?")
# Python reads more forms than a database does, and cuts off further decimals.
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6}0*)?)?(Z|[+-]\d\d(:\d\d){0,2})?)?")
_CLOCK = re.compile(r"\d\d:\d\d:\d\d")


def read_back(dialect: Dialect, names: Sequence[str], take: Callable[[pa.Table], None]) -> ReadBack:
    if not dialect.exists():
        return ReadBack(exists=False)
    fields, known = [dialect.structure[name] for name in names], dialect.columns()
    columns = [_column_of(dialect, field, known) for field in fields]
    uuids = {name for name, each in zip(names, columns, strict=True) if isinstance(each["type"], sa.Uuid)}
    found = ReadBack(exists=True, is_own=dialect.is_own(), uuid_fields=uuids)
    table = sa.table(dialect.name, *(sa.column(each["name"]) for each in columns), schema=dialect.schema)
    is_postgres = dialect.connection.dialect.name == "postgresql"
    # Its driver refuses what Python cannot hold, such as infinity, the year 10000 and 24:00.
    selected = (
        sa.cast(column, sa.Text) if is_postgres and _is_temporal(each) else column
        for column, each in zip(table.c, columns, strict=True)
    )
    options = {"yield_per": max(100, _CELLS_AT_A_TIME // len(names))}
    with dialect.connection.execute(sa.select(*selected), execution_options=options) as result:
        for rows in result.partitions():
            texts = map(partial(_texts, is_postgres), fields, columns, zip(*rows, strict=True))
            take(pa.table(dict(zip(names, texts, strict=True))))
    return found


def _column_of(dialect: Dialect, field: Field, columns: Sequence[dict[str, Any]]) -> dict[str, Any]:
    alike = [each for each in columns if each["name"].casefold() == field.column.casefold()]
    if not alike:
        text = (
            f'the table {dialect.title} has no column "{field.column}" for the field {field.name}. '
            "Add the column or run the load, and verify again."
        )
        raise fault(TABLE_DIFFERS, dialect.structure, text)
    return next((each for each in alike if each["name"] == field.column), alike[0])


def _is_temporal(column: dict[str, Any]) -> bool:
    return isinstance(column["type"], sa.Date | sa.DateTime | sa.Time)


def _texts(is_postgres: bool, field: Field, column: dict[str, Any], values: Sequence[Any]) -> pa.Array:
    kind = field.type.kind
    if kind == "float":
        floats = [float(each) if isinstance(each, int | float) else None for each in values]
        written = as_text(pa.array(floats, pa.float64())).to_pylist()
        return pa.array(
            [text or _as_is(each) for text, each in zip(written, values, strict=True)], pa.string()
        )
    if kind == "bool" and not is_postgres:
        # It was written as 1 or 0, and the database takes the text "true" for false.
        values = [f"'{each}'" if each in ("true", "false") else each for each in values]
    if is_postgres and isinstance(column["type"], sa.Time):
        values = [each.replace(":", "") if _CLOCK.fullmatch(each or "") else each for each in values]
    if field.type.is_text:
        is_padded = isinstance(column["type"], sa.CHAR)
        return pa.array([_text(each, is_padded) for each in values], pa.string())
    canonical = partial(_number, field.type) if field.type.is_number else _OTHERS[kind]
    return pa.array([canonical(each) or _as_is(each) for each in values], pa.string())


def _as_is(value: Any) -> str:
    """Bytes that are no UTF-8 are spelled out."""
    return "" if value is None else str(value).encode(errors="backslashreplace").decode()


def _text(value: Any, is_padded: bool) -> str:
    if isinstance(value, timedelta) and timedelta() <= value < timedelta(days=1):  # MariaDB's TIME.
        value = (datetime.min + value).time()
    if isinstance(value, time):
        value = value if value.microsecond else f"{value:%H%M%S}"
    return _as_is(value).rstrip(" ") if is_padded else _as_is(value)


def _number(kind: FieldType, value: Any) -> str | None:
    """SQLite gives a text, an integer or a float, by the column's affinity."""
    if not _NUMBER.fullmatch(text := str(value)):
        return None
    with suppress(Inexact):
        exact = _EXACT.quantize(Decimal(text), Decimal(1).scaleb(-kind.scale))
        return f"{exact if exact else exact.copy_abs():f}" if exact.is_finite() else None
    return None


def _moment(value: Any) -> datetime | None:
    """In UTC, in which a column without a zone was written."""
    if isinstance(value, str) and not _MOMENT.fullmatch(value):
        return None
    with suppress(ValueError, OverflowError):
        value = datetime.fromisoformat(value) if isinstance(value, str) else value
        if isinstance(value, datetime):
            return value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
        return datetime.combine(value, time()) if isinstance(value, date) else None
    return None


def _date(value: Any) -> str | None:
    moment = _moment(value)
    return moment.date().isoformat() if moment and moment.time() == time() else None


def _timestamp(value: Any) -> str | None:
    return f"{moment.isoformat()}Z" if (moment := _moment(value)) else None


def _bool(value: Any) -> str | None:
    return "true" if value in (1, "1", b"\1") else "false" if value in (0, "0", b"\0") else None


_OTHERS: dict[str, Callable[[Any], str | None]] = {"date": _date, "timestamp": _timestamp, "bool": _bool}
