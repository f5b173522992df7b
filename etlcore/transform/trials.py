"""Runs parts of a package by themselves, to see whether routines relate records and whether ties hold."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlcore.fields import POSITION, RECORD
from etlcore.following.asked import ANYONE, Asked, codes_of
from etlcore.formulas.lookups.matching import MISS, find_rows
from etlcore.routines.checks.habits import Habits
from etlcore.transform.samples import FEW_UNITS, SAMPLE, Samples

Relates = Literal["", "groups", "all"]


class Run(NamedTuple):
    rows: pa.Table | None
    asked: Sequence[Asked]  # By its routines.


class Trials:
    def __init__(
        self,
        staged: pa.Table,
        records: np.ndarray,
        whole: Run,
        given: Sequence[tuple[Habits, pa.Table]],
        run: Callable[[pa.Table], Run],
    ) -> None:
        """`records` are those that passed the filter, and `given` has the rows that each routine got."""
        assert whole.rows is not None
        self._staged, self._records, self._given, self._run = staged, records, given, run
        self._rows, self._asked = whole.rows.drop_columns(POSITION), whole.asked
        self.untied_stores: set[str] = set()  # A part has asked these for keys that were not tied to it.

    def relates(self, semantic_key: Sequence[str]) -> Relates:
        numbers = self._rows[RECORD]
        if numbers.null_count or (np.diff(np.asarray(numbers)) < 0).any():  # As with ctx.keep_order().
            return "all"
        if self._stand_alone(np.arange(len(self._records))):
            return ""
        self.untied_stores.clear()
        key = [
            name for name in self._staged.column_names if name.casefold() in map(str.casefold, semantic_key)
        ]
        if key and self._stand_alone(codes_of(self._staged.select(key).take(self._records - 1).columns)):
            return "groups"
        return "all"

    def _stand_alone(self, units: np.ndarray) -> bool:
        unit_of = np.full(self._staged.num_rows + 1, -1)
        unit_of[self._records] = units
        samples = Samples(unit_of, self._given)
        without_rows = np.bincount(unit_of[np.asarray(self._rows[RECORD])], minlength=samples.units) == 0
        is_wary = any(habits.looks_across for habits, _ in self._given) or any(
            each.is_inferred for each in self._asked
        )
        tried = set[bytes]()
        for part in chain(samples.parts(without_rows, is_wary), self._for_ties(samples, unit_of)):
            if part.any() and not part.all() and part.tobytes() not in tried:
                tried.add(part.tobytes())
                if not self._gives_the_same(self._records[part[units]]):
                    return False
        return True

    def _for_ties(self, samples: Samples, unit_of: np.ndarray) -> Iterator[np.ndarray]:
        """Units that are said to ask for nothing, and units that are said to ask for the same few keys."""
        for asked in self._asked:
            if not asked.is_inferred or asked.origins is None or asked.store in self.untied_stores:
                continue
            is_own = np.isin(asked.origins, self._records)
            if not is_own.any():
                continue
            units = unit_of[asked.origins[is_own]]
            yield samples.some(np.bincount(units, minlength=samples.units) == 0)
            keys = codes_of(asked.paired_keys.columns)[is_own]
            # Among many keys, any sample has few of them.
            if samples.units > FEW_UNITS and keys.max() < 4 * SAMPLE:
                yield samples.some(np.bincount(units[keys == keys[-1]], minlength=samples.units) > 0)

    def _gives_the_same(self, records: np.ndarray) -> bool:
        rows, asked = self._alone(records)
        if rows is None:
            return False
        is_in_part = np.isin(np.asarray(self._rows[RECORD]), records)
        while not _are_equal(self._rows.filter(is_in_part), rows):
            if not self._leave_out_varying():
                return False
        self.untied_stores.update(each.store for each in asked if not self._is_foreseen(each, records))
        return True

    def _alone(self, records: np.ndarray) -> Run:
        """With the records' numbers in the whole package."""
        rows, asked = self._run(self._staged.take(records - 1))
        if rows is not None:
            numbers = pa.array(records).take(pc.subtract(rows[RECORD], 1))
            rows = rows.set_column(rows.column_names.index(RECORD), RECORD, numbers)
        return Run(rows, asked)

    def _leave_out_varying(self) -> bool:
        """Whether there are columns in which the whole package differs from itself, as by a clock."""
        if not any(habits.may_vary for habits, _ in self._given):
            return False
        again = self._alone(self._records).rows
        if again is None or again[RECORD] != self._rows[RECORD]:
            return False
        varying = [name for name in self._rows.column_names if again[name] != self._rows[name]]
        self._rows = self._rows.drop_columns(varying)
        return bool(varying)

    def _is_foreseen(self, asked: Asked, records: np.ndarray) -> bool:
        foreseen = []
        for own in self._asked:
            has_fields = own.fields is None or (asked.fields is not None and asked.fields <= own.fields)
            if own.store == asked.store and own.is_whole:
                return True
            if own.shape == asked.shape and has_fields:
                is_theirs = None if own.origins is None else np.isin(own.origins, np.append(records, ANYONE))
                foreseen.append((own if is_theirs is None else own.only(is_theirs)).paired_keys)
        if asked.is_whole or not asked.paired_keys.num_rows:
            return not asked.is_whole
        return bool(foreseen) and MISS not in find_rows(
            asked.paired_keys.columns, pa.concat_tables(foreseen).columns
        )


def _are_equal(expected: pa.Table, rows: pa.Table) -> bool:
    """In the columns of `expected`. SQL may give the rows of one record in any order."""
    rows = rows.select(expected.column_names)
    if expected.num_rows != rows.num_rows or expected == rows:
        return expected.num_rows == rows.num_rows
    order = [(name, "ascending") for name in expected.column_names]
    return bool(expected.take(pc.sort_indices(expected, order)) == rows.take(pc.sort_indices(rows, order)))
