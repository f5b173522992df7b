"""Finds subtotals by their figures alone, where they look just like records: in a pivot table, or a P&L."""

import numpy as np

_TELLING_DIGITS = 3  # Small or round numbers add up by chance.


def chained_rows(values: np.ndarray) -> set[int]:
    """The rows of a system of sums that takes in all others, but for a grand total at its other end."""
    cents, rows = cents_of(values), np.arange(len(values))
    chains = [
        [int(order[at]) for at in chain]
        for order in (rows, rows[1:], rows[::-1], rows[-2::-1])
        for least in (2, 1)
        if (chain := _chain(cents[order], least))[1:] and chain[-1] == len(order) - 1
    ]
    return set(next(iter(chains), ())) or _carried_rows(cents)


def _carried_rows(cents: np.ndarray) -> set[int]:
    """Those that carry the sum of all records above to a next page."""
    chain = _chain(cents, 2)
    records = cents.copy()
    records[chain] = 0
    sums = np.cumsum(records)
    carried = {at for at in chain if cents[at] == sums[at] and is_telling(cents[at] / 100)}
    return carried if len(carried) > 1 else set()


def starts_like_a_chain(values: np.ndarray) -> bool:
    """For the first rows of a longer file, which end within a group."""
    cents = cents_of(values)
    is_header = is_telling(values[0]) and np.isin(np.cumsum(cents)[2:], cents[0] * np.array([2, 3])).any()
    return bool(is_header) or any(is_telling(values[at]) for at in _chain(cents, 2))


def is_telling(value: float) -> bool:
    return digits_of(value) >= _TELLING_DIGITS


def digits_of(value: float) -> int:
    return len(f"{abs(value):.2f}".replace(".", "").strip("0"))


def cents_of(values: np.ndarray) -> np.ndarray:
    return np.rint(np.clip(values, -1e12, 1e12) * 100).astype(np.int64)


def _chain(cents: np.ndarray, least: int) -> list[int]:
    """Rows that sum at least so many records, from the top or from an earlier such row."""
    if not ((np.cumsum(cents) == 2 * cents) & (cents != 0)).any():
        return []
    found, starts, total, records, has_group = [], {0: 0}, 0, 0, False
    for row, value in enumerate(cents.tolist()):
        summed = records - starts.get(total - value, records)
        if value and summed >= least:
            found.append(row)
            starts[total], has_group = records, has_group or summed > 1
        else:
            total, records = total + value, records + (value != 0)
    return found if has_group else []
