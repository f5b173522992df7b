"""Numbers that commit late. The pointer of a number delta remembers which ones it passed without a row.

Its `Watch` holds those gaps, how many rows there were between them, and when the pointer stood where.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from etlcore.messages import Finding, MessageKind, MessageLog
from etlcore.sources.generic_delta import GenericPointer, WindowBounds
from etlcore.sources.scope import Pointer, Scope
from etlcore.sources.sql.scope import (
    GapTexts,
    TableBounds,
    TableMarks,
    Watch,
)

CAME_LATE = MessageKind("I", "DELTA", 30)
CANNOT_TELL_LATE = MessageKind("W", "DELTA", 31)

WATCHED_FOR = timedelta(hours=1)
MAX_GAPS = 1000  # The highest are kept. Below them, the count of rows shows that one came late.

_INFINITY = Decimal("Infinity")

Gap = tuple[Any, Any]  # The numbers above the first, up to and with the second.


def outside(numbers: pa.Array, gaps: GapTexts) -> np.ndarray:
    """True also for a row without a number."""
    inside = _gap_of(_plain(numbers.fill_null(0)), _parsed(gaps)) >= 0
    return ~inside | numbers.is_null().to_numpy(zero_copy_only=False)


class GapWatch:
    """Is shown every number above `floor`, and then adds the late ones to a delta's scope."""

    def __init__(self, before: Pointer | None, scope: Scope, scale: int, now: datetime) -> None:
        self._bounds, self._pointer = WindowBounds.of(scope.bounds), GenericPointer.of(scope.pointer)
        start = GenericPointer.of(before).value if before else None
        self._start, self._end = _number(start), _number(self._pointer.value)
        watch = TableMarks.of(before).watch or Watch(floor=start, gaps=[], rows=0, stands=[])
        self._floor, self._old_gaps, self._expected = _number(watch.floor), _parsed(watch.gaps), watch.rows
        # A gap is given up only after a last look, however long the load has paused.
        since = (now - WATCHED_FOR).timestamp()
        self._next_floor = max([self._floor, *(_number(value) for value, at in watch.stands if at < since)])
        self._stands = [(value, at) for value, at in watch.stands if at >= since]
        if self._end > self._start:
            self._stands.append((_text(self._end), now.timestamp()))
        self._filled: set[int] = set()  # Indices of old gaps.
        self._late = self._known = self._watched = 0
        self._runs = _Runs(Decimal(1).scaleb(-scale) if scale else 1)

    @property
    def floor(self) -> int | Decimal | None:
        return None if self._floor == -_INFINITY else self._floor

    def see(self, numbers: pa.Array) -> None:
        values = _plain(numbers)
        values = values[_above(values, self._floor) & ~_above(values, self._end)]
        gaps, is_new = _gap_of(values, self._old_gaps), _above(values, self._start)
        self._filled.update(np.unique(gaps[gaps >= 0]).tolist())
        self._late += int(np.sum(gaps >= 0))
        self._known += int(np.sum((gaps < 0) & ~is_new))
        self._watched += int(np.sum(_above(values, self._next_floor)))
        self._runs.add(values[(gaps >= 0) | is_new])

    def scope(self, may_read_again: bool, log: MessageLog) -> Scope:
        gaps = self._runs.missing_from([*self._old_gaps, (self._start, self._end)])
        kept = [gap for gap in gaps if gap[1] > self._next_floor][-MAX_GAPS:]
        filled = [self._old_gaps[index] for index in sorted(self._filled)]
        after = min([_number(self._bounds.after), *(low for low, _ in filled)])
        unplaced = max(0, self._known - self._expected)
        skipped = []
        if not may_read_again:
            # What commits from here on is left to the next delta, which finds it in these gaps.
            ends = [*(low for low, _ in filled[1:]), self._start]
            skipped = _joined([*kept, *((high, end) for (_, high), end in zip(filled, ends, strict=False))])
        elif unplaced:
            after = min(after, self._floor)
        if self._late:
            log.report(Finding(CAME_LATE, "Read, though committed after a higher number", self._late, "row"))
        if unplaced and not may_read_again:
            log.report(self._unplaced(unplaced))
        watch = Watch(
            floor=_text(self._next_floor), gaps=_texts(kept), rows=self._watched, stands=self._stands
        )
        window = WindowBounds(after=_text(after), up_to=_text(self._end), is_init=self._bounds.is_init)
        return Scope(window | TableBounds(skipped=_texts(skipped)), self._pointer | TableMarks(watch=watch))

    def _unplaced(self, count: int) -> Finding:
        cause = (
            f"Rows with numbers up to {_text(self._start)} were committed late, among rows that are loaded"
        )
        advice = (
            "This request cannot tell them from those, and leaves them out. To load them, set it red and "
            'reset the pointer. If the rows of a batch share their number, give the delta "upper: 1".'
        )
        return Finding(CANNOT_TELL_LATE, cause, count, "row", advice=advice)


