"""Running packages outside any request's own run. Routines see `ctx.simulation`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import date
from typing import Self

import pyarrow as pa

from etlapp.loads.models import LoadRequest
from etlapp.loads.steps.context import RunContext
from etlapp.loads.warehouse import StoreReaders
from etlcore.definitions.flow import Flow
from etlcore.stores.reader import StoreReader
from etlcore.transform.package import PackageOutcome, PackageRunner


class Trials:
    """Keeps a runner for each variant of a load's plan, from its first use until it is left."""

    def __init__(self, load: str, stores: Mapping[str, StoreReader], request: int, today: date) -> None:
        self.stores, self._arguments = stores, (load, stores, request, today)
        self._runners: list[tuple[Flow, PackageRunner]] = []

    @classmethod
    @contextmanager
    def of(cls, context: RunContext, other: LoadRequest | None = None) -> Iterator[Self]:
        """For the context's own load, or for another request with the stores as the context sees them."""
        own = RunContext.of(other) if isinstance(other, LoadRequest) else context
        stores, request = StoreReaders(own.flow, context.stores_as_of), own.request_number
        with cls(own.load_name, stores, request, own.today) as trials, context.stopping(trials.kill):
            yield trials

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for _plan, runner in self._runners:
            runner.close()

    def run(self, plan: Flow, staged: pa.Table, number: int = 1, ties: bool = False) -> PackageOutcome:
        runner = next((runner for known, runner in self._runners if known is plan), None)
        if runner is None:
            runner = PackageRunner(plan, *self._arguments, simulation=True)
            self._runners.append((plan, runner))
        return runner.run(staged, number, ties=ties)

    def rows(self, plan: Flow, staged: pa.Table) -> pa.Table | None:
        return self.run(plan, staged).rows

    def kill(self) -> None:
        """May be called from another thread."""
        for _plan, runner in self._runners:
            runner.kill()
