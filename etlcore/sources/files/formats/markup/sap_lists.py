"""SAP's list download in HTML. A whole line may be one cell, in pieces that say where they start."""

import re
from itertools import pairwise
from typing import Any

from etlcore.sources.files.formats.grids.book import Failed
from etlcore.sources.files.formats.markup.html_cells import shown_text
from etlcore.sources.files.formats.markup.tags import unescaped

Piece = tuple[int, list[str]]  # Its first character in the line, and its text as it is written.

_PLACE = re.compile(r"""\bid\s*=\s*["']?l[0-9]{4,7}?([0-9]{3})\b""")
_FIGURE = re.compile(r"[-+]?\d[\d.,:/ -]*")
_STARS = re.compile(r"\*{1,9}")


def start_of(attributes: str) -> int | None:
    """For a <nobr>, whose id is its line and column in the list."""
    found = _PLACE.search(attributes)
    return int(found[1]) if found else None


def column_starts(pieces: list[Piece], cells: int) -> list[int] | None:
    """If the line is a header. Empty if each of its names has a cell to itself."""
    names = {start: name for start, texts in pieces if (name := shown_text("".join(texts)))}
    if len(names) < 2 or any(_FIGURE.fullmatch(name) or "   " in name for name in names.values()):
        return None
    return sorted(names) if len(names) > cells else []


def cut(pieces: list[Piece], starts: list[int]) -> list[Any]:
    """A line's cells. The first is what stands before the first column."""
    line = ""
    for start, texts in pieces:
        line = line.ljust(start) + re.sub(r"[\r\n]", "", unescaped("".join(texts))).replace("\xa0", " ")
        line = line.rstrip()
    cells: list[Any] = [line[start:end].strip() for start, end in pairwise([0, *starts, len(line)])]
    for number, start in enumerate(starts):
        if 0 < start < len(line) and " " not in line[start - 1 : start + 1]:
            cells[number] = cells[number + 1] = Failed("a value that runs across two columns")
    return cells


def is_total(cells: list[Any]) -> bool:
    return bool(cells) and isinstance(cells[0], str) and bool(_STARS.fullmatch(cells[0]))
