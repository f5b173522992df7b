"""Compiled plans and their routine processes, kept between the packages of a request."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from etlapp.loads.steps.context import RunContext
from etlcore.transform.package import PackageRunner

IDLE_SECONDS = 3


@dataclass(eq=False)
class _Idle:
    key: tuple[int, ...]
    runner: PackageRunner


_idle: list[_Idle] = []
_lock = threading.Lock()


@contextmanager
def runner_for(context: RunContext) -> Iterator[PackageRunner]:
    """Lends a runner. One whose work ends in an exception may be in any state, and is not lent again."""
    key = (context.number, context.request.plan_id, context.stores_as_of)
    runner = _take(key) or make_runner(context)
    try:
        yield runner
    except BaseException:
        runner.close()
        raise
    _keep(_Idle(key, runner))


def make_runner(context: RunContext) -> PackageRunner:
    return PackageRunner(
        context.flow,
        context.load_name,
        context.stores,
        context.request_number,
        context.today,
        simulation=context.is_dry_run,
    )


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
