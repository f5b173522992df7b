"""Runs an SQL routine."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import as_text
from etlcore.errors import LoadlightError
from etlcore.routines.checks.sql import explain_sql_error
from etlcore.routines.faults import Cause, RoutineFault
from etlcore.routines.places import Place
from etlcore.routines.runtime.context import Context
from etlcore.routines.runtime.records import TableRow
from etlcore.routines.runtime.values import from_arrow
from etlcore.routines.shapes import MESSAGE_COLUMNS, as_spelled, package_name
from etlcore.sandbox.protocol.stores import reader_from
from etlcore.stores.query import run_query

_LARGEST_FLOAT = {"int": 1e15, "dec": 1e13}  # With room for cents.


def run(call: Mapping[str, Any], rows: pa.Table, ctx: Context) -> tuple[pa.Table, dict[str, Any]]:
    contents = ctx._worker.ask("snapshots", sql=call["code"])[0]["snapshots"]
    stores = {name: reader_from(content) for name, content in contents.items()}
    tables = {package_name(call["function"]): rows}
    try:
        # DuckDB spills to disk at its limit, so it gets a share that keeps the process below the cap.
        with run_query(call["code"], stores, tables, call["memory_mb"] // 2) as reader:
            result = reader.read_all()
    except LoadlightError as error:
        text, line = explain_sql_error(str(error))
        if text.startswith("Out of Memory"):
            text = 'The query ran out of memory. Read less, or raise the load\'s "routine_memory_mb".'
            raise RoutineFault(Cause.MEMORY, text) from None
        raise RoutineFault(Cause.SQL, text, Place(call["path"], line)) from None
    result = result.rename_columns(as_spelled(result.column_names, call["output"]))
    about_messages = [
        name for name in MESSAGE_COLUMNS if name in result.column_names and name not in call["output"]
    ]
    if len(set(result.column_names)) == result.num_columns:  # Otherwise the worker refuses it.
        if "MSGTY" in about_messages or "MSGTEXT" in about_messages:
            _send_messages(result, about_messages, ctx)
        result = result.drop_columns(about_messages)
    columns = [
        _from_floats(column, name, call["output"].get(name, ""), rows)
        for name, column in zip(result.column_names, result.columns, strict=True)
    ]
    return pa.table(list(map(from_arrow, columns)), names=result.column_names), {}


def _from_floats(column: pa.ChunkedArray, name: str, kind: str, given: pa.Table) -> pa.ChunkedArray:
    """DuckDB divides decimals as floats. Their noise beyond 15 digits would decide how half a cent rounds."""
    if column.type != pa.float64() or kind not in _LARGEST_FLOAT or any(map(column.equals, given.columns)):
        return column
    if (pc.max(pc.abs(column.filter(pc.is_finite(column)))).as_py() or 0) >= _LARGEST_FLOAT[kind]:
        text = (
            f"{name} is a float, as every quotient is in SQL, and needs more than the 15 digits that a float "
            "has. Divide in a rule or in Python, or CAST it to DECIMAL if that is exact enough."
        )
        raise RoutineFault(Cause.SQL, text)
    return pa.chunked_array([[each and float(f"{each:.15g}") for each in column.to_pylist()]], column.type)


def _send_messages(result: pa.Table, columns: list[str], ctx: Context) -> None:
    if "MSGTY" not in columns:
        raise RoutineFault(Cause.SQL, "The result has MSGTEXT but no MSGTY. Add it, with E, W or I.")
    senders = {"E": ctx.monitor.error, "W": ctx.monitor.warning, "I": ctx.monitor.info}
    result = result.filter(pc.not_equal(pc.utf8_trim_whitespace(as_text(result["MSGTY"])), ""))
    parts = [
        as_text(result[name]).to_pylist() if name in columns else [""] * len(result)
        for name in MESSAGE_COLUMNS
    ]
    for row, (message_type, message_id, number, text) in enumerate(zip(*parts, strict=True)):
        send = senders.get(message_type.strip().upper())
        if send is None:
            raise RoutineFault(
                Cause.SQL, f'MSGTY is "{message_type[:20]}". Use E, W, I, or NULL for no message.'
            )
        send(
            text or "The SQL routine gave no MSGTEXT.",
            message_id or "ZZZ",
            number or 1,
            TableRow(result, row),
        )
