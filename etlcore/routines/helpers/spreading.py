"""Makes many records from one: a row for each day, month or period, with its share of the amounts."""

import calendar
from collections.abc import Callable, Sequence
from datetime import date, timedelta
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from etlcore.errors import LoadlightError
from etlcore.fields import RECORD, FieldType
from etlcore.routines.exact_pandas.decimals import exact_column
from etlcore.routines.helpers.amounts import split
from etlcore.routines.helpers.arguments import aligned, as_type
from etlcore.routines.helpers.periods import ordinal, period_at
from etlcore.routines.runtime.values import to_series, to_values

MAX_PARTS = 40_000  # Over a hundred years of days, yet far short of a validity that ends in 9999.

_DATE, _TEXT = FieldType("date"), FieldType("text")
_Cuts = tuple[Sequence[Any], Sequence[int]]  # The label and the weight of each part.
_WHOLE: _Cuts = ([None], [1])
Amounts = str | Sequence[str]


def spread_over_days(
    rows: Any, first: Any, last: Any, amounts: Amounts, into: str = "day", places: int = 2
) -> pd.DataFrame:
    def cut(start: date, end: date) -> _Cuts:
        days = [start + timedelta(day) for day in _span(0, (end - start).days)]
        return days, [1] * len(days)

    return _spread(rows, (first, last), _DATE, cut, amounts, into, pa.date32(), places)


def spread_over_months(
    rows: Any, first: Any, last: Any, amounts: Amounts, into: str = "month", places: int = 2
) -> pd.DataFrame:
    def cut(start: date, end: date) -> _Cuts:
        _span(0, min((end - start).days, 0))
        months = _span(start.year * 12 + start.month - 1, end.year * 12 + end.month - 1)
        days = [calendar.monthrange(month // 12, month % 12 + 1)[1] for month in months]
        days[-1] = end.day
        days[0] -= start.day - 1
        return [period_at(month, 12, length=6) for month in months], days

    return _spread(rows, (first, last), _DATE, cut, amounts, into, pa.string(), places)


def spread_over_periods(
    rows: Any,
    first: Any,
    last: Any,
    amounts: Amounts,
    into: str = "period",
    places: int = 2,
    per_year: int = 12,
) -> pd.DataFrame:
    def cut(start: str, end: str) -> _Cuts:
        low, high = ordinal(start, per_year), ordinal(end, per_year)
        if low is None or high is None:
            return _WHOLE
        periods = [period_at(position, per_year, len(start)) for position in _span(low, high)]
        return periods, [1] * len(periods)

    return _spread(rows, (first, last), _TEXT, cut, amounts, into, pa.string(), places)


def _span(first: int, last: int) -> range:
    if last < first:
        raise LoadlightError("it ends before it begins")
    if last - first >= MAX_PARTS:
        raise LoadlightError(f"that makes more than {MAX_PARTS:,} rows")
    return range(first, last + 1)


def _spread(
    rows: Any,
    ends: tuple[Any, Any],
    end_type: FieldType,
    cut: Callable[[Any, Any], _Cuts],
    amounts: Amounts,
    into: str,
    label_type: pa.DataType,
    places: int,
) -> pd.DataFrame:
    frame = rows if isinstance(rows, pd.DataFrame) else pd.DataFrame([rows], dtype=object)
    columns = (frame[end] if isinstance(end, str) and not end[:1].isdigit() else end for end in ends)
    _, *bounds = aligned(frame.index.to_series(), *columns)
    cuts = _cuts(frame, [to_values(as_type(bound, end_type)) for bound in bounds], lru_cache(1024)(cut))
    origins = np.repeat(np.arange(len(frame)), np.array([len(labels) for labels, _ in cuts], dtype=int))
    spread = frame.take(origins).reset_index(drop=True)
    spread[into] = to_series(pa.array(chain.from_iterable(labels for labels, _ in cuts), label_type))
    for name in [amounts] if isinstance(amounts, str) else amounts:
        totals = to_values(exact_column(frame[name]))
        parts = (split(total, weights, places) for total, (_, weights) in zip(totals, cuts, strict=True))
        spread[name] = to_series(exact_column(list(chain.from_iterable(parts))))
    return spread


def _cuts(frame: pd.DataFrame, bounds: list[list[Any]], cut: Callable[[Any, Any], _Cuts]) -> list[_Cuts]:
    cuts = []
    for row, (start, end) in enumerate(zip(*bounds, strict=True)):
        try:
            cuts.append(cut(start, end) if start and end else _WHOLE)
        except LoadlightError as error:
            which = f"record {frame[RECORD].iloc[row]}" if RECORD in frame else "a row"
            cause = str(error).rstrip(".")
            raise LoadlightError(f"Cannot spread {which} from {start} to {end}: {cause}.") from None
    return cuts
