"""Finds the figures that are worked out from those before them, and weighs them against chance."""

from collections.abc import Callable, Sequence
from enum import IntEnum
from math import gcd, lgamma, log
from typing import NamedTuple

import numpy as np

from etlcore.sources.files.totals.arithmetic.signed_sums import signed_sums

_MOST_TERMS = 200  # Of a row that is not called a sum.
_MOST_SIGNED = 6
_LEAST_STEPS = 50  # 19.99 and 39.98 make 59.97 in three steps, which tells nothing.
LARGEST_RATIO = 100 * 100  # In cents.
_BY_CHANCE = 0.001


class Role(IntEnum):
    """What a row's label says."""

    NONE = 0
    SUM = 1  # Perhaps: "Total North", but "Total Energies" too.
    RESULT = 2
    BALANCE = 3
    ASIDE = 4  # A ratio, or a part of the row above. No sum takes it in.
    LEFT_OUT = 5


class Hit(NamedTuple):
    row: int
    start: int  # The first row that it takes in.
    records: int
    chance: float
    ratio: int | None = None  # A row that it passes over, right below an earlier result.


class _Term(NamedTuple):
    cents: int
    start: int
    row: int
    records: int = 1


def is_beyond_chance(hits: Sequence[Hit], tried: int) -> bool:
    """Whether so many hits among so many rows would be rare, by Poisson's distribution."""
    if not hits:
        return False
    expected = tried * sum(each.chance for each in hits) / len(hits)
    return expected < len(hits) and len(hits) * log(expected) - lgamma(len(hits) + 1) < log(_BY_CHANCE)


class Walk:
    """Goes down a column. A row that is worked out takes the place of its terms, for later ones."""

    def __init__(self, cents: list[int], roles: list[int], is_posting: Callable[[int, int], bool]) -> None:
        """`is_posting` is given a row and its nearest term."""
        self._cents, self._roles, self._is_posting = cents, roles, is_posting
        self._unit = (
            1 if any(c % 100 for c, role in zip(cents, roles, strict=True) if role < Role.ASIDE) else 100
        )

    def hits(self, with_unlabelled: bool) -> list[Hit]:
        self._terms: list[_Term] = []
        self._sums, self._places = [0], {0: 0}
        self._has_result, found = False, []
        for row, (cents, role) in enumerate(zip(self._cents, self._roles, strict=True)):
            if not cents or role == Role.ASIDE:
                continue
            hit = self._labelled(row) if role else self._unlabelled(row) if with_unlabelled else None
            if hit:
                found.append(hit)
                self._has_result = len(self._cents) <= _MOST_TERMS  # In a statement, which is short.
            if hit or role != Role.LEFT_OUT:
                self._push(_Term(cents, hit.start, row, hit.records) if hit else _Term(cents, row, row))
        return found

    def _push(self, term: _Term) -> None:
        self._terms.append(term)
        self._sums.append(self._sums[-1] + term.cents)
        self._places[self._sums[-1]] = len(self._terms)

    def _take(self, row: int, place: int, chance: float, ratio: int | None = None) -> Hit | None:
        if self._is_posting(row, self._terms[-1].row):
            return None
        hit = Hit(
            row, self._terms[place].start, sum(each.records for each in self._terms[place:]), chance, ratio
        )
        del self._terms[place:], self._sums[place + 1 :]
        return hit

    def _unlabelled(self, row: int) -> Hit | None:
        """Only the very sum will do."""
        cents, count = self._cents[row], len(self._terms)
        before = self._sums[-1] - cents
        place = self._places.get(before, count)
        if not count - _MOST_TERMS <= place < count - 1 or self._sums[place] != before:
            return self._past_a_ratio(row) if self._has_result else None
        steps = abs(cents) // gcd(*(each.cents for each in self._terms[place:]))
        if steps < _LEAST_STEPS or self._cents.count(cents) > 1:
            return None
        runs = self._sums[-1] - np.array(self._sums[-_MOST_TERMS - 1 : -2])
        return self._take(row, place, _near(runs, cents) / steps)

    def _labelled(self, row: int) -> Hit | None:
        if not self._terms:
            return None
        last = self._terms[-1]
        hit = self._signed(row)
        if hit or self._roles[last.row] != Role.BALANCE or last.start < last.row or len(self._terms) < 3:
            return hit or self._past_a_ratio(row)
        # An opening balance may stand between the movements and their total.
        del self._terms[-1], self._sums[-1]
        hit = self._signed(row)
        self._push(last._replace(start=hit.start) if hit else last)
        return hit

    def _signed(self, row: int) -> Hit | None:
        cents, role = self._cents[row], self._roles[row]
        terms = np.array([each.cents for each in self._terms[: -_MOST_TERMS - 1 : -1]])
        runs, counts = np.cumsum(terms), np.arange(1, len(terms) + 1)
        ways, last = [(runs, counts)], self._terms[-1]
        # Retained earnings are the assets less all else, and yet a term of the total below them.
        if role != Role.SUM or sum(self._cents[row + 1 : row + 2]) - cents not in runs:
            ways.append((2 * terms - runs, counts))
        if role == Role.SUM and last.start < last.row:  # "Net other income", below "Total other expenses".
            ways.append((-runs[:1], counts[:1]))
        if role in (Role.RESULT, Role.LEFT_OUT):  # It may balance the others, or add some and subtract some.
            ways.append((-runs, counts))
            for count in range(3, min(len(terms), _MOST_SIGNED) + 1):
                sums = signed_sums(terms[count - 1 :: -1])
                ways.append((sums, np.full(len(sums), count)))
        tried = 0
        for sums, lengths in ways:
            tried += _near(sums, cents)
            off = abs(sums - cents)
            fits = np.flatnonzero(off <= np.minimum((lengths + 1) // 2, 5) * self._unit * (lengths > 1))
            if len(fits):
                best = fits[np.argmin(off[fits])]
                step = gcd(cents, *terms[: lengths[best]].tolist())
                step = step if role == Role.SUM and lengths[best] > 1 else min(step, 10 * self._unit)
                chance = tried * (step + 2 * int(off[best])) / abs(cents)
                return self._take(row, len(self._terms) - int(lengths[best]), chance) if chance < 1 else None
        return None

    def _past_a_ratio(self, row: int) -> Hit | None:
        """A margin in a language that is not known here."""
        cents, terms = self._cents[row], self._terms
        for place in range(len(terms) - 3, max(len(terms) - 30, -1), -1):
            result, ratio = terms[place : place + 2]
            if result.start < result.row:
                since = self._sums[-1] - self._sums[place + 2]
                fits = abs(ratio.cents) <= LARGEST_RATIO and abs(cents - result.cents) == abs(since)
                return self._take(row, place, 2 * self._unit / abs(cents), ratio.row) if fits else None
        return None


def _near(sums: np.ndarray, cents: int) -> int:
    """How many of the sums are of a figure's size, so that they might have been it."""
    return max(int((abs(sums - cents) <= abs(cents) / 2).sum()), 1)
