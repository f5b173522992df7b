"""Answers the worker's calls, one after the other."""

import gc
import socket
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from etlcore.following.asked import ORIGIN, Asked
from etlcore.routines.exact_pandas import arithmetic
from etlcore.routines.places import Place
from etlcore.routines.runtime.context import Context
from etlcore.routines.runtime.monitor import record_number, storable
from etlcore.sandbox.child import extraction, known_answers, runs
from etlcore.sandbox.child.explaining import explain
from etlcore.sandbox.child.worker import Worker

_RUNNERS: dict[str, Callable[[runs.Call, pa.Table, Any], runs.Outcome]] = {
    "package": runs.run_on_package,
    "records": runs.run_on_records,
    "values": runs.run_on_values,
    "settle": runs.settle,
    "sql": runs.run_sql,
    "present": extraction.run_present,
    "next": extraction.run_next,
    "stop": extraction.run_stop,
}


@cache
def prepare() -> str | None:
    """What all children have in common. The launcher does it for them where it can. Gives what went wrong."""
    try:
        arithmetic.install()
        fault = known_answers.first_wrong_answer()
    except Exception as error:
        fault = repr(error)
    # pandas only warns of an assignment that it ignores.
    warnings.simplefilter("error", pd.errors.ChainedAssignmentError)
    pd.set_option("display.width", 160, "display.max_columns", 100)
    gc.freeze()  # Spares every later collection the modules.
    return fault


def serve(channel: socket.socket) -> None:
    if fault := prepare():
        sys.exit(
            f"Routines would not be exact with pandas {pd.__version__} and pyarrow {pa.__version__}: "
            f"{fault}. Install the versions that Loadlight's requirements.txt names, and restart the workers."
        )
    np.random.seed()  # Or every child would draw the same numbers.
    worker = Worker(channel)
    worker.send("ready")
    ctx: Context | None = None
    while True:
        call, rows = worker.receive()
        if opening := call["package"]:
            read = ctx._close(keeps_stores=opening["is_trial"]) if ctx else {}
            ctx = (extraction.ExtractorContext if "extractor" in opening else Context)(worker, opening)
            vars(ctx).update(read)
        assert ctx
        _answer(worker, call, rows, ctx)


def _answer(worker: Worker, call: runs.Call, rows: pa.Table, ctx: Context) -> None:
    monitor = ctx.monitor
    monitor._begin(Place(call["path"]))
    try:
        table, facts = _RUNNERS[call["run"]](call, rows, ctx)
        reply, facts = "result", facts | {"has_open_ties": ctx._asking.is_open}
        lookups = [_frame_of(asked) for asked in ctx._asking.take()]
    except BaseException as error:
        fault = explain(error, rows.column_names)
        record = fault.record or record_number(monitor._current())
        facts = {"cause": fault.cause, "text": storable(fault.text), "place": fault.place, "record": record}
        reply, table, lookups = "fault", None, []
    with suppress(ValueError, OSError):  # The routine may have closed it.
        sys.stderr.flush()
    if report := monitor._report():
        worker.send("messages", **report)
    if missed := ctx._missed.take():
        worker.send("missed", **missed)
    for keys, header in lookups:
        worker.send("looked_up", keys, **header)
    worker.send(reply, table, **facts)


def _frame_of(asked: Asked) -> tuple[pa.Table | None, dict[str, Any]]:
    keys = None if asked.is_whole else asked.paired_keys
    if keys is not None and asked.origins is not None:
        keys = keys.append_column(ORIGIN, pa.array(asked.origins))
    header = {name: getattr(asked, name) for name in ("store", "ranged", "is_unfit", "is_inferred")}
    return keys, header | {"fields": None if asked.fields is None else sorted(asked.fields)}