class _Runs:
    """The highest runs of consecutive numbers. Memory stays flat however many rows there are."""

    def __init__(self, step: int | Decimal) -> None:
        self._step = step
        self._runs: list[Gap] = []
        self._below: Any = -_INFINITY  # Nothing is known up to here.

    def add(self, values: np.ndarray) -> None:
        if not len(values):
            return
        values = np.unique(values)
        breaks = np.flatnonzero(np.diff(values) != self._step)
        # Rows come in any order, so far more runs are held than will be left in the end.
        most = 10 * MAX_GAPS
        firsts, lasts = (values[at][-most - 1 :].tolist() for at in (np.r_[0, breaks + 1], np.r_[breaks, -1]))
        runs = [(first - self._step, last) for first, last in zip(firsts, lasts, strict=True)]
        self._runs = _joined([*self._runs, *runs])
        if len(runs) > most:
            self._below = max(self._below, runs[0][1])
        if len(self._runs) > most:
            self._below = max(self._below, self._runs[-most - 1][1])
            self._runs = self._runs[-most:]

    def missing_from(self, ranges: Sequence[Gap]) -> list[Gap]:
        taken, gaps, at = _joined([(-_INFINITY, self._below), *self._runs]), [], 0
        for low, high in ranges:
            while at < len(taken) and taken[at][0] < high:
                gaps.append((low, taken[at][0]))
                low = max(low, taken[at][1])
                if low > high:
                    break
                at += 1
            gaps.append((low, high))
        return [(low, high) for low, high in gaps if low < high]


def _joined(ranges: Sequence[Gap]) -> list[Gap]:
    joined: list[Gap] = []
    for low, high in sorted(each for each in ranges if each[0] < each[1]):
        if joined and low <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(high, joined[-1][1])
        else:
            joined.append((low, high))
    return joined


def _gap_of(values: np.ndarray, gaps: Sequence[Gap]) -> np.ndarray:
    """The index of each value's gap, or -1."""
    ends = [end for gap in gaps for end in gap]
    is_open = ends[:1] == [-_INFINITY]
    finite = ends[is_open:]
    is_whole = values.dtype != object and all(isinstance(end, int) and abs(end) < 2**63 for end in finite)
    places = np.searchsorted(np.array(finite, values.dtype if is_whole else object), values) + is_open
    return np.where(places % 2 == 1, places // 2, -1)


def _above(values: np.ndarray, bound: Any) -> np.ndarray:
    return np.ones(len(values), bool) if bound == -_INFINITY else np.asarray(values > bound, bool)


def _plain(numbers: pa.Array) -> np.ndarray:
    if getattr(numbers.type, "scale", 0):
        return np.array(numbers.to_pylist(), object)
    try:
        return np.asarray(numbers.cast(pa.int64()))
    except pa.ArrowInvalid:
        return np.array([int(number) for number in numbers.to_pylist()], object)


def _number(text: Any) -> Any:
    number = -_INFINITY if text is None else Decimal(text)
    return int(number) if number.is_finite() and number == int(number) else number


def _text(number: Any) -> str | None:
    return None if number == -_INFINITY else format(Decimal(number), "f")


def _parsed(gaps: GapTexts) -> list[Gap]:
    return [(_number(low), _number(high)) for low, high in gaps]


def _texts(gaps: Sequence[Gap]) -> GapTexts:
    return [[_text(low), _text(high)] for low, high in gaps]
