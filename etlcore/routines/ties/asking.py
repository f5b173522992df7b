"""Notes what the routines of one package look up, and for which records."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from etlcore.fields import RECORD
from etlcore.following.asked import Asked
from etlcore.routines.runtime.values import from_series
from etlcore.routines.ties.by_value import tied_by_value
from etlcore.routines.ties.calls import NO_PAIRS, Call, Column, Pairs, Single, asked_by, call_of, gathered
from etlcore.routines.ties.frames import Frames, Held, held_in
from etlcore.routines.ties.hints import Hints

_MOST_LOOKS = 10  # At the frames, for calls of one kind. Later ones are nearly always turns of a loop.


class Asking:
    """Without hints it ties nothing. Nor does it outside `for_package` and `for_each_row`."""

    def __init__(self, hints: Hints | None) -> None:
        self._hints = hints
        self._ready: list[Asked] = []
        self._untied: dict[Single, None] = {}
        self._singles: list[tuple[int, Single]] = []  # Each after the row for which the routine ran.
        self._settled: list[Callable[[], Call]] = []  # Only open calls need their answers.
        self._open: list[Call] = []
        self._held: list[Held] = []
        self._looks = defaultdict[Hashable, int](int)
        self._records: list[np.ndarray] = []
        self._given: pa.Table | None = None
        self._index: pd.Index | None = None  # Of the frame that a routine was given.
        self._row: Callable[[], int] = int

    @property
    def is_open(self) -> bool:
        """Whether `settle` has work to do."""
        return bool(self._open)

    @contextmanager
    def for_package(self, given: pa.Table, index: pd.Index) -> Iterator[None]:
        with self._running(given, index, int):
            yield

    @contextmanager
    def for_each_row(self, given: pa.Table, row: Callable[[], int]) -> Iterator[None]:
        """`row` tells for which of them the routine is running."""
        with self._running(given, None, row):
            yield

    def single(self, single: Single) -> None:
        if self._given is None:
            self._untied[single] = None
            return
        self._singles.append((self._row(), single))
        if self._index is not None and single.kind not in self._looks:
            self._look(single.kind, Frames(self._given, self._index))

    def columns(
        self,
        kind: Hashable,
        given: Sequence[pd.Series],
        asked: Sequence[Asked],
        answers: Sequence[Column],
        matched: Sequence[Column] | None = None,
    ) -> None:
        """The origins of `asked` are the rows of `given`."""
        if self._given is None or self._hints is None or not (asked and given and len(given[0])):
            self.by_anyone(asked)
            return
        call = Call(kind, list(map(from_series, given)), asked, answers, matched)
        rows = np.arange(len(given[0]))
        if self._index is None:
            askers = Pairs(rows, np.full(len(rows), self._records[-1][self._row()]))
            self._add(replace(call, askers=askers, is_complete=not self._hints.keeps_state), is_certain=True)
            return
        frames, index = Frames(self._given, self._index), given[0].index
        found = frames.records_at(index)
        is_whole = any(
            len(each) >= self._given.num_rows and np.isin(self._records[-1], each).all() for each in found
        )
        if not found and not self._hints.makes_labels:
            found = frames.records_by_label(index)
        askers = Pairs(np.tile(rows, len(found)), np.concatenate(found)) if found else NO_PAIRS
        call = replace(
            call, askers=askers, is_complete=is_whole or (bool(found) and not self._hints.saves_lookups)
        )
        if self._add(call, is_certain=is_whole):
            self._look(kind, frames)

    def by_anyone(self, lookups: Iterable[Asked]) -> None:
        self._ready += (asked.untied() for asked in lookups)

    def as_they_are(self, lookups: Iterable[Asked]) -> None:
        self._ready += lookups

    def returned(self, frame: Any) -> None:
        if (
            (self._open or self._singles)
            and self._hints
            and self._given is not None
            and isinstance(frame, pd.DataFrame)
        ):
            self._held += held_in(frame, self._hints.words, self._given)

    def settle(self) -> None:
        """After the last routine, as any of them may have used what an earlier one has looked up."""
        if self._open and self._hints:
            records = np.unique(np.concatenate(self._records))
            self._ready += tied_by_value(
                self._open, [each() for each in self._settled], self._held, records, self._hints.constants
            )
        self._open, self._settled, self._held = [], [], []

    def take(self) -> list[Asked]:
        self.by_anyone(asked_by(list(self._untied)))
        ready, self._ready, self._untied = self._ready, [], {}
        return list(gathered(ready))

    @contextmanager
    def _running(self, given: pa.Table, index: pd.Index | None, row: Callable[[], int]) -> Iterator[None]:
        if self._hints is None or RECORD not in given.column_names:
            yield
            return
        self._given, self._index, self._row, self._looks = given, index, row, defaultdict(int)
        self._records.append(records := np.asarray(given[RECORD]))
        named = (
            name for name in given.column_names if name != RECORD and name.casefold() in self._hints.words
        )
        self._held += (Held(records, given[name]) for name in named)
        try:
            yield
        finally:
            self._gather_singles(is_for_rows=index is None)
            self._given = self._index = None

    def _gather_singles(self, is_for_rows: bool) -> None:
        assert self._hints
        by_kind = defaultdict[Hashable, tuple[dict[Single, int], list[int], list[int]]](lambda: ({}, [], []))
        for row, single in self._singles:
            numbers, own_rows, rows = by_kind[single.kind]
            own_rows.append(numbers.setdefault(single, len(numbers)))
            rows.append(row)
        self._singles = []
        for numbers, own_rows, rows in by_kind.values():
            askers = Pairs(np.array(own_rows), self._records[-1][rows]) if is_for_rows else NO_PAIRS
            if is_for_rows and not self._hints.keeps_state:
                self._settled.append(partial(call_of, list(numbers), askers))
                self._ready += (asked.passed_to(*askers) for asked in asked_by(list(numbers)))
            else:
                self._open.append(call_of(list(numbers), askers))

    def _add(self, call: Call, is_certain: bool) -> bool:
        """Whether it stays open, as other records than its askers may depend on it."""
        assert self._hints
        if call.is_complete and (self._index is None or not self._hints.saves_lookups):
            self._settled.append(lambda: call)
            self._ready += (
                replace(asked.passed_to(*call.askers), is_inferred=not is_certain) for asked in call.asked
            )
            return False
        self._open.append(call)
        return True

    def _look(self, kind: Hashable, frames: Frames) -> None:
        assert self._hints
        self._looks[kind] += 1
        if self._looks[kind] <= _MOST_LOOKS:
            self._held += frames.held(self._hints.words)
