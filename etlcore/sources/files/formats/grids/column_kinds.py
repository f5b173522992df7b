"""Compares tables by their values, where their headers are missing or in another language."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest

_KINDS = {
    "date": re.compile(r"(\d{4}([./-])\d\d?\2\d\d?|\d\d?([./-])(\d\d?|[^\W\d]{3})\3(\d\d){1,2})([ T].*)?"),
    "number": re.compile(r"\W{0,3}\d[\d.,'\s]*\W{0,3}"),
}


def column_kinds(rows: Sequence[Sequence[str]]) -> list[str]:
    """For each column, what most of its values are: "date", "number" or "text". Blank if it has none."""
    counts = (Counter(map(_kind, filter(None, column))) for column in zip_longest(*rows, fillvalue=""))
    return [count.most_common(1)[0][0] if count else "" for count in counts]


def are_alike(one: Sequence[str], other: Sequence[str]) -> bool:
    """In any order. A column with no values may be of any kind."""
    lacking = Counter(filter(None, one)) - Counter(other)
    return len(one) == len(other) and any(other) and lacking.total() <= other.count("")


def are_nearly_alike(one: Sequence[str], other: Sequence[str]) -> bool:
    """Whether the filled columns of one are most of the other's, in their order."""
    few, many = sorted(([kind for kind in kinds if kind] for kinds in (one, other)), key=len)
    rest = iter(many)
    return 2 * len(few) > len(many) and all(kind in rest for kind in few)


def _kind(cell: str) -> str:
    return next((kind for kind, pattern in _KINDS.items() if pattern.fullmatch(cell[:50])), "text")
