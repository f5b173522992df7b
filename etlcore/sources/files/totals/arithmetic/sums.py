"""Which marked rows are the sums of which others."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from etlcore.rounding import ROUNDED_AS_SHOWN
from etlcore.sources.files.totals.marks import Mark, Scan
from etlcore.sources.files.totals.shapes import Shape

_FLOAT_NOISE = 1e-14


@dataclass(frozen=True, eq=False)
class Block:
    """A marked row, or one for each currency, which are then taken together."""

    marks: tuple[Mark, ...]

    @property
    def first(self) -> Mark:
        return self.marks[0]

    @property
    def shape(self) -> Shape:
        return self.first.shape

    @property
    def is_labelled(self) -> bool:
        return self.shape == Shape.LABELLED

    @property
    def is_coded(self) -> bool:
        """A total that repeats a code, such as that of the company."""
        return self.shape == Shape.REPEATING and self.first.has_whole_label

    @cached_property
    def amounts(self) -> np.ndarray:
        return np.sum([mark.amounts for mark in self.marks], 0)

    @cached_property
    def is_filled(self) -> np.ndarray:
        return np.logical_or.reduce([np.isfinite(mark.values) for mark in self.marks])


class Sum(NamedTuple):
    amounts: np.ndarray
    rows: int

    def minus(self, other: "Sum") -> "Sum":
        return Sum(self.amounts - other.amounts, self.rows - other.rows)


def blocks_of(marks: Sequence[Mark]) -> list[Block]:
    """From the end, as only a block's first row need say what it sums."""
    groups: list[list[Mark]] = []
    for mark in reversed(marks):
        if groups and _goes_on_in(mark, groups[-1]):
            groups[-1].insert(0, mark)
        else:
            groups.append([mark])
    return [Block(tuple(group)) for group in reversed(groups)]


def _goes_on_in(mark: Mark, group: list[Mark]) -> bool:
    below = group[0]
    if below.index != mark.index + 1 or Shape.RECORD in (mark.shape, below.shape):
        return False
    is_new = bool(mark.measures and below.measures) and all(mark.measures != each.measures for each in group)
    return is_new and (below.shape == Shape.BARE or (mark.shape, mark.label) == (below.shape, below.label))


def sum_of(blocks: Sequence[Block], width: int) -> Sum:
    marks = [mark for block in blocks for mark in block.marks]
    return Sum(sum((mark.amounts for mark in marks), np.zeros(width)), len(marks))


class Arithmetic:
    def __init__(self, scan: Scan) -> None:
        self.scan, figures = scan, scan.figures
        self._precision = np.array([each.precision for each in figures])
        self._is_declared = np.array([each.is_declared for each in figures])
        self._is_amount = self._is_declared & ~np.array([each.is_whole for each in figures])
        # A workbook adds up the digits that it hides, and the records are read without them.
        self._is_rounded = any(kind == ROUNDED_AS_SHOWN for kind, _ in scan.file.log.findings)

    def without(self, blocks: Sequence[Block]) -> Sum:
        """That of all other rows."""
        return Sum(self.scan.sums, self.scan.count).minus(sum_of(blocks, len(self._precision)))

    def equals(self, block: Block, rows: Sum) -> np.ndarray:
        """For each figure."""
        tolerance = self._precision * (rows.rows + 1 if self._is_rounded else 1)
        tolerance = tolerance + self.scan.file.source.total_tolerance * bool(block.first.label)
        tolerance = np.maximum(tolerance, _FLOAT_NOISE * self.scan.sizes)
        return block.is_filled & (abs(block.amounts - rows.amounts) <= tolerance)

    def differs(self, block: Block, rows: Sum) -> np.ndarray:
        """The figures that are neither the sum nor what a total has instead: an average, a year, a count."""
        amounts, least, most = block.amounts, self.scan.least, self.scan.most
        is_between = (least < amounts) & (amounts < most)
        is_excused = (is_between & (self._is_amount | (amounts % 1 != 0))) | (
            (least == amounts) & (amounts == most)
        )
        is_excused |= block.first.echoes & ((np.arange(len(amounts)) > 0) | ~self._is_amount)
        if block.shape == Shape.LABELLED:
            is_excused |= is_between | ~self._is_declared | (~self._is_amount & (amounts == rows.rows))
        return block.is_filled & ~self.equals(block, rows) & ~is_excused

    def is_sum(self, block: Block, rows: Sum) -> bool:
        equals, amounts = self.equals(block, rows), block.amounts
        # Small counts add up by chance, so where there are amounts, one of those must.
        for telling in (self._is_amount, self._is_declared):
            if (telling & block.is_filled).any() or (
                block.shape != Shape.LABELLED and (telling & (self.scan.sizes > 0)).any()
            ):
                equals = equals & telling
                break
        # An unused column of zeros proves nothing.
        is_telling = (equals & (amounts != 0)).any() or equals[np.argmax(block.is_filled)]
        return bool(is_telling) and not self.differs(block, rows).any()

    def _near_runs(self, block: Block, here: Sum, starts: list[Sum]) -> list[Sum]:
        """One quick look at all of them, as most rows sum nothing."""
        runs = Sum(here.amounts - np.array([each.amounts for each in starts]), here.rows)
        is_near = self.equals(block, runs).any(1)
        return [here.minus(starts[at]) for at in np.flatnonzero(is_near)]

    def subtotals(self, blocks: Sequence[Block], apart: Sequence[Block], are_above: bool) -> dict[Block, int]:
        """Those that sum the records next to them, each with the number of these. `apart` are no records."""
        width, found = len(self._precision), {}
        passed = Sum(np.zeros(width), 0)
        starts = _Starts(passed)
        for block in sorted([*blocks, *apart], key=lambda each: each.first.index, reverse=are_above):
            own, position = sum_of([block], width), Sum(block.first.before, block.first.index)
            here = (self.without([block]).minus(position) if are_above else position).minus(passed)
            if block not in apart:
                runs = self._near_runs(block, here, list(starts.before(here, block)))
                run = next((run for run in runs if run.rows and self.is_sum(block, run)), None)
                if run is None:
                    if block.shape in (Shape.LABELLED, Shape.BARE, Shape.REPEATING):  # It may be a wrong one.
                        starts.add(Sum(here.amounts + own.amounts, here.rows + own.rows))
                    continue
                found[block] = run.rows
                starts.add(here)
            passed = Sum(passed.amounts + own.amounts, passed.rows + own.rows)
        return found


class _Starts:
    """Where a group may start: at the top, or after a subtotal of any level."""

    def __init__(self, top: Sum) -> None:
        self._top, self._last = top, [top]
        self._by_cents: dict[int, list[Sum]] = defaultdict(list)

    def add(self, start: Sum) -> None:
        if start.rows != self._last[-1].rows:
            self._last = [*self._last[-20:], start]
            self._by_cents[round(start.amounts[0] * 100)].append(start)

    def before(self, here: Sum, block: Block) -> Iterator[Sum]:
        yield from reversed(self._last)
        yield self._top
        yield from self._by_cents.get(round((here.amounts[0] - block.amounts[0]) * 100), [])[-20:]
