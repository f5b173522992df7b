"""The request's definitions and stores, fetched from the worker when a helper first needs them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import SimpleNamespace

import pyarrow as pa

from etlcore.definitions.flow import Flow
from etlcore.routines.runtime.worker import Worker


@dataclass(frozen=True)
class RemoteStore:
    """As much of a StoreReader as lookups and formulas use."""

    worker: Worker
    name: str
    state: SimpleNamespace

    def read(self, columns: Sequence[str] | None = None, matching: pa.Table | None = None) -> pa.Table:
        return self.worker.ask("rows", matching, store=self.name, columns=columns)[1]


class Plan:
    def __init__(self, worker: Worker, store_rows: Mapping[str, int]) -> None:
        self.flow = Flow.model_validate(worker.ask("flow")[0]["flow"])
        self.stores = {
            name: RemoteStore(worker, name, SimpleNamespace(rows=rows)) for name, rows in store_rows.items()
        }
