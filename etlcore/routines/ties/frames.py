"""The frames that a routine holds while it calls ctx. Their column RECORD tells whose rows they have."""

import inspect
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from etlcore.fields import RECORD
from etlcore.following.asked import ANYONE
from etlcore.routines.places import place_of
from etlcore.routines.runtime.values import from_series
from etlcore.routines.ties.calls import Column


class Held(NamedTuple):
    """Values, each beside the record that holds it."""

    records: np.ndarray
    values: Column


class Frames:
    """Among the variables of the user's functions that are running."""

    def __init__(self, given: pa.Table, given_index: pd.Index) -> None:
        self._given, self._given_index = given, given_index
        self._values = list({id(value): value for value in _variables()}.values())
        self._frames = [
            each for each in self._values if isinstance(each, pd.DataFrame) and _has_records(each)
        ]

    def records_at(self, index: pd.Index) -> list[np.ndarray]:
        """By each frame that has this very index. Equal labels prove nothing after a sort."""
        found = [self._records(frame) for frame in self._frames if frame.index.is_(index)]
        if index.is_(self._given_index):
            found.append(np.asarray(self._given[RECORD]))
        return list({records.tobytes(): records for records in found}.values())

    def records_by_label(self, index: pd.Index) -> list[np.ndarray]:
        """For code that keeps the package's labels."""
        labels = np.asarray(index)
        if labels.dtype.kind != "i" or not ((labels >= 0) & (labels < self._given.num_rows)).all():
            return []
        return [np.asarray(self._given[RECORD])[labels]]

    def held(self, words: Collection[str]) -> Iterator[Held]:
        """The columns that the code names, and the Series that stand beside a frame."""
        for frame in self._frames:
            yield from held_in(frame, words, self._given)
        for series in (each for each in self._values if isinstance(each, pd.Series) and each.name != RECORD):
            for records in self.records_at(series.index):
                yield from _held(records, series)

    def _records(self, frame: pd.DataFrame) -> np.ndarray:
        return _records(frame, self._given)


def held_in(frame: pd.DataFrame, words: Collection[str], given: pa.Table) -> Iterator[Held]:
    """Without the columns that are still those of the given package."""
    if _has_records(frame):
        records = _records(frame, given)
        for name, series in frame.items():
            if name != RECORD and str(name).casefold() in words and not _is_among(series, given.columns):
                yield from _held(records, series)


def _held(records: np.ndarray, series: pd.Series) -> Iterator[Held]:
    """What Arrow cannot take was not passed as a key either."""
    with suppress(TypeError, ValueError, OverflowError):
        yield Held(records, from_series(series))


def _is_among(series: pd.Series, columns: Sequence[Column]) -> bool:
    return isinstance(series.dtype, pd.ArrowDtype) and any(
        series.array.__arrow_array__().equals(each) for each in columns
    )


def _has_records(frame: pd.DataFrame) -> bool:
    return list(frame.columns).count(RECORD) == 1 and frame[RECORD].dtype.kind in "iuf"


def _records(frame: pd.DataFrame, given: pa.Table) -> np.ndarray:
    """A row that the routine has added belongs to no record."""
    numbers = frame[RECORD].to_numpy(float, na_value=ANYONE)
    is_known = (numbers >= 1) & (numbers <= np.asarray(given[RECORD]).max(initial=0))
    return np.where(is_known, numbers, ANYONE).astype(np.int64)


def _variables() -> Iterator[object]:
    frame = inspect.currentframe()
    while frame:
        if place_of(frame.f_code.co_filename, None):
            yield from (*frame.f_locals.values(), *frame.f_globals.values())
        frame = frame.f_back
