"""Keeps the rows that a parser finds, within the limits that all of a file's tables share."""

import pickle
from collections.abc import Iterator
from typing import Any

from etlcore.messages import MessageError
from etlcore.sources.files import causes
from etlcore.sources.files.formats import headers
from etlcore.sources.files.formats.grids.book import Merge, Row, Sheet
from etlcore.sources.files.formats.text import blocks
from etlcore.sources.files.source_file import MEGABYTE, SourceFile

MAX_BYTES = 1024 * MEGABYTE
MAX_CELLS = 30_000_000
MAX_ROWS = 5_000_000
MAX_MERGES = 2_000_000
MAX_TABLES = 1000
MAX_DEPTH = 50

_BATCH_CELLS = 20_000


class Limits:
    def __init__(self, file: SourceFile) -> None:
        self.file, self._cells, self._merges = file, 0, 0
        self.check_size(file.member.size if file.member else file.fingerprint()[1])

    def past(self, what: str, remedy: str = "Split it, or export it as CSV.") -> MessageError:
        return self.file.error(causes.PAST_LIMIT, f"The file has more than the limit of {what}. {remedy}")

    def check_size(self, size: int) -> None:
        if size > MAX_BYTES:
            raise self.past(f"{MAX_BYTES // MEGABYTE:,} MB")

    def check_piece(self, size: int) -> None:
        if size > blocks.MAX_ROW_BYTES:
            raise self.past(f"{blocks.MAX_ROW_BYTES // MEGABYTE} MB in one cell or tag", "Export it again.")

    def check_depth(self, depth: int, of: str) -> None:
        if depth > MAX_DEPTH:
            raise self.past(f"{MAX_DEPTH} {of} inside each other", "Export it as CSV or .xlsx.")

    def check_tables(self, count: int) -> None:
        if count > MAX_TABLES:
            raise self.past(f"{MAX_TABLES:,} sheets or tables")

    def check_place(self, row: int, columns: int) -> None:
        if columns > headers.MAX_COLUMNS:
            raise self.past(f"{headers.MAX_COLUMNS:,} columns", "Export fewer.")
        if row > MAX_ROWS:
            raise self.past(f"{MAX_ROWS:,} rows")

    def count_cells(self, cells: int) -> None:
        self._cells += cells
        if self._cells > MAX_CELLS:
            raise self.past(f"{MAX_CELLS:,} cells")

    def count_merge(self, merge: Merge) -> None:
        self.check_place(merge.bottom, merge.right + 1)
        self._merges += 1
        if self._merges > MAX_MERGES:
            raise self.past(f"{MAX_MERGES:,} merged cells")


class Grid:
    """Its rows are pickled in batches, in which they take a fifth of the memory."""

    def __init__(self, limits: Limits) -> None:
        self.merges: list[Merge] = []
        self.hidden_rows: set[int] = set()
        self.total_rows: set[int] = set()
        self.width = self.height = 0
        self._limits, self._cells = limits, 0
        self._batches: list[bytes] = []
        self._rows: list[Row] = []
        self._formats: list[tuple[str, ...]] = [()]  # By row. Most rows share theirs.
        self._shared: dict[tuple[str, ...], tuple[str, ...]] = {}

    def add(self, number: int, cells: list[Any], formats: tuple[str, ...]) -> None:
        self._limits.check_place(number, len(cells))
        self._limits.count_cells(max(1, len(cells)) + number - self.height - 1)
        self._put(number, cells, formats)

    def extend(self, other: "Grid", first: int) -> None:
        """Puts the other's rows below its own, from that row on."""
        shift = self.height + 1 - first
        self._limits.check_place(other.height + shift, 0)
        for number, cells in other.rows():
            if number >= first:
                self._put(number + shift, cells, other._formats[number])
        below = (merge for merge in other.merges if merge.top >= first)
        self.merges += (each._replace(top=each.top + shift, bottom=each.bottom + shift) for each in below)
        self.hidden_rows |= {number + shift for number in other.hidden_rows if number >= first}
        self.total_rows |= {number + shift for number in other.total_rows if number >= first}

    def rows(self) -> Iterator[Row]:
        for batch in self._batches:
            yield from pickle.loads(batch)
        yield from self._rows

    def sheet(self) -> Sheet:
        return Sheet(
            self.rows,
            self.merges,
            hidden_rows=self.hidden_rows,
            number_format=self._number_format,
            total_rows=self.total_rows,
        )

    def _put(self, number: int, cells: list[Any], formats: tuple[str, ...]) -> None:
        self._formats += [*[()] * (number - self.height - 1), self._shared.setdefault(formats, formats)]
        self.width, self.height = max(self.width, len(cells)), number
        self._rows.append((number, cells))
        self._cells += len(cells) + 1
        if self._cells >= _BATCH_CELLS:
            self._batches.append(pickle.dumps(self._rows))
            self._rows, self._cells = [], 0

    def _number_format(self, row: int, column: int) -> str:
        formats = self._formats[row] if row < len(self._formats) else ()
        return formats[column] if column < len(formats) else ""
