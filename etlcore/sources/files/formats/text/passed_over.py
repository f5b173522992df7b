"""Accounts for the lines of a text that are no records."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from etlcore.sources.files import causes
from etlcore.sources.files.source_file import LISTED_OF_EACH_KIND, SourceFile, counted
from etlcore.staging.cells import BLANKS

_SHOWN_OF_A_LINE = 1000


class PassedOver:
    def __init__(self, file: SourceFile) -> None:
        self.file = file
        self._counts: Counter[str] = Counter()
        self._first_lines: dict[str, int] = {}

    def add(self, kind: str, lines: Sequence[int] | np.ndarray) -> None:
        if len(lines):
            self._counts[kind] += len(lines)
            self._first_lines.setdefault(kind, int(lines[0]))

    def add_titles(self, kind: str, texts: pa.Array, indices: np.ndarray, first_line: int) -> None:
        self.add(kind, indices + first_line)
        for index in indices[:LISTED_OF_EACH_KIND].tolist():
            self.file.leave_out(first_line + index, "title", [texts[index].as_py().strip(BLANKS)])

    def report(self) -> None:
        parts = [
            f"{counted(count, kind)} (first on line {self._first_lines[kind]})"
            for kind, count in self._counts.items()
        ]
        if parts:
            self.file.say(causes.PASSED_OVER, f"Not records: {', '.join(parts)}.")


def title_pattern(line: str) -> str:
    """What stays the same in a title from page to page."""
    return re.sub(r"[\d\s]+", " ", line).strip()


def with_line(defect: str, line: str) -> str:
    return f"{defect} The line reads: {line[:_SHOWN_OF_A_LINE]}{'…' if len(line) > _SHOWN_OF_A_LINE else ''}"
