"""Runs an extractor: its code once, and its generator only as far as the worker asks."""

from collections.abc import Generator, Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow as pa

from etlcore.databases.connections import Database
from etlcore.databases.errors import explained
from etlcore.errors import LoadlightError
from etlcore.routines.runtime.context import Context
from etlcore.routines.runtime.values import from_values
from etlcore.sandbox.child.runs import Call, Outcome
from etlcore.sandbox.child.worker import Worker
from etlcore.sandbox.child.yielded import Output

if TYPE_CHECKING:
    from sqlalchemy import Connection


class SelectionLine(dict[str, str]):
    """Reads as line.low or as line["low"]."""

    def __getattr__(self, name: str) -> str:
        if name not in self:
            raise AttributeError(f'A selection has sign, option, low and high, but no "{name}"')
        return self[name]


class ExtractorContext(Context):
    def __init__(self, worker: Worker, opening: Mapping[str, Any]) -> None:
        super().__init__(worker, opening)
        self._setup = setup = opening["extractor"]
        self.source: str = setup["source"]
        self.update_mode: str = setup["update_mode"]
        self.selections = {
            name: [SelectionLine(line) for line in lines] for name, lines in setup["selections"].items()
        }
        self.fields: list[str] = [name for name, *_ in setup["fields"]]
        self.package_size: int = setup["package_size"]
        self.delta_from: Any = None
        self.delta_to: Any = None
        self._tables: Generator[pa.Table] | None = None
        # pandas would turn each amount that it reads from a database into a float.
        for reader in ("read_sql", "read_sql_query", "read_sql_table"):
            setattr(pd, reader, partial(getattr(pd, reader), coerce_float=False))

    @cached_property
    def connection(self) -> "Connection":
        if not self._setup["database"]:
            raise LoadlightError('The source has no "connection". Choose one to use ctx.connection.')
        from etlcore.databases.engines import open_engine  # Most extractors do not wait for SQLAlchemy.

        database = Database(*self._setup["database"])
        with explained(database):
            connection = open_engine(database, in_utc=True).connect()
            if connection.dialect.driver == "pymysql":
                from etlcore.databases.mariadb.zones import ZonedSession

                ZonedSession(connection, self._setup["follows_time"], self.monitor.warning).watch()
        # Otherwise the drivers fetch a whole result before they hand over its first row.
        return connection.execution_options(stream_results=True)

    @cached_property
    def _defined(self) -> dict[str, Any]:
        return self._scope.defined_by(("sources", self.source, "extractor"), self._setup["code"])

    def _deliver(self) -> Generator[pa.Table]:
        if not callable(extract := self._defined.get("extract")):
            raise LoadlightError('The code must define the function "extract".')
        output = Output(self._setup["fields"], self._setup["package_size"], self._setup["record_mode"])
        items = extract(self)
        try:
            yield from output.tables(items)
        finally:
            if isinstance(items, Generator):
                items.close()


def run_present(call: Call, rows: pa.Table, ctx: ExtractorContext) -> Outcome:
    """No row means that the code has no such function."""
    values = [ctx._defined["present"](ctx)] if callable(ctx._defined.get("present")) else []
    return pa.table({"value": from_values(values, call["kind"])}), {}


def run_next(call: Call, bounds: pa.Table, ctx: ExtractorContext) -> Outcome:
    ctx.datapakid = call["datapakid"]
    if ctx._tables is None:
        ctx.delta_from, ctx.delta_to = bounds["bound"].to_pylist()
        ctx._tables = ctx._deliver()
    table = next(ctx._tables, None)
    return (pa.table({}), {"is_over": True}) if table is None else (table, {})


def run_stop(call: Call, rows: pa.Table, ctx: ExtractorContext) -> Outcome:
    """Lets the extractor's `finally` and `with` blocks end."""
    if ctx._tables is not None:
        ctx._tables.close()
    if "connection" in vars(ctx):
        ctx.connection.close()
    return pa.table({}), {}
