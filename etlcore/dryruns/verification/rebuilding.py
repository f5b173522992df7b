"""Building a load's target anew, in scratch files that no store lists."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import count

import pyarrow as pa

from etlcore.counts import Counts
from etlcore.definitions.flow import Flow
from etlcore.errors import LoadlightError
from etlcore.storage.files import Storage
from etlcore.stores.activation.next_version import activate
from etlcore.stores.activation.results import write_result
from etlcore.stores.reader import StoreReader
from etlcore.stores.state import Output, ResultFile, StoreState
from etlcore.transform.package import PackageOutcome
from etlcore.transform.writes import written_fields


class StoppedError(LoadlightError):
    """A package failed or was aborted."""


def with_store(flow: Flow, target: str) -> Flow:
    """A destination is compared as the store that is most like it."""
    if target in flow.stores:
        return flow
    content, key = flow.content(), flow.structure(target).key
    fields = content["destinations"].pop(target)["fields"]
    store = {"type": "standard" if key else "append", "key": key, "fields": fields}
    return Flow.model_validate(content | {"stores": content.get("stores", {}) | {target: store}})


def empty_store(storage: Storage, flow: Flow, target: str) -> StoreReader:
    stored = with_store(flow, target)
    return StoreReader(storage, stored.stores[target], stored.structure(target), StoreState())


class Rebuilder:
    def __init__(
        self,
        load: str,
        target: StoreReader,
        folder: str,
        run: Callable[[Flow, pa.Table, int], PackageOutcome],
    ) -> None:
        self.load, self.empty = load, replace(target, state=StoreState(), changes=())
        self.counts = Counts()  # Of all that it has transformed.
        self._run, self._paths = run, (f"{folder}/{number}" for number in count(1))

    def transformed(self, plan: Flow, packages: Iterable[pa.Table]) -> Output:
        """Holds one package in memory at a time."""
        files = []
        for number, staged in enumerate(packages, 1):
            outcome = self._run(plan, staged, number)
            if outcome.rows is None:
                errors = [message for message in outcome.log.kept if message.kind.type == "E"]
                cause = next((error for error in errors if error.record is None), errors[-1])
                raise StoppedError(f"Recomputing stopped in package {number}: {cause.text}")
            self.counts += outcome.counts
            if outcome.rows.num_rows:
                files.append(self.written(outcome.rows))
        return Output(0, files, written_fields(plan, self.load))

    def written(self, rows: pa.Table) -> ResultFile:
        target, path = self.empty, f"{next(self._paths)}.parquet"
        return write_result(target.storage, path, target.store, target.structure, rows)

    def built(self, outputs: Sequence[Output], on: StoreReader | None = None) -> StoreReader:
        base = on or self.empty
        return replace(base, state=activate(base, outputs, next(self._paths)).state)
