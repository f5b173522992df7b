"""Queries whose SQL is made once. Django takes many times as long to make it as a database to answer."""

from collections.abc import Callable, Sequence
from copy import copy
from datetime import UTC, datetime, timedelta
from functools import wraps
from types import SimpleNamespace
from typing import Any, Generic, TypeVar, TypeVarTuple

from django.db import connections
from django.db.models import QuerySet

Row = TypeVar("Row")
Arguments = TypeVarTuple("Arguments")


def prepared(build: Callable[[*Arguments], QuerySet[Any, Row]]) -> Callable[[*Arguments], list[Row]]:
    """Makes a function that builds a query give that query's rows, read anew at each call.

    It is called only once, with placeholders. So it must depend on nothing but its arguments, and only
    hand those to filters that compare them with columns. They are ids, texts, times or None.
    """
    queries: dict[tuple[type, ...], PreparedQuery[Row]] = {}

    @wraps(build)
    def rows(*arguments: *Arguments) -> list[Row]:
        types = tuple(map(type, arguments))
        if types not in queries:
            placeholders: Any = [_placeholder(kind, number) for number, kind in enumerate(types)]
            queries[types] = PreparedQuery(build(*placeholders), placeholders)
        return queries[types].rows(*arguments)

    return rows


class PreparedQuery(Generic[Row]):
    """Any thread may run it, each on its own connection."""

    def __init__(self, queryset: QuerySet[Any, Row], placeholders: Sequence[object] = ()) -> None:
        self._queryset: Any = queryset.all()
        self._database = queryset.db
        self._compiler = compiler = self._queryset.query.get_compiler(self._database)
        self._sql, self._parameters = compiler.as_sql()
        self._converters = compiler.get_converters([column for column, *_ in compiler.select])
        self._argument_at: dict[int, int] = {}
        for number, placeholder in enumerate(placeholders):
            if placeholder is not None:
                self._argument_at |= dict.fromkeys(self._places_of(placeholder), number)

    def rows(self, *arguments: object) -> list[Row]:
        parameters = list(self._parameters)
        for place, number in self._argument_at.items():
            parameters[place] = self._adapted(arguments[number])
        # Django runs the query and makes its rows as usual, from a compiler that has its answers ready.
        compiler, query = copy(self._compiler), copy(self._queryset.query)
        compiler.connection = connections[self._database]
        compiler.as_sql = lambda: (self._sql, parameters)
        compiler.get_converters = lambda _: self._converters
        compiler.has_composite_fields = lambda _: False
        query.get_compiler = lambda using: compiler
        source = SimpleNamespace(db=self._database, query=query, _known_related_objects={})
        return list(self._queryset._iterable_class(source))

    def _places_of(self, placeholder: object) -> list[int]:
        adapted = self._adapted(placeholder)
        if places := [place for place, value in enumerate(self._parameters) if value == adapted]:
            return places
        raise TypeError(f"An argument does not reach the database as it is, in: {self._sql}")

    def _adapted(self, value: Any) -> object:
        if isinstance(value, datetime):
            return connections[self._database].ops.adapt_datetimefield_value(value)
        return str(value) if isinstance(value, str) else value


def _placeholder(kind: type, number: int) -> object:
    """A value that no query holds by itself."""
    if kind is int:
        return 31_013 + number  # Django would find nothing for one that is too large for its column.
    if issubclass(kind, str):
        return f"Placeholder {number}"
    if kind is datetime:
        return datetime(1871, 2, 3, 4, 5, 6, 7, UTC) + timedelta(days=number)
    if kind is type(None):
        return None
    raise TypeError(f"A prepared query takes no {kind.__name__}.")
