"""Calls a routine of each kind."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from etlcore.fields import RECORD, RECORDMODE
from etlcore.routines.faults import Cause, RoutineFault
from etlcore.routines.runtime.context import Context
from etlcore.routines.runtime.records import TableRow, records_of
from etlcore.routines.runtime.signals import SkipRecord, SkipValue
from etlcore.routines.runtime.values import from_series, from_values, to_frame

Call = Mapping[str, Any]
Outcome = tuple[pa.Table, dict[str, Any]]


def run_on_package(call: Call, rows: pa.Table, ctx: Context) -> Outcome:
    given = dict(zip(rows.column_names, rows.columns, strict=True))
    package = to_frame(given)
    routine = ctx._scope.function(call["path"], call["code"], call["function"])
    ctx._keeps_order = False
    with ctx._asking.for_package(rows, package.index):
        returned = routine(package, ctx)
        if returned is None and call["function"] != "expert_routine":
            returned = package
        ctx._asking.returned(returned)
    returned = _as_package(returned, call["output"])
    names, columns, unchanged = [], [], []
    for label, series in returned.items():
        name = str(label)
        if isinstance(series.dtype, pd.ArrowDtype) and series.array.__arrow_array__() is given.get(name):
            unchanged.append(name)
        else:
            names.append(name)
            columns.append(from_series(series, call["output"].get(name, "")))
    facts = {"unchanged": unchanged, "rows": len(returned), "keep_order": ctx._keeps_order}
    return pa.table(columns, names=names), facts


def _as_package(returned: Any, fields: Mapping[str, str]) -> pd.DataFrame:
    if not isinstance(returned, pd.DataFrame):
        what = "nothing" if returned is None else f"a value of type {type(returned).__name__}"
        raise RoutineFault(Cause.SHAPE, f"It returned {what}. Return the package as a DataFrame.")
    if returned.shape == (0, 0):  # What pd.DataFrame makes of an empty list of rows.
        return pd.DataFrame(columns=list(dict.fromkeys([*fields, RECORD, RECORDMODE])))
    # groupby and set_index move fields into the index.
    indexed = [name for name in returned.index.names if name in (*fields, RECORD, RECORDMODE)]
    indexed = [name for name in indexed if name not in returned.columns]
    return returned.reset_index(indexed) if indexed else returned


def run_on_records(call: Call, rows: pa.Table, ctx: Context) -> Outcome:
    rule = ctx._scope.function(call["path"], call["code"], "rule")
    values: list[Any] = []
    skipped = np.zeros(call["rows"], dtype=bool)
    ctx.monitor._current = lambda: TableRow(rows, len(values)) if len(values) < len(skipped) else {}
    with ctx._asking.for_each_row(rows, values.__len__):
        for record in records_of(rows, call["rows"], call["used"], call["fields"]):
            try:
                values.append(rule(record, ctx))
            except SkipValue:
                values.append(None)
            except SkipRecord:
                skipped[len(values)] = True
                values.append(None)
    return pa.table({"value": from_values(values, call["kind"]), "skipped": skipped}), {}


def run_on_values(call: Call, rows: pa.Table, ctx: Context) -> Outcome:
    values, asked = ctx._values_by_routine(call["path"], call["code"], call["function"], rows["value"])
    ctx._asking.as_they_are(asked)
    return pa.table({"value": values}), {}


def settle(call: Call, rows: pa.Table, ctx: Context) -> Outcome:
    ctx._asking.settle()
    return rows, {}


def run_sql(call: Call, rows: pa.Table, ctx: Context) -> Outcome:
    from etlcore.sandbox.child import sql  # Most processes never need DuckDB.

    return sql.run(call, rows, ctx)
