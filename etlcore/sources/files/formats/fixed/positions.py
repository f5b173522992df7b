"""Where the columns of fixed-width text stand."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

MAX_POSITION = 32_767
LINE_END = 2**30  # The stop of a column that runs to the end of the line.
RULE = r"^[\s|+:]*(?:---|===|___)[-=_\s|+:]*$"

_ROOM_FOR_DIGITS = 4  # A thousand times as much, with its separator. A wide gap is there for the text.
_NUMBER = re.compile(r"[-+(]?[\d.,']*\d[-+)]?")


class Span(NamedTuple):
    """The bounds of a slice."""

    start: int
    stop: int

    def __str__(self) -> str:
        return f"{self.start + 1}-{'' if self.stop == LINE_END else self.stop}"

    def of(self, line: str) -> str:
        return line[self.start : self.stop]

    def overlaps(self, other: "Span") -> bool:
        return self.start < other.stop and other.start < self.stop


def span_of(position: str) -> Span:
    """Reads `11-20`, `11` or `11-`. Raises ValueError for anything else."""
    if not (match := re.fullmatch(r"\s*([0-9]{1,9})\s*(?:([-–])\s*([0-9]{1,9})?\s*)?", position)):
        raise ValueError(f'"{position}" is no position. Give the first and the last character, as in 11-20.')
    first, last = int(match[1]), int(match[3] or match[1])
    if not 1 <= first <= last <= MAX_POSITION:
        text = f"Characters count from 1 to {MAX_POSITION:,}, and the first comes before the last."
        raise ValueError(f'"{position}" is no position. {text}')
    return Span(first - 1, LINE_END if match[2] and not match[3] else last)


def position_faults(positions: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """The fields whose positions are wrong, each with the reason."""
    spans = []
    for name, position in positions.items() if any(positions.values()) else ():
        try:
            spans.append((span_of(position), name))
        except ValueError as error:
            yield name, str(error) if position else 'In fixed-width text, every field needs a "position".'
    for (first, other), (second, name) in pairwise(sorted(spans)):
        if first.overlaps(second):
            yield name, f"{second} overlaps {first} of {other}. A position includes its last character."


def spans_between(boundaries: Iterable[int]) -> list[Span]:
    return [Span(*pair) for pair in pairwise([0, *sorted(boundaries), LINE_END])]


def undeclared_spans(declared: Sequence[Span], boundaries: Iterable[int]) -> list[Span]:
    edges = {*boundaries, *(edge for span in declared for edge in span)} - {0, LINE_END}
    return [span for span in spans_between(edges) if not any(map(span.overlaps, declared))]


def proposed_boundaries(lines: Sequence[str]) -> list[int]:
    """For each column but the first, the number of characters before it. Columns that touch count as one."""
    lines = [line[:MAX_POSITION].rstrip() for line in lines if line.strip()]
    for line in lines:
        if re.match(RULE, line) and len(dashes := list(re.finditer(r"[-=_]+", line))) > 1:
            return [each.start() for each in dashes[1:]]
    table = _table_lines([line for line in lines if not re.match(RULE, line)])
    columns = _joined(_filled_spans(table), table)
    return [_boundary(left, right, table[1:] or table) for left, right in pairwise(columns)]


def _filled(lines: Sequence[str]) -> np.ndarray:
    width = max(map(len, lines), default=0)
    codes = "".join(line.ljust(width) for line in lines).encode("utf-32-le", "replace")
    return np.frombuffer(codes, np.uint32).reshape(len(lines), width) > ord(" ")


def _filled_spans(lines: Sequence[str]) -> list[Span]:
    edges = np.flatnonzero(np.diff(_filled(lines).any(axis=0), prepend=False, append=False)).tolist()
    return [Span(*pair) for pair in zip(edges[::2], edges[1::2], strict=True)]


def _table_lines(lines: list[str]) -> list[str]:
    """Without the titles and notes, which run across the blanks between the columns."""
    if len(lines) < 3:
        return lines
    is_filled = _filled(lines)
    columns = np.diff(is_filled, axis=1, prepend=False).sum(axis=1)
    middle = slice(len(lines) // 3, len(lines) - max(1, len(lines) // 5) if len(lines) > 3 else None)
    gaps = [Span(a.stop, b.start) for a, b in pairwise(_filled_spans(lines[middle]))]
    closed = sum((is_filled[:, slice(*gap)].all(axis=1) for gap in gaps), np.zeros(len(lines), int))
    # A title has few words, or its words stand close together.
    is_prose = np.array([not re.search(r"\S\s\s+\S", line) for line in lines])
    is_odd = (closed > len(gaps) / 2) | (is_prose & ~is_prose[middle].any()) | (columns < 2)
    is_odd |= (closed > 0) & (is_prose | (np.arange(len(lines)) < np.argmax(closed == 0) - 1))
    is_odd[middle] = False
    return [line for line, odd in zip(lines, is_odd, strict=True) if not odd]


def _joined(spans: list[Span], lines: list[str]) -> list[Span]:
    """One blank is part of a text or a heading, unless the first line and others fill both its sides."""

    def is_column(span: Span) -> bool:
        return bool(span.of(lines[0]).strip()) and any(span.of(line).strip() for line in lines[1:])

    columns = spans[:1]
    for span in spans[1:]:
        is_apart = span.start - columns[-1].stop > 1 or len(lines) == 1
        if is_apart or (is_column(span) and is_column(columns[-1])):
            columns.append(span)
        else:
            columns[-1] = Span(columns[-1].start, span.stop)
    return columns


def _boundary(left: Span, right: Span, lines: list[str]) -> int:
    """Numbers grow to the left and may gain a trailing sign. Texts grow to the right."""

    def is_right_aligned(span: Span) -> bool:
        cells = [cell for line in lines if (cell := span.of(line)).strip()]
        is_number = all(_NUMBER.fullmatch(cell.strip()) for cell in cells)
        return is_number and any(cell[0] == " " or re.search(r"[.,]\d\d?\b(?![.,])", cell) for cell in cells)

    if not is_right_aligned(right):
        return right.start
    if is_right_aligned(left):
        return left.stop + 1
    return max((left.stop + right.start + 1) // 2, right.start - _ROOM_FOR_DIGITS)
