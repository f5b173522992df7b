"""How a format describes its file. Rows count from 1, and columns from 0."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from etlcore.staging.cells import BLANKS

Row = tuple[int, list[Any]]  # A cell is a str ("" if empty), a number, a bool, a date, a time or a Failed.


class Failed(str):
    """What a cell shows in place of a value, such as #N/A."""


class Merge(NamedTuple):
    """Cells that show as one, both ends included. The first of them holds the value."""

    top: int
    left: int
    bottom: int
    right: int


@dataclass(frozen=True)
class Sheet:
    """What is said about a row must be in place by the time that `rows` yields it."""

    rows: Callable[[], Iterable[Row]]  # In order, from the top at each call. Empty rows may be left out.
    merges: Sequence[Merge] = ()  # In the order of their top rows.
    errors: dict[int, dict[int, str]] = field(default_factory=dict)  # Such as "#N/A", by row and column.
    hidden_rows: Collection[int] = ()
    number_format: Callable[[int, int], str] = lambda row, column: ""  # Excel's code, such as "#,##0.00".
    total_rows: Collection[int] = ()  # Those that an SAP list marks with an asterisk.
    doubted: Collection[tuple[int, int]] = ()  # The formulas that may never have been calculated.
    sides: dict[int, set[str]] = field(default_factory=dict)  # Dr and Cr by column, once they were sought.

    def filled_rows(self) -> Iterator[Row]:
        for number, row in self.rows():
            if errors := self.errors.get(number):
                row = widened(row, max(errors) + 1)
                for column, shown in errors.items():
                    row[column] = Failed(shown)
            if any(map(is_filled, row)):
                yield number, row


@dataclass(frozen=True)
class Book:
    kind: str  # For messages, such as "workbook" or "web page".
    names: Sequence[str]  # Of its sheets.
    open: Callable[[str], Sheet]  # Takes a name.
    hidden: Collection[str] = ()  # The sheets that are read only if the source names them.
    part: str = "sheet"  # What messages call one, such as "table".
    headings: dict[str, str] = field(default_factory=dict)  # The words above each table, by its name.


def is_filled(cell: Any) -> bool:
    return not isinstance(cell, str) or bool(cell.strip(BLANKS))


def widened(row: list[Any], width: int) -> list[Any]:
    """A copy."""
    return row + [""] * (width - len(row))
