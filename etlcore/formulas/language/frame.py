"""The rows on which a part of a formula runs, and what befalls them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from etlcore.casting import Cast, Failure
from etlcore.columns import contiguous
from etlcore.following.asked import Asked
from etlcore.formulas.context import Context
from etlcore.formulas.lookups.misses import Misses
from etlcore.rounding import Roundings


class Outcome:
    """By row of the package. The first thing that stops a row stands; what follows on it is ignored."""

    def __init__(self, length: int) -> None:
        self.errors: dict[int, Failure] = {}
        self.warnings: dict[int, Failure] = {}
        self.aborts: dict[int, str] = {}
        self.misses: list[Misses] = []
        self.asked: list[Asked] = []
        self.rounded: Roundings = {}  # Values that were only moved.
        self.is_stopped = np.zeros(length, bool)
        self.is_skipped = np.zeros(length, bool)
        # A shifted amount that the target cannot hold must not be rounded, unless it was divided since.
        self.has_long_shift = np.zeros(length, bool)
        self.is_divided = np.zeros(length, bool)


@dataclass(frozen=True)
class Frame:
    """All of a package, or the part of it that takes one branch."""

    table: pa.Table
    picks: np.ndarray  # Its rows in `table`.
    rows: np.ndarray  # Its rows in the package.
    outcome: Outcome
    context: Context

    @classmethod
    def of(cls, table: pa.Table, context: Context) -> "Frame":
        rows = np.arange(table.num_rows)
        return cls(table, rows, rows, Outcome(table.num_rows), context)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def is_live(self) -> np.ndarray:
        return ~self.outcome.is_stopped[self.rows]

    def column(self, name: str) -> pa.Array:
        column = contiguous(self.table[name])
        return column if len(self) == len(column) else column.take(self.picks)

    def where(self, mask: np.ndarray) -> "Frame":
        return replace(self, picks=self.picks[mask], rows=self.rows[mask])

    def showing(self, table: pa.Table) -> "Frame":
        """The same rows with other columns."""
        return replace(self, table=table, picks=np.arange(len(self)))

    def note_lookups(self) -> None:
        """After a step on these rows that may have read a store."""
        self.outcome.asked += (asked.renumbered(self.rows) for asked in self.context.asked)
        self.context.asked.clear()

    def accept(self, typed: Cast) -> pa.Array:
        self.reject(typed.failures)
        return typed.values

    def reject(self, failures: Mapping[int, Failure]) -> None:
        for index, failure in failures.items():
            row = int(self.rows[index])
            if not self.outcome.is_stopped[row]:
                self.outcome.errors[row] = failure
                self.outcome.is_stopped[row] = True

    def warn(self, failures: Mapping[int, Failure]) -> None:
        for index, failure in failures.items():
            row = int(self.rows[index])
            if not self.outcome.is_stopped[row]:
                self.outcome.warnings.setdefault(row, failure)

    def skip(self) -> None:
        self.outcome.is_skipped[self.rows[self.is_live]] = True
        self.outcome.is_stopped[self.rows] = True

    def abort(self, texts: pa.Array) -> None:
        for index in np.flatnonzero(self.is_live)[:1].tolist():
            self.outcome.aborts[int(self.rows[index])] = texts[index].as_py()
        self.outcome.is_stopped[self.rows] = True
