"""Which parts of a package to run by themselves, to see whether their rows depend on the rest."""

from collections.abc import Iterator, Sequence
from itertools import combinations, count
from math import comb

import numpy as np
import pyarrow as pa

from etlcore.fields import CONTROL_COLUMNS, RECORD
from etlcore.following.asked import codes_of
from etlcore.routines.checks.habits import Habits

SAMPLE = 300
FEW_UNITS = 20
_GROUPS_OF_EACH_KEY = 50
_RANKS = 3


class Samples:
    """A unit is a record or a semantic group, numbered from 0. Each part is a mask over the units."""

    def __init__(self, unit_of_record: np.ndarray, given: Sequence[tuple[Habits, pa.Table]]) -> None:
        """`given` has the rows that each routine got. A record that met none has the unit -1."""
        self._unit_of, self._given = unit_of_record, given
        self.units = int(unit_of_record.max()) + 1
        self._random = np.random.default_rng(self.units)

    def parts(self, without_rows: np.ndarray, is_wary: bool) -> Iterator[np.ndarray]:
        """The cheapest first. `is_wary` is for code that may look at several records at once."""
        if self.units <= FEW_UNITS and is_wary:
            yield from _separating(self.units)
            return
        if self.units <= 2 * SAMPLE:
            is_odd = np.arange(self.units) % 2 == 1
            yield from (is_odd, ~is_odd)
        if not is_wary:
            if self.units > 2 * SAMPLE:
                yield self.some(np.ones(self.units, bool)) | self.some(without_rows)
            return
        yield self._without_partners()
        yield without_rows
        for units, groups in self._groups(of_any_field=False):
            ranks = np.arange(len(groups)) - np.searchsorted(groups, groups)
            yield from (self._mask(units[ranks % _RANKS == rank]) for rank in range(_RANKS))

    def some(self, among: np.ndarray) -> np.ndarray:
        """With the last of them, which any shift of rows would reach."""
        units = np.flatnonzero(among)
        if len(units) <= SAMPLE:
            return among
        return self._mask(np.append(self._random.choice(units, SAMPLE), units[-1]))

    def _without_partners(self) -> np.ndarray:
        """A sample with units that share a value with others, but without those, however few they are."""
        chosen, left_out = np.zeros(self.units, bool), np.zeros(self.units, bool)
        for units, groups in self._groups(of_any_field=True):
            firsts = np.flatnonzero(np.diff(groups, prepend=-1))
            lasts = np.append(firsts[1:], len(groups)) - 1
            picked = self._random.permutation(len(firsts))[:_GROUPS_OF_EACH_KEY]
            for first, last in zip(units[firsts[picked]], units[lasts[picked]], strict=True):
                if not (chosen[first] or left_out[last]):
                    chosen[last] = left_out[first] = True
        return chosen | self.some(~left_out)

    def _groups(self, of_any_field: bool) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each key, the units that share its value with another, and that value's number, in order."""
        found = []
        for habits, rows in self._given:
            fields = [name for name in rows.column_names if name not in CONTROL_COLUMNS]
            named = [[name] for name in fields if name.casefold() in habits.words]
            keys = []
            for words in habits.groupings if of_any_field else habits.comparisons:
                keys.append([name for name in fields if name.casefold() in words])
            records = np.asarray(rows[RECORD])
            is_own = records < len(self._unit_of)
            units = self._unit_of[records[is_own]]
            for key in dict.fromkeys(map(tuple, filter(None, keys + named * of_any_field))):
                pairs = np.sort(codes_of(rows.select(key).columns)[is_own] * self.units + units)
                groups, members = np.divmod(pairs[np.diff(pairs, prepend=-1) != 0], self.units)
                if (is_shared := np.bincount(groups)[groups] > 1).any():
                    found.append((members[is_shared], groups[is_shared]))
        return sorted(found, key=lambda each: len(each[0]))

    def _mask(self, units: np.ndarray) -> np.ndarray:
        return np.bincount(units, minlength=self.units) > 0


def _separating(units: int) -> Iterator[np.ndarray]:
    """The fewest parts among which each unit stands without each other one."""
    parts = next(size for size in count(2) if comb(size, size // 2) >= units)
    homes = list(combinations(range(parts), parts // 2))[:units]
    return (np.array([part in own for own in homes]) for part in range(parts))
