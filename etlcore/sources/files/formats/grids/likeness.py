"""Tells whether another sheet or table may hold records too, by its header or by its values."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest

from etlcore.sources.files.formats import headers
from etlcore.sources.files.formats.grids.book import Book
from etlcore.sources.files.formats.grids.choice import SMALL_ROWS, Chosen, fits
from etlcore.sources.files.formats.grids.column_kinds import are_alike, are_nearly_alike, column_kinds
from etlcore.sources.files.source_file import SourceFile
from etlcore.sources.files.totals.words import ANY_LABEL

_SUMMARY = re.compile(rf"{ANY_LABEL}|:$|\b(balance|sol?de|page|seite)\b|saldo|kontostand")
_FIGURES = {"date", "number"}


@dataclass(frozen=True)
class Records:
    """Those of the sheet that is read."""

    file: SourceFile
    book: Book
    chosen: Chosen

    def may_be_in(self, other: Chosen) -> bool:
        if self._has_most_columns(other) or self.go_on_in(other):
            return True
        rows = _full(other.top.texts)
        if (
            not _has_figures(rows[:1])
            and self._is_distinct
            and are_alike(self._kinds, column_kinds(rows[1:]))
        ):
            return True  # Under a header in another language.
        is_comparable = self.book.part == "table" or self._is_distinct
        return is_comparable and self._is_later(other) and self._is_nearly_alike(rows)

    def go_on_in(self, other: Chosen) -> bool:
        """Whether it comes later, has no header, and has such values in the same columns."""
        rows = _full(other.top.texts)
        if not (self.file.source.header and self._is_later(other) and _has_figures(rows[:1])):
            return False
        if self._has_most_columns(other):
            return False
        pairs = list(zip_longest(self._kinds, column_kinds(rows), fillvalue=""))
        same = [one for one, two in pairs if one and one == two]
        is_shifted = any(two and not one for one, two in pairs[len(self._header) :]) or any(
            one in _FIGURES and two and one != two for one, two in pairs[1:]
        )
        if is_shifted or 3 * len(same) < 2 * sum(map(bool, self._kinds)) or not _FIGURES & {*same}:
            return False
        # A cover's or a summary's labels and figures line up with any table of texts and amounts.
        is_plain = len(same) > 2 or "date" in same or len(rows) > SMALL_ROWS or self.book.part == "table"
        return is_plain and (bool(_without_summaries(rows)) or ("date" in same and len(same) > 2))

    @cached_property
    def _header(self) -> list[str]:
        return self.chosen.top.names[self.chosen.top.header_index() or 0]

    @cached_property
    def _kinds(self) -> list[str]:
        top = self.chosen.top
        return column_kinds(top.texts[(top.header_index() or 0) + 1 if self.file.source.header else 0 :])

    @property
    def _is_distinct(self) -> bool:
        """Whether a table is unlikely to have such columns by chance."""
        return {*self._kinds} >= _FIGURES and sum(map(bool, self._kinds)) > 2

    def _is_later(self, other: Chosen) -> bool:
        return self.book.names.index(other.name) > self.book.names.index(self.chosen.name)

    def _found(self, other: Chosen) -> int:
        index = other.top.header_index()
        wanted = headers.wanted_names(self.file.structure)
        return 0 if index is None else headers.count_found(wanted, other.top.names[index])

    def _has_most_columns(self, other: Chosen) -> bool:
        """With rows below them. Half will do if it has as many columns in all."""
        top, wanted = other.top, headers.wanted_names(self.file.structure)
        if (index := top.header_index()) is None:
            return False
        if not (self.file.source.header and wanted):
            return top.width == self.chosen.top.width and fits(self.file, top)
        is_as_wide = sum(map(bool, top.names[index])) == sum(map(bool, self._header))
        return index + 1 < len(top.lines) and 2 * self._found(other) + is_as_wide > len(wanted)

    def _is_nearly_alike(self, rows: list[list[str]]) -> bool:
        """For one without a header, whose columns need not line up."""
        if not (records := _without_summaries(rows)):
            return False
        if not any(self._kinds):  # The header may stand in a table of its own.
            most = max(sum(map(bool, row)) for row in rows)
            return _has_figures(rows[:1]) and 2 * most > len(self.chosen.top.likely_columns())
        is_headed = not _has_figures(rows[:1]) if _has_figures(records) else len(records) < 2
        return not is_headed and are_nearly_alike(self._kinds, column_kinds(records))


def _full(rows: list[list[str]]) -> list[list[str]]:
    most = max(sum(map(bool, row)) for row in rows)
    return [row for row in rows if 2 * sum(map(bool, row)) > most]


def _without_summaries(rows: list[list[str]]) -> list[list[str]]:
    return [row for row in rows if not any(map(_SUMMARY.search, row))]


def _has_figures(rows: list[list[str]]) -> bool:
    return not _FIGURES.isdisjoint(column_kinds(rows))
