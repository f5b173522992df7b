"""Finds the header of a file whose fields are not known yet."""

import re
from collections.abc import Sequence

from etlcore.staging.hints import is_period

_FIGURE = re.compile(r"[^\w]*[0-9][\W0-9]*")
_MOST_TITLES = 12


def likely_header(rows: Sequence[Sequence[str]]) -> Sequence[str]:
    """Of the well-filled rows above the first record, the fullest."""
    most = max((sum(map(bool, cells)) for cells in rows), default=0)
    wide = [cells for cells in rows if sum(map(bool, cells)) > most / 2]
    # A merged title stands in each of its cells, and "Period:" begins no header.
    named = [row for row in wide if (_width(row) > 1 or most == 1) and not _is_form(row)] or wide
    above: list[Sequence[str]] = []
    for row in named[:_MOST_TITLES]:
        if not has_figure(row):
            above.append(row)
        elif above and _width(above[-1]) >= _width(row) - 1:
            break
    if not above:
        return named[0] if named else []
    best = above[0]
    for row in above[1:]:
        # A header may leave one column unnamed, so one more cell alone does not make a better one.
        if _width(row) > _width(best) + (len(above) > 3 or not any(map(has_figure, named))):
            best = row
    return best


def has_figure(row: Sequence[str]) -> bool:
    """A period, such as 2024 or 2024-01, may head a column of amounts. One date alone is a record's."""
    figures = [cell for cell in row if _FIGURE.fullmatch(cell)]
    if not all(map(is_period, figures)):
        return True
    short = [int(cell) for cell in figures if cell.isdecimal() and len(cell) < 3]
    if short and (len(short) < 3 or short != list(range(short[0], short[0] + len(short)))):
        return True
    return len(figures) == 1 and bool(re.search(r"[0-9][./-][0-9]+[./-][0-9]", figures[0]))


def _width(row: Sequence[str]) -> int:
    return len(set(filter(None, row)))


def _is_form(row: Sequence[str]) -> bool:
    labels = [cell.endswith(":") for cell in row if cell]
    return any(labels) and not all(labels)
