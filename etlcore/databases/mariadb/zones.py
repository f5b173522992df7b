"""An extractor's session on MariaDB, where one time zone both sets NOW() and spells each TIMESTAMP.

The session is in UTC, like a delta's bounds. A query that may read the clock runs in the server's zone.
"""

import re
from collections.abc import Callable, Iterable
from datetime import date
from functools import cache, cached_property
from typing import Any

import sqlalchemy as sa

from etlcore.databases.mariadb.reading import TIMESTAMP, in_utc, ordered_subquery

_QUERY = re.compile(r"(?is)(?:\s|\(|--[^\n]*\n|#[^\n]*\n|/\*.*?\*/)*+(?:SELECT|WITH)\b")
_CLOCK = re.compile(
    r"(?i)\b(?:(?:now|sysdate|curdate|curtime)\s*\(|(?:current_(?:date|time|timestamp)|localtime(?:stamp)?)\b)"
)
_SETS_ZONE = re.compile(r"(?is)\s*SET\s(?!\s*STATEMENT\b).*\btime_zone\s*:?=")
_IS_UTC = (
    "SELECT @@global.time_zone IN ('+00:00', 'UTC') "
    "OR @@global.time_zone = 'SYSTEM' AND @@system_time_zone = 'UTC'"
)
_OF_USERS = "table_schema NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')"


class ZonedSession:
    """`has_bounds` says that the extractor follows a date or timestamp, which it may write into its SQL."""

    def __init__(self, connection: sa.Connection, has_bounds: bool, warn: Callable[[str], None]) -> None:
        self._engine = connection.engine
        self._driver: Any = connection.connection.driver_connection
        self._has_bounds, self._warn = has_bounds, cache(warn)
        self._is_local = self._has_own_zone = False
        self._wrappings: dict[str, str] = {}

    def watch(self) -> None:
        if not self._rows(_IS_UTC)[0][0]:
            sa.event.listen(self._engine, "do_execute", self._execute)
            sa.event.listen(self._engine, "do_execute_no_params", self._execute_plain)

    def _execute_plain(self, cursor: Any, statement: str, context: object) -> bool:
        return self._execute(cursor, statement, None, context)

    def _execute(self, cursor: Any, statement: str, parameters: Any, context: object) -> bool:
        self._has_own_zone |= bool(_SETS_ZONE.match(statement))
        if self._has_own_zone:
            return False
        if (is_local := self._needs_server_zone(statement, parameters)) != self._is_local:
            self._rows("SET time_zone = DEFAULT" if is_local else "SET time_zone = '+00:00'")
            self._is_local = is_local
        query = cursor.mogrify(statement, parameters)
        if is_local:
            if statement not in self._wrappings:
                self._wrappings[statement] = self._timestamps_in_utc(query, type(cursor))
            if outer := self._wrappings[statement]:
                head, _, tail = outer.partition("\0")
                query = head + ordered_subquery(re.sub(r";\s*$", "", query)) + tail
        cursor.execute(query)
        return True

    def _needs_server_zone(self, statement: str, parameters: Any) -> bool:
        if not _QUERY.match(statement):
            return False
        views = _named(self._views, statement)
        if not views and (self._has_bounds or not _CLOCK.search(statement)):
            return False
        values = parameters.values() if isinstance(parameters, dict) else parameters or ()
        has_times = self._has_bounds or any(isinstance(value, date) for value in values)
        zoned = (
            column for table in _named(self._timestamps, statement) for column in self._timestamps[table]
        )
        if not (has_times and _named(zoned, statement)):
            return True
        if clocked := [view for view in views if self._may_read_clock(view, ())]:
            self._warn(
                f"The view {clocked[0]} may read the server's clock, but it has run in UTC, as the query may "
                "compare a TIMESTAMP with a time in UTC. So other clients may see other rows. "
                'Read it with a source of the type "sql". If it reads no clock, grant SHOW VIEW on it.'
            )
        return False

    def _may_read_clock(self, view: str, callers: tuple[str, ...]) -> bool:
        for definition in self._views[view]:
            inner = set(_named(self._views, definition)) - {view, *callers}
            is_hidden = not definition
            if is_hidden or _CLOCK.search(definition):
                return True
            if any(self._may_read_clock(each, (view, *callers)) for each in inner):
                return True
        return False

    def _timestamps_in_utc(self, query: str, cursor_class: type) -> str:
        """A query around this one, which NUL stands for. Empty if it gives no TIMESTAMP."""
        self._rows("SET sql_select_limit = 0")
        try:
            with self._driver.cursor(cursor_class) as cursor:
                cursor.execute(query)
                columns = [(name.replace("`", "``"), code) for name, code, *_ in cursor.description or ()]
        finally:
            self._rows("SET sql_select_limit = DEFAULT")
        if all(code != TIMESTAMP for _, code in columns):
            return ""
        names = ", ".join(f"c{at}" for at in range(len(columns)))
        values = ", ".join(
            f"IF(UNIX_TIMESTAMP(c{at}) > 0, {in_utc(f'c{at}')}, CAST(c{at} AS DATETIME(6))) AS `{name}`"
            if code == TIMESTAMP
            else f"c{at} AS `{name}`"
            for at, (name, code) in enumerate(columns)
        )
        return f"WITH loadlight_source ({names}) AS \0 SELECT {values} FROM loadlight_source"

    @cached_property
    def _views(self) -> dict[str, list[str]]:
        """The definitions of the views of each name."""
        return self._by_table(f"view_definition FROM information_schema.views WHERE {_OF_USERS}")

    @cached_property
    def _timestamps(self) -> dict[str, list[str]]:
        """Each table's or view's columns of that type."""
        return self._by_table(
            f"column_name FROM information_schema.columns WHERE data_type = 'timestamp' AND {_OF_USERS}"
        )

    def _by_table(self, rest: str) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for table, value in self._rows(f"SELECT table_name, {rest}"):
            found.setdefault(table, []).append(value)
        return found

    def _rows(self, statement: str) -> list[Any]:
        with self._driver.cursor() as cursor:
            cursor.execute(statement)
            return list(cursor.fetchall())


def _named(names: Iterable[str], statement: str) -> list[str]:
    text = statement.casefold()
    found = (name for name in names if name.casefold() in text)
    return [name for name in found if re.search(rf"(?<!\w){re.escape(name.casefold())}(?!\w)", text)]
