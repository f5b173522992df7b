"""Writing many rows while every running request waits for the lock. The ORM's bulk calls are too slow."""

from collections.abc import Iterable, Sequence

from django.db import connection
from django.db.models import Model

Rows = Iterable[Sequence[object]]


def insert(model: type[Model], columns: Sequence[str], rows: Rows) -> None:
    names, places = ", ".join(map(connection.ops.quote_name, columns)), ", ".join("%s" for _ in columns)
    _execute(f"INSERT INTO {model._meta.db_table} ({names}) VALUES ({places})", rows)


def update(model: type[Model], columns: Sequence[str], rows: Rows) -> None:
    """Each row ends with its id."""
    assignments = ", ".join(f"{connection.ops.quote_name(column)} = %s" for column in columns)
    _execute(f"UPDATE {model._meta.db_table} SET {assignments} WHERE id = %s", rows)


def _execute(sql: str, rows: Rows) -> None:
    with connection.cursor() as cursor:
        cursor.executemany(sql, list(rows))  # type: ignore[arg-type]
