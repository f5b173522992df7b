"""Two texts side by side, with what differs marked."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import zip_longest

CONTEXT_LINES = 3
MAX_ROWS = 3000
_LONGEST_MARKED_LINE = 1000

Parts = list[tuple[str, bool]]  # Pieces of a line, each with whether it differs.


@dataclass(frozen=True)
class Side:
    number: int
    parts: Parts


@dataclass(frozen=True)
class Row:
    old: Side | None = None
    new: Side | None = None
    is_same: bool = False
    left_out: int = 0  # Stands for this many lines.


def side_by_side(old_text: str, new_text: str, is_whole: bool = False) -> list[Row]:
    old, new = (text.removesuffix("\n").split("\n") if text else [] for text in (old_text, new_text))
    rows = list(_rows(old, new, is_whole))
    return [*rows[:MAX_ROWS], Row(left_out=len(rows) - MAX_ROWS)] if len(rows) > MAX_ROWS else rows


def _rows(old: list[str], new: list[str], is_whole: bool) -> Iterator[Row]:
    for change, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        pairs = list(zip_longest(range(old_start, old_end), range(new_start, new_end)))
        if change != "equal":
            yield from (_changed(old, new, *pair) for pair in pairs)
            continue
        same = [Row(Side(i + 1, [(old[i], False)]), Side(j + 1, [(new[j], False)]), True) for i, j in pairs]
        head = CONTEXT_LINES if old_start or new_start else 0
        tail = CONTEXT_LINES if old_end < len(old) or new_end < len(new) else 0
        hidden = len(same) - head - tail
        if is_whole or hidden < 2:
            yield from same
        else:
            yield from [*same[:head], Row(is_same=True, left_out=hidden), *same[head + hidden :]]


def _changed(old: list[str], new: list[str], i: int | None, j: int | None) -> Row:
    if i is None or j is None or max(len(old[i]), len(new[j])) > _LONGEST_MARKED_LINE:
        return Row(
            None if i is None else Side(i + 1, [(old[i], False)]),
            None if j is None else Side(j + 1, [(new[j], False)]),
        )
    left, right = (re.findall(r"\w+|\W", line) for line in (old[i], new[j]))
    changes = SequenceMatcher(None, left, right, autojunk=False).get_opcodes()
    return Row(
        Side(i + 1, [("".join(left[a:b]), change != "equal") for change, a, b, _, _ in changes if b > a]),
        Side(j + 1, [("".join(right[a:b]), change != "equal") for change, _, _, a, b in changes if b > a]),
    )
