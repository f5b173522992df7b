"""Fiscal year variants (T009) and the days on which their periods end (T009B)."""

import calendar
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import Cast, quoted
from etlcore.following.asked import HIGH, LOW, Asked
from etlcore.formulas.language.failures import NO_FISCAL_PERIOD, RowError, map_distinct
from etlcore.formulas.lookups.matching import groups

_YEAR_SHIFTS = {"": 0, "0": 0, "00": 0, "+0": 0, "1": 1, "+1": 1, "1+": 1, "-1": -1, "1-": -1}


class _End(NamedTuple):
    month: int
    day: int
    period: int
    year_shift: str


class _Stretch(NamedTuple):
    """The days of one period within one calendar year."""

    first: date
    last: date
    fiscal_year: int
    period: int


_MONTH_ENDS = [_End(month, 31, month, "0") for month in range(1, 13)]


@dataclass
class Variant:
    """Its methods raise RowError for a day or a period that it does not have."""

    name: str
    periods: int
    special_periods: int
    ends: dict[int, list[_End]]  # By calendar year; those under 0 serve every year.
    _stretches: dict[int, list[_Stretch]] = field(default_factory=dict, init=False)

    def period_of(self, day: date) -> tuple[int, int]:
        """The fiscal year and the period."""
        for stretch in self._stretches_in(day.year):
            if day <= stretch.last and 1 <= stretch.fiscal_year <= date.max.year:
                return stretch.fiscal_year, stretch.period
        raise self._lacks(day, f"period for {day}")

    def days_of(self, year: int, period: int) -> tuple[date, date]:
        """The first and the last. Period 0 counts as the first period, and special ones as the last."""
        wanted = (year, min(max(period, 1), self.periods))
        years = range(max(year - 1, 1), min(year + 1, date.max.year) + 1)
        found = [
            one
            for near in years
            for one in self._stretches_in(near)
            if (one.fiscal_year, one.period) == wanted
        ]
        if not found or period > self.periods + self.special_periods:
            raise self._lacks(f"{year:04}{period:03}", f"period {period:03} in {year:04}")
        return found[0].first, found[-1].last

    def _stretches_in(self, year: int) -> list[_Stretch]:
        if year not in self._stretches:
            stretches: list[_Stretch] = []
            for end in sorted(self.ends.get(year) or self.ends.get(0, [])):
                last = self._last_day(year, end)
                if not stretches or stretches[-1].last < last:
                    first = stretches[-1].last + timedelta(1) if stretches else date(year, 1, 1)
                    stretches.append(_Stretch(first, last, year + _YEAR_SHIFTS[end.year_shift], end.period))
            self._stretches[year] = stretches
        return self._stretches[year]

    def _last_day(self, year: int, end: _End) -> date:
        if not 1 <= end.month <= 12 or not end.day or end.year_shift not in _YEAR_SHIFTS:
            text = f"Correct the month, day or year shift of period {end.period:03} of {self.name} in T009B."
            raise RowError(NO_FISCAL_PERIOD, self.name, text)
        return date(year, end.month, min(end.day, calendar.monthrange(year, end.month)[1]))

    def _lacks(self, value: object, what: str) -> RowError:
        text = f"The fiscal year variant {self.name} has no {what}. See the stores T009 and T009B."
        return RowError(NO_FISCAL_PERIOD, value, text)


class FiscalVariants:
    def __init__(self, table: Callable[[str], pa.Table], note: Callable[[Asked], None]) -> None:
        self._table, self._note = table, note

    def variant(self, name: str) -> Variant:
        if name not in self._variants:
            text = f"There is no fiscal year variant {quoted(name)}. Add it to the stores T009 and T009B."
            raise RowError(NO_FISCAL_PERIOD, name, text)
        return self._variants[name]

    def periods(self, dates: pa.Array, variants: pa.Array) -> Cast:
        """YYYYPPP for each date."""

        def period(day: date | None, name: str) -> str:
            return "{:04}{:03}".format(*self.variant(name).period_of(day) if day else (0, 0))

        self._note_years(variants, pc.year(dates).fill_null(0), reach=0)
        return map_distinct(period, pa.string(), dates, variants)

    def months(self, periods: pa.Array, variants: pa.Array) -> Cast:
        """YYYYMM for each YYYYPPP: the month of the period's middle day."""

        def month(period: str, name: str) -> str:
            if not int(period):
                return "000000"
            first, last = self.variant(name).days_of(int(period[:4]), int(period[4:]))
            middle = first + (last - first) // 2
            return f"{middle.year:04}{middle.month:02}"

        self._note_years(variants, pc.utf8_slice_codeunits(periods, 0, 4).cast(pa.int64()), reach=1)
        return map_distinct(month, pa.string(), periods, variants)

    def _note_years(self, variants: pa.Array, years: pa.Array, reach: int) -> None:
        """The periods of those calendar years, and the ones that serve every year."""
        group_of_row, examples = groups([variants, years])
        key, own = {"PERIV": variants.take(examples)}, np.asarray(years.take(examples))
        self._note(Asked.by_rows("T009", ["XKALE", "XJABH", "ANZBP", "ANZSP"], key).shared(group_of_row))
        for low, high in ((own - reach, own + reach), (own * 0, own * 0)):
            asked = Asked.by_rows("T009B", ["POPER", "RELJR"], key | {LOW: low, HIGH: high}, "BDATJ")
            self._note(asked.shared(group_of_row))

    @cached_property
    def _variants(self) -> dict[str, Variant]:
        ends: dict[str, dict[int, list[_End]]] = {}
        for row in self._table("T009B").to_pylist():
            end = _End(int(row["BUMON"]), int(row["BUTAG"]), int(row["POPER"]), row["RELJR"].strip())
            ends.setdefault(row["PERIV"], {}).setdefault(int(row["BDATJ"]), []).append(end)
        variants = {}
        for row in self._table("T009").to_pylist():
            name, own = row["PERIV"], ends.get(row["PERIV"], {})
            own = {year: found for year, found in own.items() if bool(year) == bool(row["XJABH"].strip())}
            own = {0: _MONTH_ENDS} if row["XKALE"].strip() else own
            variants[name] = Variant(name, int(row["ANZBP"]) or 12, int(row["ANZSP"]), own)
        return variants
