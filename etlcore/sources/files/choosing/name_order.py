"""The order of files by their names, in which day9.csv comes before day10.csv."""

import re
from pathlib import Path

# Longer numbers go as text, so that 20260105 < 202601051200 < 20260106.
_DIGITS = 8
# A UUID, ULID or hash is no row of numbers, and those that begin with a time sort as text.
_ID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9][0-9a-f]{11,}|0[0-9a-z]{25}"
_ID_OR_NUMBER = re.compile(f"{_ID}|([0-9]+)", re.IGNORECASE)

Turn = tuple[Path, Path]


def name_order(path: Path | str) -> Turn:
    """A key for sorting. Each number stands by itself, so 1.9 comes before 1.10."""
    padded = _ID_OR_NUMBER.sub(lambda found: found[0].zfill(_DIGITS) if found[1] else found[0], str(path))
    return Path(padded), Path(path)
