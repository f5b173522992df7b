"""File names that say which file they are a version of, as 2026-01_v2.csv does."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePath
from typing import Self

# A bare number is no mark, as it may stand for a second part.
_WORDS = "corrected|correction|corr|korrigiert|korrektur|korr|revised|rev|updated|fixed|new|neu|final"
_MARK = re.compile(
    rf"(?:[ _.(-]+|(?<=\d))(?:(?:version|ver|v|revision|rev)[ _.-]?(\d{{1,2}})|({_WORDS})(\d?))\)?$"
)
_ENDING = re.compile(r"\.[a-z]\w*(\.(gz|bz2|xz|zst|zip))?$")


@dataclass(frozen=True)
class Version:
    base: str  # The path without its marks and its ending.
    rank: tuple[float, ...]  # Empty without a mark. A later version has a higher one.

    @classmethod
    def of(cls, path: str) -> Self:
        base, rank = _ENDING.sub("", PurePath(path).name.casefold()), list[float]()
        while (mark := _MARK.search(base)) and mark.start():
            number = mark[1] or mark[3]
            rank.insert(0, math.inf if mark[2] == "final" else int(number or 1))
            base = base[: mark.start()]
        return cls(str(PurePath(path).parent / base), tuple(rank))


def superseded(paths: Iterable[str]) -> dict[str, str]:
    """Those of which another is a later version, each with the latest."""
    versions = {path: Version.of(path) for path in paths}
    latest = {versions[path].base: path for path in sorted(versions, key=lambda path: versions[path].rank)}
    return {
        path: last
        for path, version in versions.items()
        if (last := latest[version.base]) != path and versions[last].rank
    }
