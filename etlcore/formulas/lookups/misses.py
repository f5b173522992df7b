"""Lookups that found no row. They leave the light green, so they are counted and shown."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa

from etlcore.casting import as_text, quoted
from etlcore.messages import EXAMPLES, LOOKUP_MISSED, Finding

_SEARCHED_FOR_EXAMPLES = 1000


@dataclass(frozen=True)
class Misses:
    store: str
    rows: np.ndarray  # Of the package.
    keys: Callable[[np.ndarray], list[str]]  # For some indices into `rows`.


def key_examples(keys: Mapping[str, pa.Array], days: pa.Array | None, rows: np.ndarray) -> list[str]:
    rows = rows[:_SEARCHED_FOR_EXAMPLES]
    columns = [*keys.values(), *([] if days is None else [days])]
    distinct = dict.fromkeys(
        zip(*(as_text(column.take(rows)).to_pylist() for column in columns), strict=True)
    )
    return [
        key_text(dict(zip(keys, values, strict=False)), None if days is None else values[-1])
        for values in islice(distinct, EXAMPLES)
    ]


def key_text(key: Mapping[str, str], day: str | None) -> str:
    named = ", ".join(f"{name} {quoted(value)}" for name, value in key.items())
    return named if day is None else f"{named} on {day or 'an empty date'}".lstrip()


def counted(misses: Sequence[Misses], counts: np.ndarray) -> dict[str, tuple[int, list[str]]]:
    """By store, how many of the rows that count have missed, and some of their keys."""
    found = {}
    for store in dict.fromkeys(each.store for each in misses):
        has_missed, examples = np.zeros(len(counts), bool), []
        for each in (each for each in misses if each.store == store):
            own = np.flatnonzero(counts[each.rows])
            has_missed[each.rows[own]] = True
            examples += each.keys(own)
        if count := int(np.count_nonzero(has_missed)):
            found[store] = count, examples
    return found


def miss_finding(seeker: str, store: str, count: int, examples: Sequence[str], unit: str) -> Finding:
    shown = tuple(islice(dict.fromkeys(examples), EXAMPLES))
    return Finding(LOOKUP_MISSED, f'{seeker} found no row in "{store}"', count, unit, shown)
