"""The shape of a row: which of its cells are its own, and whether one is a label."""

import re
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from etlcore.sources.files.source_file import SourceFile
from etlcore.sources.files.totals import words

RECORD_MODES = frozenset("NAXRDY")


class Shape(Enum):
    """By the cells that are no figures. A cell is the row's own if neither neighbour has it."""

    LABELLED = auto()  # Says "Total", and has no cell of its own besides.
    BARE = auto()  # Has no such cell.
    REPEATING = auto()  # Repeats some of its neighbour's, and leaves others empty.
    NAMED = auto()  # Has only one, which may be a label in a language that is not known here.
    FULL = auto()  # Like a record, but it has a label too, or is one of a system of sums.
    RECORD = auto()


@dataclass(frozen=True)
class Grid:
    """What is known of a batch's cells, by column and row."""

    values: np.ndarray  # For the figures only.
    is_word: np.ndarray
    is_own: np.ndarray
    is_label: np.ndarray
    is_measure: np.ndarray


class RowCells:
    def __init__(self, file: SourceFile, grid: Grid, row: int, cells: list[str]) -> None:
        self._row, self._cells = row, cells
        self.own, labels = self.of(grid.is_own), self.of(grid.is_label)
        self.label = min(labels, key=len, default="")
        self.is_listed = bool(
            {each.lower() for each in labels} & set(map(str.lower, file.source.total_labels))
        )
        self.has_whole_label = self.is_listed or bool(re.search(words.WHOLE_LABEL, self.label))
        is_other = grid.is_word[:, row] & ~(
            grid.is_own[:, row] | grid.is_label[:, row] | grid.is_measure[:, row]
        )
        self.repeated = [cells[at] for at in np.flatnonzero(is_other)]
        by_name = {name.casefold(): cell for name, cell in zip(file.structure.names, cells, strict=False)}
        self._has_mode = by_name.get(file.source.record_mode.casefold(), "").upper() in RECORD_MODES
        key = [by_name[name.casefold()] for name in file.structure.key]
        self._has_key = all(key) and any(words.is_code(cell) and cell in self.own for cell in key)

    def of(self, flags: np.ndarray) -> list[str]:
        return [self._cells[at] for at in np.flatnonzero(flags[:, self._row])]

    def shape(self, is_sparse: bool, index: int, neighbour: list[str]) -> Shape:
        # Whoever sums every column of digits gives the total cells that are longer than the dates and codes.
        owned = [pair for pair in zip(self._cells, neighbour, strict=False) if pair[0] in self.own]
        is_all_summed = is_sparse and all(own.isdigit() and len(own) > len(other) > 0 for own, other in owned)
        if self.is_listed or (self.has_whole_label and is_all_summed and not self.repeated):
            return Shape.LABELLED
        if self._has_mode or (self._has_key and not self.label):
            return Shape.RECORD
        if self.label:
            if any(map(words.is_document, self.repeated)):  # A posting's text may say "Total".
                return Shape.REPEATING if is_sparse and not self.own else Shape.FULL
            is_count = all(words.is_count(cell) or cell == str(index) for cell in self.own)
            return Shape.LABELLED if is_count and not self._has_key and not self.own[1:] else Shape.FULL
        if self.own:
            return Shape.NAMED
        return Shape.REPEATING if self.repeated else Shape.BARE

    def may_be_posting(self, neighbour: list[str]) -> bool:
        """A supplier's line sums the others of its document, and has a code or a date as they do."""
        if words.names_profit(self.own):
            return self.is_posting(neighbour)
        codes = [pair for pair in zip(self._cells, neighbour, strict=False) if pair[0] in self.own]
        has_code = any(
            len(own) == len(other) and words.is_code(own) and words.is_code(other) for own, other in codes
        )
        has_code = has_code or sum(map(words.is_code, self.own)) > 1
        return has_code or self.is_posting(neighbour) or any(map(words.is_document, self.repeated))

    def is_posting(self, neighbour: list[str]) -> bool:
        if self._has_mode:
            return True
        if self.has_whole_label:
            return False
        is_other_side = any(map(words.are_opposite_sides, self._cells, neighbour))
        is_in_document = any(map(words.is_document, self.repeated)) and any(map(words.is_code, self.own))
        return self._has_key or is_other_side or is_in_document
