"""An empty copy of a request's target, to compare what two ways of running some records make of it."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

import pyarrow as pa

from etlapp.loads.models import LoadRequest
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.safeguards.trials import Trials
from etlapp.loads.warehouse import storage
from etlcore.dryruns.verification.comparison import Comparison
from etlcore.dryruns.verification.rebuilding import Rebuilder, empty_store
from etlcore.storage.duckdb_connection import spill_folder
from etlcore.stores.reader import StoreReader
from etlcore.stores.state import Output

MOST_RECORDS = 20_000  # In a sample.
MOST_TOGETHER = 250_000  # In one package, where whole groups are run.


class ScratchTarget:
    def __init__(self, request: LoadRequest, trials: Trials, folder: str) -> None:
        self._flow, load, target = request.plan.flow, request.load_name, request.target.name
        empty = empty_store(storage(), self._flow, target)
        # Every package has one number, so that a routine which notes it gives the same rows.
        self._rebuilder = Rebuilder(load, empty, folder, lambda plan, staged, _: trials.run(plan, staged))
        self._load = load

    @classmethod
    @contextmanager
    def of(cls, context: RunContext) -> Iterator[Self]:
        with Trials.of(context) as trials, spill_folder(storage()) as folder:
            yield cls(context.request, trials, str(folder.relative_to(storage().root)))

    def made(self, packages: Iterable[pa.Table]) -> Output:
        return self._rebuilder.transformed(self._flow, packages)

    def built(self, outputs: Sequence[Output]) -> StoreReader:
        return self._rebuilder.built(outputs)

    def differences(
        self, right: StoreReader, other: StoreReader, ignored: Collection[str] = ()
    ) -> list[dict[str, Any]]:
        return Comparison(self._flow, self._load, ignored=ignored).differences(right, other).listed

    def steady_differences(
        self, right: StoreReader, again: StoreReader, other: StoreReader
    ) -> list[dict[str, Any]]:
        """Without what chance or the clock changes anyway, as it does between `right` and `again`."""
        unsteady = {name for each in self.differences(right, again) for name in _changed_fields(each)}
        return [each for each in self.differences(right, other, unsteady) if _changed_fields(each) - unsteady]


def _changed_fields(difference: dict[str, Any]) -> set[str]:
    return set(difference["fields"]) if difference["kind"] == "changed" else {""}


def described(difference: dict[str, Any]) -> str:
    row = ", ".join(f'{name} "{value}"' for name, value in difference["key"].items()) or "The total"
    if difference["kind"] != "changed":
        return f"{row} is {'missing' if difference['kind'] == 'missing' else 'one row too many'}"
    name, values = next(iter(difference["fields"].items()))
    return f'{row} gets {name} "{values["target"]}" in place of "{values["recomputed"]}"'
