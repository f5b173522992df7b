import calendar
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import Cast, Failure
from etlcore.fields import FieldType
from etlcore.formulas.language import terms
from etlcore.formulas.language.entries import Call, Group
from etlcore.formulas.language.failures import OUTSIDE_CALENDAR, failing, map_distinct
from etlcore.formulas.language.terms import DATE, TIMESTAMP, Term, char, numc
from etlcore.formulas.lookups import joins
from etlcore.formulas.patterns import Pattern

GROUP = Group("Dates and times")

_EPOCH = date(1970, 1, 1).toordinal()


@contextmanager
def _refusing(pattern: Term) -> Iterator[str]:
    try:
        yield pattern.constant or ""
    except ValueError as error:
        raise pattern.refuse(str(error)) from None


@GROUP.define(
    "DATE_FORMAT(date: date, pattern: constant)",
    "The date as text. The pattern has `YYYY`, `YY`, `MM`, `M`, `MMM` (Mar), `MMMM` (March), `DD` and `D`. "
    "An empty date gives blank.",
    "DATE_FORMAT('2024-03-02', 'DD.MM.YYYY')",
    "02.03.2024",
    rule_type="Date format",
)
def date_format(call: Call, day: Term, pattern: Term) -> Term:
    with _refusing(pattern) as text:
        form = Pattern.for_dates(text)
    return call.giving(char(form.width), form.write_dates, day)


@GROUP.define(
    "TIME_FORMAT(time: time, pattern: constant)",
    "The time as text. The pattern has `HH`, `H`, `MM` and `SS`; with `AM` the clock has twelve hours.",
    "TIME_FORMAT('134500', 'HH:MM:SS')",
    "13:45:00",
    rule_type="Time format",
)
def time_format(call: Call, time: Term, pattern: Term) -> Term:
    with _refusing(pattern) as text:
        form = Pattern.for_times(text)
    return call.giving(char(form.width), form.write_times, time)


@GROUP.define(
    "DATECONV(text: any, pattern: constant?)",
    "Reads a date by a pattern as that of `DATE_FORMAT`. With none it reads YYYYMMDD or YYYY-MM-DD, or gives "
    "a timestamp's day in UTC.",
    "DATECONV('03/02/2024', 'MM/DD/YYYY')",
    "2024-03-02",
)
def dateconv(call: Call, value: Term, pattern: Term | None = None) -> Term:
    if pattern is None and value.type in (DATE, TIMESTAMP):
        return call.giving(DATE, lambda dates: dates, terms.to_date(value, ""))
    text = terms.to_code(value, "DATECONV")
    if pattern is None:
        return call.giving(DATE, lambda dates: dates, terms.retyped(text, DATE))
    with _refusing(pattern) as form:
        return call.giving(DATE, Pattern.for_dates(form).date_reader(), text)


@GROUP.define("TODAY()", "The day of the request, the same in all its packages.", "TODAY()", "2024-03-02")
def today(call: Call) -> Term:
    return joins.today(call.node)


@GROUP.define(
    "ADD_TO_DATE(date: date, days: whole)",
    "That many days later, or earlier if negative. An empty date stays empty.",
    "ADD_TO_DATE('2024-02-28', 2)",
    "2024-03-01",
)
def add_to_date(call: Call, day: Term, days: Term) -> Term:
    def add(dates: pa.Array, counts: pa.Array) -> Cast:
        is_empty = terms.mask_of(dates.is_null())
        sums = np.asarray(dates.cast(pa.int32()).fill_null(0)) + np.clip(counts, -(2**30), 2**30)
        is_outside = ~is_empty & ((sums + _EPOCH < 1) | (sums + _EPOCH > date.max.toordinal()))

        def explain(row: int) -> Failure:
            text = f"{dates[row]} plus {counts[row]} days is outside the years 1 to 9999. Guard it with IF."
            return Failure(OUTSIDE_CALENDAR, str(dates[row]), text)

        results = pa.array(sums.astype(np.int32), mask=is_empty | is_outside)
        return Cast(results.cast(pa.date32()), failing(is_outside, explain))

    return call.giving(DATE, add, day, days)


@GROUP.define(
    "DATE_DIFF(a: date, b: date)",
    "The days from `a` to `b`, so `b` minus `a`. Empty if either is.",
    "DATE_DIFF('2024-02-01', '2024-03-01')",
    "29",
)
def date_diff(call: Call, first: Term, second: Term) -> Term:
    return call.giving(terms.dec(7), pc.days_between, first, second)


def _of_each_day(result: FieldType, part: Callable[[date], object]) -> Callable[[Call, Term], Term]:
    def convert(day: date | None) -> object:
        if result == DATE:
            return part(day) if day else None
        return str(part(day) if day else 0).zfill(result.length)

    data_type = pa.date32() if result == DATE else pa.string()
    return lambda call, day: call.giving(result, lambda dates: map_distinct(convert, data_type, dates), day)


def _quarter(day: date) -> int:
    return (day.month + 2) // 3


def _week(day: date) -> int:
    year, week, _ = day.isocalendar()
    return year * 100 + week


def _month_end(day: date) -> date:
    return day.replace(day=calendar.monthrange(day.year, day.month)[1])


_PARTS: list[tuple[str, str, FieldType, Callable[[date], object], str]] = [
    ("DATE_YEAR", "The year, as YYYY.", numc(4), lambda day: day.year, "2021"),
    ("DATE_HALFYEAR", "The half year, 1 or 2.", numc(1), lambda day: (day.month + 5) // 6, "1"),
    ("DATE_QUARTER", "The quarter, as YYYYQ.", numc(5), lambda day: day.year * 10 + _quarter(day), "20211"),
    ("DATE_QUARTER1", "The quarter, 1 to 4.", numc(1), _quarter, "1"),
    ("DATE_MONTH", "The month, as YYYYMM.", numc(6), lambda day: day.year * 100 + day.month, "202101"),
    ("DATE_MONTH2", "The month, 01 to 12.", numc(2), lambda day: day.month, "01"),
    ("DATE_WEEK", "The ISO week, as YYYYWW.", numc(6), _week, "202053"),
    ("DATE_WEEKDAY1", "The day of the week. Monday is 1.", numc(1), date.isoweekday, "5"),
    ("FIRST_DAY_OF_MONTH", "The first day of its month.", DATE, lambda day: day.replace(day=1), "2021-01-01"),
    ("LAST_DAY_OF_MONTH", "The last day of its month.", DATE, _month_end, "2021-01-31"),
]
for _name, _help, _type, _part, _result in _PARTS:
    GROUP.define(f"{_name}(date: date)", _help, f"{_name}('2021-01-01')", _result)(_of_each_day(_type, _part))

DATE_PARTS = [name for name, *_ in _PARTS]
