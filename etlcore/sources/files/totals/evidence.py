"""Which rows of a report are no records, judged one by one: no odd row can hide the others."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlcore.columns import contiguous
from etlcore.fields import LINE, NOTATION
from etlcore.sources.files.source_file import Rows, SourceFile
from etlcore.sources.files.totals import words
from etlcore.sources.files.totals.arithmetic.chains import cents_of
from etlcore.sources.files.totals.arithmetic.figures import declared_figures
from etlcore.sources.files.totals.arithmetic.worked_out import (
    LARGEST_RATIO,
    Hit,
    Role,
    Walk,
    is_beyond_chance,
)
from etlcore.sources.files.totals.shapes import RECORD_MODES
from etlcore.sources.files.totals.skipping import label_columns
from etlcore.staging.notation.canonical import Notation


class Reading(NamedTuple):
    labelled: int = 0  # How many of its sums are called so.
    rows: frozenset[int] = frozenset()


class Evidence:
    def __init__(self, file: SourceFile, rows: Rows, left_out: set[int]) -> None:
        """`left_out` are lines."""
        self._file, self._rows, self.count = file, rows, rows.table.num_rows
        self.columns = label_columns(file, rows)
        self.lines = rows.table[LINE].to_numpy()
        self._series = list(self._figures())
        self.roles = self._roles() if self._series else np.zeros(self.count, int)
        self.roles[np.isin(self.lines, list(left_out))] = Role.LEFT_OUT

    def worked_out(self, may_be_above: bool) -> frozenset[int]:
        """Empty unless they are beyond chance."""
        down = np.arange(self.count)
        orders = [down, down[::-1]] if may_be_above else [down]
        readings = [self._reading(cents, order) for order in orders for cents in self._series]
        return max(readings, key=lambda each: (each.labelled, len(each.rows)), default=Reading()).rows

    def called(self, *roles: Role) -> set[int]:
        """A first row is no result of others: a cash flow statement starts from the profit."""
        rows = np.flatnonzero(np.isin(self.roles, roles)).tolist()
        return {row for row in rows if (row or self.roles[0] != Role.RESULT) and not self._is_record(row)}

    @cached_property
    def cells(self) -> list[tuple[str, ...]]:
        """By row, those that are no figures."""
        return list(zip(*(cells.to_pylist() for _, cells in self.columns), strict=True)) or [()] * self.count

    def says(self, pattern: str) -> np.ndarray:
        found = np.zeros(self.count, bool)
        for coded in self._worded:
            matches = pc.match_substring_regex(coded.dictionary, pattern)
            found |= matches.to_numpy(zero_copy_only=False)[coded.indices.to_numpy()]
        return found

    @cached_property
    def _worded(self) -> list[pa.DictionaryArray]:
        coded = [cells.dictionary_encode() for _, cells in self.columns]
        return [each for each in coded if len(each.dictionary) > 1]

    def _figures(self) -> Iterator[np.ndarray]:
        """The likeliest, and debit less credit."""
        table, found = self._rows.table, []
        notation = Notation.parse(table[NOTATION][0].as_py())
        for figure in declared_figures(self._file.structure):
            cents = cents_of(np.nan_to_num(figure.values(contiguous(table[figure.field.name]), notation)))
            found += [cents] if cents.any() else []
            if found[1:]:
                break
        yield from found[:1]
        if found[1:] and ((found[0] != 0) & (found[1] != 0)).mean() < 0.5:
            yield found[0] - found[1]

    def _roles(self) -> np.ndarray:
        size = np.abs(self._series).max(0)
        is_ratio = self.says(words.RATIO) & (size <= LARGEST_RATIO)
        is_aside = is_ratio | self.says(words.PART) | (self.says(words.CHECK) & (size == 0))
        said = [is_aside, *map(self.says, (words.BALANCE, words.RESULT, words.ANY_SUM))]
        return np.select(said, [Role.ASIDE, Role.BALANCE, Role.RESULT, Role.SUM], Role.NONE)

    def _reading(self, cents: np.ndarray, order: np.ndarray) -> Reading:
        roles, rows = self.roles[order].tolist(), order.tolist()
        walk = Walk(cents[order].tolist(), roles, lambda row, term: self._is_posting(rows[row], rows[term]))
        hits = walk.hits(with_unlabelled=True)
        unlabelled = [each for each in hits if not roles[each.row]]
        if unlabelled and not is_beyond_chance(unlabelled, roles.count(Role.NONE)):
            hits, unlabelled = walk.hits(with_unlabelled=False), []
        hits = [each for each in hits if roles[each.row] != Role.LEFT_OUT]
        # A row that repeats a single record goes with the others, but proves nothing.
        labelled = [each for each in hits if roles[each.row] and each.records > 1]
        plain = [each for each in labelled if roles[each.row] != Role.SUM]
        tried = roles.count(Role.RESULT) + roles.count(Role.BALANCE)
        if not is_beyond_chance(plain, tried) and not self._are_sums(
            labelled, tried + roles.count(Role.SUM), order
        ):
            if len(unlabelled) < 2 or 2 * _covered(unlabelled) < self.count:
                return Reading()
            labelled = []
        found = (row for each in hits for row in (each.row, each.ratio) if row is not None)
        return Reading(len(labelled), frozenset(rows[row] for row in found))

    def _are_sums(self, hits: list[Hit], tried: int, order: np.ndarray) -> bool:
        """Where most rows with such words are no sums, those are names. A figure that recurs is a price."""
        sizes = abs(self._series[0][order])
        prices = set(sizes[self.roles[order] == Role.NONE].tolist())
        hits = [each for each in hits if sizes[each.row] not in prices]
        return 3 * len(hits) >= tried and is_beyond_chance(hits, tried)

    def _is_posting(self, row: int, term: int) -> bool:
        """A supplier's line sums the others of its document."""
        role, cells, others = self.roles[row], self.cells[row], self.cells[term]
        if role == Role.LEFT_OUT:
            return False
        if self._is_record(row) or not any(cells + others):
            return True
        codes = [at for at in self._varying if words.is_code(cells[at]) and not words.is_date(cells[at])]
        shared = [at for at in codes if cells[at] == others[at]]
        is_in_document = bool(shared) and (not role or shared != codes)
        return is_in_document or any(map(words.are_opposite_sides, cells, others))

    def _is_record(self, row: int) -> bool:
        """It has a record mode, or a whole key with a code."""
        by_name = {
            name.casefold(): cell for (name, _), cell in zip(self.columns, self.cells[row], strict=True)
        }
        key = [by_name.get(name.casefold(), "") for name in self._file.structure.key]
        mode = self._file.source.record_mode.casefold()
        has_key = not self.roles[row] and all(key) and any(map(words.is_document, key))
        return has_key or (bool(mode) and by_name.get(mode, "").upper() in RECORD_MODES)

    @cached_property
    def _varying(self) -> list[int]:
        """The code of the company is no document."""
        return [at for at, (_, cells) in enumerate(self.columns) if len(cells.unique()) > 1]


def _covered(hits: list[Hit]) -> int:
    return len({row for each in hits for row in range(each.start, each.row + 1)})
