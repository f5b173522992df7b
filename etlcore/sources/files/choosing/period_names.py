"""File names that say which period they hold, as jan.csv and 2026-01.csv do."""

import re
from functools import lru_cache

from etlcore.sources.files.choosing.file_versions import Version

_MONTH = re.compile(
    r"(?<![a-zä])(jan|feb|m[aä]r|mrz|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])"
    r"(?:r?uary?|ch|z|il|[eiy]|ust|t|t?ember|ober)?(?![a-zä])"
)
_NUMBERED = re.compile(
    r"(?<![a-z\d])(?:[a-z]|kw|day|tag|week|month|monat|period)?\d(?![a-z\d])|(?<!\d)\d\d(?!\d)"
    r"|20\d\d|2\d[01]\d"
)
_COPY = re.compile(r"( ?\(\d+\)| - (copy|kopie))+$")  # As browsers and file managers add it.


def may_name_period(name: str) -> bool:
    """Unlike export.csv or ksb1.csv, under which every delivery may come."""
    return bool(_NUMBERED.search(stem_of(name)) or months_in(name))


@lru_cache(maxsize=4096)
def stem_of(name: str) -> str:
    return _COPY.sub("", Version.of(name).base)


def months_in(name: str) -> list[str]:
    return _MONTH.findall(stem_of(name))
