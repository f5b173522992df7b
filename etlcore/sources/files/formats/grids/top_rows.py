"""The first rows of a sheet, and the names that each would give the columns if it were the header.

A header may be several rows high, with "Actual" merged above "Q1" and "Q2". Its line is its lowest row.
"""

import re
from collections import Counter, defaultdict
from itertools import takewhile

from etlcore.sources.files.formats import headers
from etlcore.sources.files.formats.grids.book import Merge, Sheet, widened
from etlcore.sources.files.formats.grids.merges import Spanned, merged_rows
from etlcore.sources.files.formats.grids.shown import cell_text
from etlcore.sources.files.source_file import SourceFile

_MOST_TIERS = 4


class TopRows:
    def __init__(self, file: SourceFile, sheet: Sheet) -> None:
        self._file, self._declared = file, headers.declared_names(file.structure)
        rows = headers.header_candidates(file, merged_rows(sheet))
        self.lines = [line for line, _ in rows]
        self.texts = [
            ["" if isinstance(cell, Spanned) else cell_text(cell) for cell in row] for _, row in rows
        ]
        self.width = max(map(len, self.texts), default=0)
        by_top = defaultdict(list)
        for merge in takewhile(lambda merge: bool(rows) and merge.top <= rows[-1][0], sheet.merges):
            by_top[merge.top].append(merge)
        self._merges: list[list[Merge]] = [
            [merge for merge in by_top[line] if any(texts[merge.left : merge.left + 1])]
            for line, texts in zip(self.lines, self.texts, strict=True)
        ]
        self._goes_on = [self._is_upper_tier(index) for index in range(len(rows))]
        self.names = [self._names(index) for index in range(len(rows))]

    def header_index(self) -> int | None:
        return headers.header_index(self._file, list(zip(self.lines, self.names, strict=True)))

    def likely_columns(self) -> list[str]:
        """For a source that has no fields yet."""
        if not self._file.source.header:
            return headers.likely_columns(self._file, self.texts)
        if self._file.source.header_row:
            index = self.header_index()
            return [] if index is None else headers.likely_columns(self._file, [self.names[index]])
        lowest = [names for names, goes_on in zip(self.names, self._goes_on, strict=True) if not goes_on]
        return headers.likely_columns(self._file, lowest)

    def first_tier(self, index: int) -> int:
        first = index
        while first and self._goes_on[first - 1] and index - first + 1 < _MOST_TIERS:
            first -= 1
        return first

    def last_line(self, index: int, columns: list[int]) -> int:
        """Of a header whose cells in these columns may be merged downwards."""
        tiers = self._merges[self.first_tier(index) : index + 1]
        bottoms = [merge.bottom for merges in tiers for merge in merges if merge.left in columns]
        return max([self.lines[index], *bottoms])

    def _is_upper_tier(self, index: int) -> bool:
        if not self._merges[index] or index + 1 == len(self.lines):
            return False
        merges, own, below = self._merges[index], self._filled(index), self._filled(index + 1)
        line = self.lines[index + 1]
        if line > max(merge.bottom for merge in merges) + 1:
            return False
        groups = [m for m in merges if len(below.intersection(range(m.left, m.right + 1))) > 1]
        if len(own) == 1 and min(own) <= min(below, default=0):
            return False  # A title.
        if any(merge.bottom >= line for merge in merges):
            # Unlike a record's merged label, which is beside figures and dates.
            return bool(groups) or all(re.search(r"[^\W\d]", self.texts[index][at]) for at in own)
        return bool(groups) and not (own - {merge.left for merge in groups}) & below

    def _filled(self, index: int) -> set[int]:
        return {at for at, text in enumerate(self.texts[index]) if text}

    def _names(self, index: int) -> list[str]:
        tiers = range(self.first_tier(index), index + 1)
        if len(tiers) == 1:
            return self._over_values(index)
        paths: list[list[str]] = [[] for _ in range(max(len(self.texts[tier]) for tier in tiers))]
        for tier in tiers:
            texts = dict(enumerate(self.texts[tier]))
            for merge in self._merges[tier] if tier < index else ():
                columns = range(merge.left, min(merge.right + 1, len(paths)))
                texts |= {at: texts[merge.left] for at in columns if any(self.texts[index][at : at + 1])}
            for at, text in texts.items():
                paths[at] += [text] if text else []
        uses = Counter(path[-1] for path in paths if path)
        return [self._name(path, uses) if path else "" for path in paths]

    def _name(self, path: list[str], uses: Counter[str]) -> str:
        if not self._file.structure.fields:
            return path[-1] if uses[path[-1]] == 1 and re.search(r"[^\W\d]", path[-1]) else " ".join(path)
        longest_first = (" ".join(path[start:]) for start in range(len(path)))
        return next((name for name in longest_first if headers.folded(name) in self._declared), path[-1])

    def _over_values(self, index: int) -> list[str]:
        """A name that is merged across columns belongs to the only one of them that has values."""
        own, names = self.texts[index], list(self.texts[index])

        def has_values(at: int) -> bool:
            return any(any(texts[at : at + 1]) and texts != own for texts in self.texts[index + 1 :])

        for merge in self._merges[index]:
            if merge.right > merge.left and not has_values(merge.left):
                below = list(filter(has_values, range(merge.left, min(merge.right + 1, self.width))))
                if len(below) == 1:
                    names = widened(names, below[0] + 1)
                    names[below[0]], names[merge.left] = names[merge.left], ""
        return names
