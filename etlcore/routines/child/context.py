"""The `ctx` that every routine is given."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa

from etlcore.errors import LoadlightError
from etlcore.fields import RECORD, RECORDMODE, RULE_GROUP
from etlcore.routines.child.monitor import Monitor
from etlcore.routines.child.values import from_series, to_frame
from etlcore.routines.child.worker import Worker


class Context:
    def __init__(self, worker: Worker, opening: Mapping[str, Any]) -> None:
        self.request: int = opening["request"]
        self.datapakid: int = opening["datapakid"]
        self.simulation: bool = opening["simulation"]
        self.monitor = Monitor()
        self._worker = worker
        self._keeps_order = False

    def keep_order(self) -> None:
        self._keeps_order = True

    def read(self, store: str, matching: Any = None, columns: Sequence[str] | None = None) -> pd.DataFrame:
        names = (
            None if columns is None else [columns] if isinstance(columns, str) else list(map(str, columns))
        )
        wanted = None if matching is None else _matching_table(matching)
        return to_frame(self._worker.ask("rows", wanted, store=str(store), columns=names or None)[1])


def _matching_table(matching: Any) -> pa.Table:
    if isinstance(matching, Mapping):
        is_one_row = all(map(pd.api.types.is_scalar, matching.values()))
        matching = pd.DataFrame([matching] if is_one_row else matching)
    elif isinstance(matching, pd.Series):
        matching = matching.to_frame()
    if isinstance(matching, pd.DataFrame):
        matching = matching.drop(columns=[RECORD, RECORDMODE, RULE_GROUP], errors="ignore")
    if not isinstance(matching, pd.DataFrame) or matching.columns.empty:
        raise LoadlightError(
            '"matching" takes a DataFrame with fields of the store, as in package[["KOSTL"]].'
        )
    return pa.table({str(name): from_series(column) for name, column in matching.items()})
