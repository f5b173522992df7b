"""Running packages outside any request's own run. Routines see `ctx.simulation`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import date
from typing import Self

import pyarrow as pa

from etlapp.loads.jobs.leases import Lease
from etlapp.loads.models import LoadRequest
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
    def of(cls, lease: Lease, other: LoadRequest | None = None) -> Iterator[Self]:
        """For the lease's request, or for another with the stores as the lease's request sees them."""
        request, before = other or lease.job.request, lease.on_loss
        stores = StoreReaders(request.plan.flow, lease.job.request.stores_as_of)
        with cls(request.load_name, stores, request.pk, request.started_at.date()) as trials:
            lease.on_loss = trials.kill
            try:
                yield trials
            finally:
                lease.on_loss = before

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for _plan, runner in self._runners:
            runner.close()

    def run(self, plan: Flow, staged: pa.Table, number: int = 1) -> PackageOutcome:
        runner = next((runner for known, runner in self._runners if known is plan), None)
        if runner is None:
            runner = PackageRunner(plan, *self._arguments, simulation=True)
            self._runners.append((plan, runner))
        return runner.run(staged, number)

    def rows(self, plan: Flow, staged: pa.Table) -> pa.Table | None:
        return self.run(plan, staged).rows

    def kill(self) -> None:
        """May be called from another thread."""
        for _plan, runner in self._runners:
            runner.kill()
