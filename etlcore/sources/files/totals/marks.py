"""Goes through a file's rows, adds them up, and marks those that have the shape of a total."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlcore.columns import byte_lengths, contiguous
from etlcore.fields import DEFECT, LINE, NOTATION
from etlcore.sources.files.source_file import Rows, SourceFile
from etlcore.sources.files.totals import words
from etlcore.sources.files.totals.arithmetic.figures import Figure, declared_figures, further_figures
from etlcore.sources.files.totals.shapes import Grid, RowCells, Shape
from etlcore.staging.cell_causes import Defect
from etlcore.staging.notation.canonical import Notation

_MEASURES = pa.array(sorted(words.MEASURES))


@dataclass(frozen=True, eq=False)
class Mark:
    line: int
    index: int  # Among the file's rows.
    shape: Shape
    values: np.ndarray  # For each figure.
    before: np.ndarray  # The sums of all rows above.
    echoes: np.ndarray  # The figures that a neighbour has too.
    cells: list[str]
    label: str
    measures: tuple[str, ...]  # Its currencies and units.
    is_sparse: bool
    repeats: bool
    is_posting: bool  # Whatever it may sum.
    has_whole_label: bool
    own: list[str]
    is_listed: bool  # Its label is one of the source's, or at either end of the file akin to one.

    @property
    def amounts(self) -> np.ndarray:
        return np.nan_to_num(self.values)


class Scan:
    def __init__(self, file: SourceFile, batches: Iterable[Rows], chained: Collection[int] = ()) -> None:
        """`chained` are rows to mark even though they look like records."""
        self.file, self._chained = file, np.array(sorted(chained), np.int64)
        self._labels = pa.array([each.lower() for each in file.source.total_labels], pa.string())
        self._leading: list[np.ndarray] = []
        self.figures: list[Figure] = []
        self.marks: list[Mark] = []  # With the first and the last row, whatever their shape.
        self.count = self.unreadable = self.body_line = self.last_line = 0
        self._fullest = 0
        self._above: list[str] = []
        self._filled: Counter[int] = Counter()  # By column.
        for rows in batches:
            if rows.table.num_rows:
                self._add(rows)
        self._label_ends()

    @property
    def leading(self) -> np.ndarray:
        """Each row's value of the likeliest figure."""
        return np.concatenate(self._leading)

    def stands_apart(self, mark: Mark) -> bool:
        """Whether a row has words of its own but no code, and lacks a cell that describes every other row."""
        figures = {each.column for each in self.figures if each.is_declared}
        lacking = (at for at, cell in enumerate(mark.cells) if not cell.strip("-–—") and at not in figures)
        is_only_one = any(self._filled[at] == self.count - 1 for at in lacking)
        return is_only_one and bool(mark.own) and not any(map(words.is_code, mark.own))

    def _label_ends(self) -> None:
        """A listed "Total January" stands for "Total February" too, in one row of a file that lacks it."""
        found = {cell.lower() for mark in self.marks if mark.is_listed for cell in mark.cells}
        unused = [each for each in self.file.source.total_labels if each.lower() not in found]
        for at in (-1, 0) if self.count > 1 else ():
            mark = self.marks[at]
            if mark.is_listed or mark.is_posting or mark.has_whole_label or np.isnan(mark.values).all():
                continue
            for listed, cell in product(unused, [mark.label, *mark.own]):
                if words.are_akin(listed, cell):
                    self.marks[at] = replace(mark, shape=Shape.LABELLED, label=cell, is_listed=True)
                    unused.remove(listed)
                    break

    def _start(self, columns: list[pa.Array], notation: Notation) -> None:
        structure = self.file.structure
        self.figures = declared_figures(structure) + further_figures(structure, columns, notation)
        self.sums, self.sizes = np.zeros(len(self.figures)), np.zeros(len(self.figures))
        self.summands = np.zeros(len(self.figures), np.int64)  # The values that are not zero.
        self.least, self.most = self.sums + np.nan, self.sums + np.nan  # Of the plain records.
        self._above = [""] * len(columns)

    def _add(self, rows: Rows) -> None:
        table = rows.table
        columns = [contiguous(table[name]) for name in self.file.structure.names] + rows.others()
        notation = Notation.parse(table[NOTATION][0].as_py())
        if not self.count:
            self._start(columns, notation)
        blanks = [pa.repeat("", table.num_rows)] * (len(self._above) - len(columns))
        columns = [each.fill_null("") for each in columns + blanks]
        self._above += [""] * (len(columns) - len(self._above))
        defects = contiguous(table[DEFECT])
        is_starred = _mask(pc.starts_with(defects, Defect.TOTALS.title).fill_null(False))
        is_broken = _mask(defects.is_valid()) & ~is_starred
        grid = self._grid(columns, notation)
        grid.values[:, is_broken] = np.nan
        self._mark(rows, columns, grid, is_starred)
        is_filled = grid.is_word.copy()
        is_filled[[each.column for each in self.figures]] |= np.isfinite(grid.values)
        self._filled.update(dict(enumerate(is_filled.sum(1).tolist())))
        declared = [each.column for each in self.figures if each.is_declared]
        self.unreadable += int((is_broken | (grid.is_word & ~grid.is_label)[declared].any(0)).sum())
        self.count += table.num_rows
        self.body_line, self.last_line = rows.body_line, rows.last_line
        self._above = [each[-1].as_py() for each in columns]

    def _grid(self, columns: list[pa.Array], notation: Notation) -> Grid:
        length = len(columns[0])
        is_word = np.array([byte_lengths(each) > 0 for each in columns])
        values = np.empty((len(self.figures), length))
        for at, figure in enumerate(self.figures):
            values[at] = figure.values(columns[figure.column], notation)
            is_number = np.isfinite(values[at])
            if not figure.is_declared:
                is_number[1:] &= np.diff(values[at]) != 1  # Rows are numbered so.
            if (is_word[figure.column] & ~is_number).any():
                is_word[figure.column] &= ~is_number & ~_matches(columns[figure.column], r"^[-–\s€$£]*$")
            else:
                is_word[figure.column] = False
        is_own, is_label, is_measure = (np.zeros_like(is_word) for _ in range(3))
        measures = {name.casefold() for each in self.file.structure for name in (each.currency, each.unit)}
        names = [name.casefold() for name in self.file.structure.names]
        for at in np.flatnonzero(is_word.any(1)).tolist():
            coded = columns[at].dictionary_encode()
            codes = coded.indices.to_numpy()
            is_word[at] &= ~_matches(coded.dictionary, "^[-–—]+$")[codes]  # Reports fill empty cells so.
            is_listed = _mask(pc.is_in(pc.utf8_lower(coded.dictionary), self._labels))
            is_label[at] = (_matches(coded.dictionary, words.ANY_LABEL) | is_listed)[codes]
            is_declared = at < len(names) and names[at] in measures
            is_measure[at] = is_word[at] & (is_declared | _mask(pc.is_in(coded.dictionary, _MEASURES))[codes])
            is_new = np.append(columns[at][0].as_py() != self._above[at], codes[1:] != codes[:-1])
            is_own[at] = is_word[at] & ~is_measure[at] & ~is_label[at] & is_new & np.append(is_new[1:], True)
        return Grid(values, is_word, is_own, is_label, is_measure)

    def _mark(self, rows: Rows, columns: list[pa.Array], grid: Grid, is_starred: np.ndarray) -> None:
        values, filled, own = grid.values, grid.is_word.sum(0), grid.is_own.sum(0)
        self._fullest = max(self._fullest, filled.max())
        is_sparse = filled < self._fullest
        has_figure = np.isfinite(values).any(0)
        is_named = (own == 1) & (filled - grid.is_measure.sum(0) == 1)
        is_shaped = is_starred | grid.is_label.any(0) | (is_sparse & ((own == 0) | is_named))
        is_chained = np.isin(np.arange(len(own)) + self.count, self._chained)
        is_marked = has_figure & (is_shaped | is_chained)
        amounts = np.nan_to_num(values)
        before = self.sums[:, None] + np.cumsum(amounts, 1) - amounts
        self.sums, self.sizes = self.sums + amounts.sum(1), self.sizes + abs(amounts).sum(1)
        self.summands += np.count_nonzero(amounts, 1)
        if self.figures:
            self._leading.append(amounts[0].copy())
        is_record = ~is_marked
        if self.marks and self.marks[-1].shape == Shape.RECORD and self.marks[-1].index:
            self.marks.pop()  # It was the last row only so far.
        chosen = np.union1d(np.flatnonzero(is_marked), [0, len(filled) - 1])
        cells = zip(*(each.take(chosen).to_pylist() for each in columns), strict=True)
        lines = rows.table[LINE].to_numpy()
        for row, own_cells in zip(chosen.tolist(), map(list, cells), strict=True):
            index, beside = self.count + row, [at for at in (row - 1, row + 1) if 0 <= at < len(filled)]
            look = RowCells(self.file, grid, row, own_cells)
            neighbour = [each[beside[0]].as_py() for each in columns] if beside and look.own else self._above
            shape = Shape.RECORD
            if is_marked[row] and is_shaped[row]:
                shape = Shape.LABELLED if is_starred[row] else look.shape(is_sparse[row], index, neighbour)
            if is_chained[row] and shape == Shape.RECORD and not look.may_be_posting(neighbour):
                shape = Shape.FULL
            is_record[row] = shape == Shape.RECORD
            if is_record[row] and index and row < len(filled) - 1:
                continue
            mark = Mark(
                int(lines[row]),
                index,
                shape,
                values[:, row].copy(),
                before[:, row].copy(),
                (values[:, beside] == values[:, [row]]).any(1),
                own_cells,
                "*" if is_starred[row] else look.label,
                tuple(look.of(grid.is_measure)),
                bool(is_sparse[row]),
                bool(look.repeated),
                look.is_posting(neighbour),
                look.has_whole_label or bool(is_starred[row]),
                look.own,
                look.is_listed,
            )
            self.marks.append(mark)
        self.least = np.fmin(self.least, np.fmin.reduce(values[:, is_record], 1, initial=np.nan))
        self.most = np.fmax(self.most, np.fmax.reduce(values[:, is_record], 1, initial=np.nan))


def _mask(flags: pa.Array) -> np.ndarray:
    return flags.to_numpy(zero_copy_only=False)


def _matches(cells: pa.Array, pattern: str) -> np.ndarray:
    return _mask(pc.match_substring_regex(cells, pattern))
