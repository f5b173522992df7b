"""Building a load's target anew, in scratch files that no store lists."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import count

import pyarrow as pa

from etlcore.counts import Counts
from etlcore.definitions.flow import Flow
from etlcore.errors import LoadlightError
from etlcore.stores.activation.next_version import activate
from etlcore.stores.activation.results import write_result
from etlcore.stores.reader import StoreReader
from etlcore.stores.state import Output, ResultFile, StoreState
from etlcore.transform.package import PackageOutcome
from etlcore.transform.writes import written_fields


class StoppedError(LoadlightError):
    """A package failed or was aborted."""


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
