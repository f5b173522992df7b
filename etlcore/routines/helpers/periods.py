"""Arithmetic on fiscal periods (YYYYPPP) and calendar months (YYYYMM)."""

import operator
from functools import partial
from typing import Any

import pandas as pd
import pyarrow as pa

from etlcore.errors import LoadlightError
from etlcore.routines.helpers.arguments import for_each_distinct


def add_periods(period: Any, count: Any, per_year: int = 12) -> Any:
    return for_each_distinct(partial(_add, per_year=per_year), (period, count), pa.string())


def periods_between(first: Any, last: Any, per_year: int = 12) -> Any:
    return for_each_distinct(partial(_between, per_year=per_year), (first, last), pa.int64())


def ordinal(period: Any, per_year: int) -> int | None:
    """Periods since year 0; None if empty. Special periods count as the last, and 000 as the first."""
    text = "" if pd.isna(period) else str(period)
    if not text.strip("0"):
        return None
    if len(text) not in (6, 7) or not (text.isascii() and text.isdigit()):
        raise LoadlightError(f'"{text}" is no period. Write it as YYYYPPP or YYYYMM.')
    year, number = int(text[:4]), int(text[4:])
    if number > per_year + 4:
        raise LoadlightError(f'"{text}" is no period of a year with {per_year}. Check it, or set "per_year".')
    return year * per_year + min(max(number, 1), per_year) - 1


def period_at(position: int, per_year: int, length: int) -> str:
    year, number = divmod(position, per_year)
    if not 1 <= year <= 9999:
        raise LoadlightError(f"The period would fall in the year {year}.")
    return f"{year:04}{number + 1:0{length - 4}}"


def _add(period: Any, count: Any, per_year: int) -> str:
    position = ordinal(period, per_year)
    if position is None:
        return period if isinstance(period, str) else ""
    steps = 0 if pd.isna(count) else operator.index(int(count) if count == int(count) else count)
    return period_at(position + steps, per_year, len(str(period)))


def _between(first: Any, last: Any, per_year: int) -> int | None:
    start, end = ordinal(first, per_year), ordinal(last, per_year)
    return None if start is None or end is None else end - start
