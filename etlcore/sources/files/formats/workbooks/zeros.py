"""Tells a formula's true result 0 from the 0, or the empty text, that a program saves for want of one."""

import re
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cached_property

from etlcore.messages import MessageError
from etlcore.sources.files.formats.grids.book import Sheet
from etlcore.sources.files.formats.workbooks.calculation import (
    Calculation,
    Cells,
    Formula,
    Place,
    UnknownError,
    sums_its_column,
)
from etlcore.sources.files.totals.words import ANY_LABEL

NO_RESULT = "a formula with no result"  # As programs write it that cannot calculate.

_NOISE = 1e-7
_PARTICULARS = re.compile(r'[0-9.]+|"[^"]*"')  # What differs between the rows of one calculation.


class Formulas:
    """Those of one sheet, noted from the top."""

    def __init__(self, awaits_results: bool = False) -> None:
        self.awaits_results = awaits_results  # Whether the workbook asks to be calculated.
        self.empty: set[Place] = set()  # The zeros that are empty texts.
        self._zeros: dict[Place, Formula] = {}
        self._last_results: dict[Hashable, int] = {}  # The row, by kind of formula.
        self._calculated_rows: set[int] = set()

    def add_result(self, place: Place, text: str = "") -> None:
        self._last_results[self._kind(place, text)] = place[0]
        if "TODAY(" not in text and "NOW(" not in text:  # Spreadsheets work these out in any case.
            self._calculated_rows.add(place[0])

    def add_zero(self, place: Place, formula: Formula, is_empty: bool = False) -> None:
        self._zeros[place] = formula
        if is_empty:
            self.empty.add(place)

    @cached_property
    def unchecked(self) -> dict[Place, Formula]:
        """A spreadsheet that has calculated a cell has also calculated those above it."""
        return {
            place: formula
            for place, formula in self._zeros.items()
            if self.awaits_results or place[0] > self._last_results.get(place[1], 0)
        }

    def doubted(self, unknown: list[Place], has_false_zeros: bool) -> list[Place]:
        """Those of the zeros that cannot be worked out for which no other result vouches."""
        kinds = {place: self._kind(place, formula.text) for place, formula in self._zeros.items()}
        among_results = {kind for place, kind in kinds.items() if place[0] < self._last_results.get(kind, 0)}
        if self.awaits_results or has_false_zeros:
            return [place for place in unknown if kinds[place] not in among_results]
        return [
            place
            for place in unknown
            if kinds[place] not in self._last_results and place[0] not in self._calculated_rows
        ]

    def _kind(self, place: Place, text: str) -> Hashable:
        return (place[1], _PARTICULARS.sub("", text)) if self.awaits_results else place[1]


def with_zeros_checked(name: str, opened: Callable[[str], tuple[Sheet, Formulas]]) -> Sheet:
    """A zero that is certainly false becomes an error, and one that nothing tells of is doubted."""
    sheet, formulas = opened(name)
    if not formulas.unchecked:
        return sheet

    def cells(other: str) -> Cells | None:
        try:
            found, its = (sheet, formulas) if other == name else opened(other)
        except (KeyError, MessageError):  # It lies in another workbook, or is too large.
            return None
        return Cells(found.filled_rows, its.unchecked)

    calculation, false, unknown = Calculation(cells), [], []
    for place in formulas.unchecked:
        try:
            result = calculation.result(name, place)
        except UnknownError:
            unknown.append(place)
            continue
        is_zero = isinstance(result, float) and abs(result) < _NOISE
        if result is not None and not (result == "" if place in formulas.empty else is_zero):
            false.append(place)
    doubted = formulas.doubted(unknown, bool(false)) if unknown else []
    totals = _totals(sheet, formulas, doubted)
    # A total of 0 would disagree with the records, where one with no result is passed over.
    for row, column in [*false, *(totals if formulas.awaits_results or false else ())]:
        sheet.errors[row] = sheet.errors.get(row, {}) | {column: NO_RESULT}
    return replace(sheet, doubted=set(doubted) - totals)


def _totals(sheet: Sheet, formulas: Formulas, doubted: list[Place]) -> set[Place]:
    counts = Counter(column for _, column in doubted)
    lone = [place for place in doubted if counts[place[1]] == 1] if formulas.awaits_results else []
    last = max((number for number, _ in sheet.filled_rows()), default=0) if lone else 0
    sums = {place for place in doubted if sums_its_column(formulas.unchecked[place], place)}
    return sums | {place for place in lone if place[0] == last and _is_labelled(sheet, last)}


def _is_labelled(sheet: Sheet, line: int) -> bool:
    cells = next(row for number, row in sheet.filled_rows() if number == line)
    return any(isinstance(cell, str) and re.search(ANY_LABEL, cell) for cell in cells)
