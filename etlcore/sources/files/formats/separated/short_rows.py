"""Tells a row that leaves off columns which no field takes from one that has lost a separator or its end.

The longer rows at the top of the file show what each column holds.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import quoted
from etlcore.sources.files.formats.masks import mask
from etlcore.staging.cells import unlike

_MANY = 10
# Both Python and Arrow match these. A cell is of the first kind that fits, or else text.
_KINDS = {
    "date": r"[0-9]{1,4}[-./][0-9]{1,2}[-./](?:[0-9]{4}|[0-9]{1,2})(?:[ T][0-9:.]+Z?)?",
    "number": r"[-+($€£]*[0-9][0-9.,' ]*[-)]?",
}


def kind_of(cell: str) -> str:
    return next((kind for kind, pattern in _KINDS.items() if re.fullmatch(pattern, cell)), "text")


def _decimals(cell: str) -> int:
    return len(match[1]) if (match := re.search(r"[.,]([0-9]+)[-)]?$", cell)) else 0


@dataclass(frozen=True)
class Column:
    kinds: frozenset[str]
    shortest: int
    longest: int
    decimals: frozenset[int]
    is_fixed: bool  # All its cells are of one length.

    @classmethod
    def of(cls, cells: Sequence[str]) -> "Column":
        filled = [cell for cell in cells if cell]
        lengths = set(map(len, filled))
        return cls(
            frozenset(map(kind_of, filled)),
            min(map(len, cells), default=0),
            max(lengths, default=0),
            frozenset(map(_decimals, filled)),
            len(lengths) == 1 < len(filled),
        )

    def fits(self, cell: str) -> bool:
        return not cell or not self.kinds or kind_of(cell) in self.kinds

    def misfits(self, cells: pa.Array) -> np.ndarray:
        """The opposite of `fits`, for many cells."""
        is_left = mask(pc.not_equal(cells, "")) & bool(self.kinds)
        misfits = np.zeros(len(cells), bool)
        for kind, pattern in _KINDS.items():
            is_kind = is_left & ~mask(unlike(cells, pattern))
            misfits |= is_kind & (kind not in self.kinds)
            is_left &= ~is_kind
        return misfits | (is_left & ("text" not in self.kinds))

    def is_usual(self, cell: str) -> bool:
        if not cell:
            return not self.shortest
        if self.kinds == {"text"}:
            return not self.is_fixed or len(cell) == self.longest
        return self.fits(cell) and (
            not self.kinds or (len(cell) <= self.longest and _decimals(cell) in self.decimals)
        )

    def is_whole(self, cell: str) -> bool:
        """Whether the cell cannot be the start of a longer one."""
        has_decimals = self.kinds == {"number"} and self.decimals == {_decimals(cell)} != {0}
        return has_decimals or ((self.is_fixed or self.kinds == {"date"}) and len(cell) == self.longest)


class ShortRows:
    def __init__(self, sample: Sequence[Sequence[str]], fewest: int, width: int) -> None:
        """A row needs `fewest` cells for the fields, and has `width` when it is full."""
        self.fewest, self.width = fewest, width
        self._sample = [row for row in sample if fewest <= len(row) <= width]
        self._counts = Counter(map(len, self._sample))
        self._columns: dict[int, list[Column]] = {}

    def columns(self, count: int) -> list[Column]:
        """As the rows with more than `count` cells show them."""
        if count not in self._columns:
            rows = [row for row in self._sample if len(row) > count]
            cells = ([row[at] for row in rows if at < len(row)] for at in range(count + 1))
            self._columns[count] = list(map(Column.of, cells))
        return self._columns[count]

    def is_rare(self, count: int, in_block: int, block_rows: int) -> bool:
        """Whether rows with that many cells are the exception beside those with one more."""
        longer = self._counts[count + 1]
        return (
            longer > 0
            and self._counts[count] <= max(1, longer / _MANY)
            and in_block <= max(1, block_rows / _MANY)
        )

    def damage(self, cells: Sequence[str], is_rare: bool, is_open: bool) -> str:
        """Why the row must not load, or nothing. `is_open` is for a last line that has no line end."""
        if is_open and self._is_cut_off(cells):
            return "It is the last and has no line end, so the file may have been cut off."
        if len(cells) == 1 and (is_rare or not self.columns(1)[0].fits(cells[0])):
            return "It has no separator."
        at = self._lost_separator(cells, is_rare)
        return "" if at is None else f"A separator seems to be missing at {quoted(cells[at])}."

    def _lost_separator(self, cells: Sequence[str], is_rare: bool) -> int | None:
        """The index of a cell that looks like two, with the cells after it looking like their neighbours'."""
        columns, longer = self.columns(len(cells)), self._counts[len(cells) + 1]
        misfits = is_unusual = False
        for at in reversed(range(len(cells))):
            cell, own, following = cells[at], columns[at], columns[at + 1]
            misfits |= not own.fits(cell)
            is_unusual |= not own.is_usual(cell)
            is_suspect = misfits or (is_rare and (longer >= _MANY or (is_unusual and longer > 1)))
            # After the last declared column nothing moves, so there the cell itself must look wrong.
            shows = at + 1 < self.fewest or not own.is_usual(cell) or len(cell) > own.longest
            is_last = at + 1 == len(cells)
            if at < self.fewest and is_suspect and shows and _may_be_both(cell, own, following, is_last):
                return at
            if not following.fits(cell):
                break
        return None

    def is_broken_in_two(self, first: Sequence[str], second: Sequence[str], is_rare: bool) -> bool:
        """Whether two short rows are one, with a line break in a cell that has no quotes."""
        if len(first) + len(second) != self.width + 1:
            return False
        columns = self.columns(self.width - 1)
        fits_behind = all(map(Column.fits, columns[len(first) :], second[1:]))
        return fits_behind and (is_rare or not all(map(Column.fits, columns, second)))

    def _is_cut_off(self, cells: Sequence[str]) -> bool:
        others = sum(number for count, number in self._counts.items() if count < self.width) - 1
        if others < 1:
            return True
        rows = [row[self.fewest - 1] for row in self._sample if row != cells]
        return len(cells) == self.fewest and not Column.of(rows).is_whole(cells[-1])


def _may_be_both(cell: str, first: Column, second: Column, is_last: bool) -> bool:
    has_text = any(each.kinds == {"text"} and each.shortest for each in (first, second))
    if not (first.kinds or second.kinds) or (is_last and not second.kinds):
        return not cell and not is_last
    return len(cell) >= first.shortest + second.shortest and (kind_of(cell) == "text" or not has_text)
