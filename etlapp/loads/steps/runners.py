"""Compiled plans and their routine processes, kept between the packages of a request."""

import threading
from collections import ChainMap
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Self

import pyarrow as pa

from etlapp.loads.booked.bookings import brings_reversals, has_reversals
from etlapp.loads.models import LoadRequest
from etlapp.loads.models.notes import Rework
from etlapp.loads.models.requests import REBUILD
from etlapp.loads.repairs.covering import under_own_filter
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.cutting import runs_as
from etlapp.loads.steps.earlier_stores import EarlierStores
from etlcore.checks.reading import runs_code
from etlcore.publishing.contributions.shapes import keeps_contributions
from etlcore.stores.reader import StoreReader
from etlcore.transform.package import PackageOutcome, PackageRunner

IDLE_SECONDS = 3


@dataclass(eq=False)
class _Idle:
    key: tuple[int, ...]
    runner: PackageRunner


_idle: list[_Idle] = []
_lock = threading.Lock()


@contextmanager
def runner_for(context: RunContext, origin: int | None = None) -> Iterator[PackageRunner]:
    """Lends a runner. One whose work ends in an exception may be in any state, and is not lent again."""
    key = (context.number, context.request.plan_id, context.stores_as_of, origin or 0)
    runner = _take(key) or make_runner(context, origin)
    try:
        yield runner
    except BaseException:
        runner.close()
        raise
    _keep(_Idle(key, runner))


def make_runner(context: RunContext, origin: int | None = None) -> PackageRunner:
    """With an `origin`, the rules see that request's number and day."""
    flow, load = context.flow, context.load_name
    if origin is None:
        number, today, stores = context.request_number, context.today, context.stores
        return PackageRunner(flow, load, stores, number, today, simulation=context.is_dry_run)
    request = LoadRequest.objects.select_related("plan").get(pk=origin)
    flow = under_own_filter(context, request) if context.mode == REBUILD else flow
    then = EarlierStores(context, request.stores_as_of)
    unfollowed = {name: then[name] for name in (context.notes.rework or Rework()).unfollowed}
    seen = ChainMap[str, StoreReader](unfollowed, context.stores)  # type: ignore[arg-type]
    return PackageRunner(flow, load, seen, origin, request.started_at.date(), simulation=context.is_dry_run)


def ties_records(context: RunContext, staged: pa.Table) -> bool:
    """A source's own reversals are tied to their lookups where that is cheap."""
    flow, load = context.flow, context.load_name
    if keeps_contributions(flow, load):
        return True
    return brings_reversals(context) and has_reversals(context, staged) and not runs_code(flow, load)


class Runners:
    """For a dry run, which takes its packages one after the other."""

    def __init__(self, context: RunContext) -> None:
        self._context, self._open = context, ExitStack()
        self._current: tuple[int | None, PackageRunner] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    def run(self, staged: pa.Table, number: int) -> PackageOutcome:
        return self.runner(runs_as(staged)).run(staged, number, ties=ties_records(self._context, staged))

    def runner(self, origin: int | None) -> PackageRunner:
        if self._current is None or self._current[0] != origin:
            self._open.close()
            self._current = origin, make_runner(self._context, origin)
            self._open.callback(self._current[1].close)
            self._open.enter_context(self._context.stopping(self._current[1].kill))
        return self._current[1]


def _take(key: tuple[int, ...]) -> PackageRunner | None:
    with _lock:
        entry = next((entry for entry in _idle if entry.key == key), None)
        if entry:
            _idle.remove(entry)
    return entry.runner if entry else None


def _keep(entry: _Idle) -> None:
    with _lock:
        _idle.append(entry)
    timer = threading.Timer(IDLE_SECONDS, _close_if_idle, [entry])
    timer.daemon = True
    timer.start()


def _close_if_idle(entry: _Idle) -> None:
    with _lock:
        if entry not in _idle:
            return
        _idle.remove(entry)
    entry.runner.close()
