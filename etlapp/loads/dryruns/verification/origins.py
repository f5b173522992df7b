"""Running each record as the request that loaded it, with the present definitions and master data."""

from collections import ChainMap
from typing import Self

import pyarrow as pa

from etlapp.loads.following.unfollowed import reads_unfollowed
from etlapp.loads.models import LoadRequest
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.cutting import runs_as
from etlapp.loads.steps.earlier_stores import EarlierStores
from etlapp.loads.steps.safeguards.pointers.fetched import Fetched
from etlapp.loads.steps.safeguards.trials import Trials
from etlcore.checks.reading import uses_time
from etlcore.definitions.flow import Flow
from etlcore.stores.reader import StoreReader
from etlcore.transform.package import PackageOutcome


class Origins:
    def __init__(self, context: RunContext, fetched: Fetched) -> None:
        self._context, self._fetched = context, fetched
        self._unfollowed = reads_unfollowed(context.flow, context.load_name)
        self._is_timed = uses_time(context.flow, context.load_name) or bool(self._unfollowed)
        self.request = fetched.last.pk  # For the packages that name none.
        self._current: tuple[int, Trials] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._current:
            self._current[1].__exit__()

    def run(self, plan: Flow, staged: pa.Table, number: int = 1, ties: bool = False) -> PackageOutcome:
        origin = (runs_as(staged) or self.request) if self._is_timed else self._fetched.last.pk
        if self._current is None or self._current[0] != origin:
            self.__exit__()
            self._current = origin, self._trials(LoadRequest.objects.get(pk=origin))
        return self._current[1].run(plan, staged, number, ties)

    def kill(self) -> None:
        """May be called from another thread."""
        if current := self._current:
            current[1].kill()

    def _trials(self, request: LoadRequest) -> Trials:
        context, then = self._context, EarlierStores(self._context, request.stores_as_of)
        earlier = {name: then[name] for name in self._unfollowed}
        as_fetched = {context.source_name: store} if (store := self._fetched.store) else {}
        seen = ChainMap[str, StoreReader](earlier, as_fetched, context.stores)  # type: ignore[arg-type]
        return Trials(context.load_name, seen, request.pk, request.started_at.date())
