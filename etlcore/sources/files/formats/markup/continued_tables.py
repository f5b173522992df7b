"""Joins the tables that are one list: a report starts one on each page, with or without its header."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from etlcore.sources.files.formats.grids.book import is_filled
from etlcore.sources.files.formats.markup.grid import Grid, Limits
from etlcore.sources.files.formats.markup.html_tables import Table

_TOP_ROWS = 10
_FIGURE = re.compile(r"\W{0,3}\d[\d.,:/' -]*\W{0,3}")
_PAGE = re.compile(r"(?i)\b(page|seite|blatt|p[aá]gina|strona|continued|fortsetzung|suite)\b")
# "Page" alone may be a customer's name.
_FOOT = re.compile(
    r"(?i)(printed|created|generated|gedruckt|erstellt|imprimé)\b.{0,60}\b(page|seite) \d+"
    r"( ?(of|von|sur|/) ?\d+)?"
    r"|[\d\W]{0,30}(page|seite) \d+ (of|von|sur) \d+"
)

Cells = tuple[Any, ...]


@dataclass
class List:
    first: Table
    top_rows: set[Cells]  # The header is among them.
    tables: int = 1

    @property
    def grid(self) -> Grid:
        return self.first.grid


class Lists:
    def __init__(self, limits: Limits) -> None:
        self.found: list[List] = []
        self.feet = 0  # Tables that only number a page.
        self._limits = limits
        self._by_width: dict[tuple[int, int], List] = {}  # The latest, by its depth too.

    def add(self, table: Table) -> None:
        filled = ((number, tuple(row)) for number, row in table.grid.rows() if any(map(is_filled, row)))
        if not (top := list(islice(filled, _TOP_ROWS))):
            return
        if not top[1:] and _FOOT.fullmatch(" ".join(str(cell) for cell in top[0][1] if is_filled(cell))):
            self.feet += 1
            return
        most = max(_count(row) for _, row in top)
        number, header = next(each for each in top if 2 * _count(each[1]) > most)
        shape = table.depth, len(header)
        is_header = table.has_th or not any(map(_is_figure, header))
        same = (each for each in reversed(self.found) if header in each.top_rows)
        if is_header and (earlier := next(same, None)):
            # Under another heading, the same columns may hold the budget in place of the actuals.
            joined = (
                earlier if table.is_sap_list or _is_same_heading(earlier.first.label, table.label) else None
            )
            first = number
        else:
            joined, first = self._by_width.get(shape) or self._but_for_blanks(table, is_header), 1
            joined = joined if joined and _goes_on(joined, table, is_header) else None
        if joined:
            joined.grid.extend(table.grid, first)
            joined.tables += 1
        else:
            self.found.append(joined := List(table, {row for _, row in top if 2 * _count(row) > most}))
            self._limits.check_tables(len(self.found))
        self._by_width[shape] = joined

    def _but_for_blanks(self, table: Table, is_header: bool) -> List | None:
        """The list just before it, if empty cells at the rows' ends are all that their widths differ by."""
        if is_header or not self.found or (last := self.found[-1]).first.depth != table.depth:
            return None
        return (
            last if max(map(_reach, last.top_rows)) == max(_reach(r) for _, r in table.grid.rows()) else None
        )


def _goes_on(earlier: List, table: Table, is_header: bool) -> bool:
    """For a table of the same width that does not repeat the header."""
    if not is_header:
        # Under a heading of its own, it may hold pending transactions below the booked ones.
        return table.is_sap_list or _is_same_heading(earlier.first.label, table.label)
    return not table.has_th and (earlier.first.has_th or earlier.grid.height == 1)


def _is_same_heading(first: str, later: str) -> bool:
    words = [re.sub(r"[\d\W]+", "", label) for label in (first, later)]
    return not words[1] or words[0] == words[1] or bool(_PAGE.search(later))


def _reach(row: Sequence[Any]) -> int:
    return max((at for at, cell in enumerate(row, 1) if is_filled(cell)), default=0)


def _count(row: Cells) -> int:
    return sum(map(is_filled, row))


def _is_figure(cell: Any) -> bool:
    return not isinstance(cell, str) or bool(_FIGURE.fullmatch(cell))
