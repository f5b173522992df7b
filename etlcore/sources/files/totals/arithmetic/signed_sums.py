"""Reads a column of figures as a P&L, in which a result adds or subtracts the rows and results above it."""

from collections.abc import Iterator
from functools import cache
from itertools import product
from math import log10
from typing import NamedTuple

import numpy as np

_LEAST_KEPT, _KEPT_IN_ALL = 24, 3000  # Readings, after each row and after all together.
_FREELY_SIGNED = 6  # Of more terms, those that are added stand together.
_MOST_SIGNED = 80
_ROWS_BELOW = 3  # Such as a margin, or the earnings per share.


class Result(NamedTuple):
    row: int
    terms: int
    subtracts: bool
    freedom: float  # The digits that would agree by chance, as so many choices of signs were tried.


class Reading(NamedTuple):
    terms: tuple[float, ...] = ()  # What no result has taken in yet.
    are_results: tuple[bool, ...] = ()
    results: tuple[Result, ...] = ()

    @property
    def freedom(self) -> float:
        return sum(each.freedom for each in self.results) + len(self.terms) - 1


def readings(values: np.ndarray, tolerance: float) -> list[Reading]:
    """Those whose results take in every row, but for a few at the end.

    A cost may equal the profit so far by chance, so each result is also tried as a record.
    """
    kept, whole, most = [Reading()], [], max(_LEAST_KEPT, _KEPT_IN_ALL // len(values))
    for row, value in enumerate(values.tolist()):
        results = [each for reading in kept for each in _as_result(reading, row, value, tolerance)]
        if row >= len(values) - 1 - _ROWS_BELOW:
            whole += [each for each in results if all(each.are_results)]
        if value:
            kept = [Reading((*terms, value), (*flags, False), found) for terms, flags, found in kept]
        kept = sorted(results + kept, key=lambda each: each.freedom)[:most]
    return whole


def _as_result(reading: Reading, row: int, value: float, tolerance: float) -> Iterator[Reading]:
    terms, are_results = np.array(reading.terms), reading.are_results
    sums = np.cumsum(terms[::-1])
    # By the number of terms. Leaving out a zero proves nothing, so that reading comes second.
    found = {int(at) + 1: 0.3 for at in np.flatnonzero(abs(2 * terms[::-1] - sums - value) <= tolerance)}
    found |= {int(at) + 1: 0.0 for at in np.flatnonzero(abs(sums - value) <= tolerance)}
    for count in range(3, min(len(terms), _MOST_SIGNED) + 1):
        if count not in found and (count == len(terms) or are_results[-count]):
            signed = signed_sums(terms[-count:])
            if (abs(signed - value) <= tolerance).any():
                found[count] = log10(len(signed))
    for count, freedom in found.items():
        result = Result(row, count, freedom > 0, freedom + 0.1 * (not value))
        yield Reading(
            (*reading.terms[:-count], value), (*are_results[:-count], True), (*reading.results, result)
        )


def signed_sums(terms: np.ndarray) -> np.ndarray:
    """The first term is always added."""
    if len(terms) <= _FREELY_SIGNED:
        return terms[0] + _signs(len(terms) - 1) @ terms[1:]
    sums = np.cumsum(terms)
    starts, ends = np.triu_indices(len(terms), 1)
    return 2 * terms[0] - sums[-1] + 2 * (sums[ends] - sums[starts])


@cache
def _signs(count: int) -> np.ndarray:
    return np.array(list(product((1, -1), repeat=count)))
