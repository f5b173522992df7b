"""What a look at one sheet finds. Rows count from 1, and columns from 0."""

from bisect import bisect_right
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from xlrd.formatting import std_format_strings

from etlcore.sources.files.formats.grids.book import Merge
from etlcore.sources.files.formats.headers import MAX_COLUMNS
from etlcore.sources.files.formats.workbooks.zeros import Formulas

MAX_SHEET_CELLS = 30_000_000
MAX_SPARSE_CELLS = 8_000_000  # One stray cell in a small file must not cost gigabytes.
UNNAMED_ERROR = "an error"

CellErrors = dict[int, dict[int, str]]  # By row, then by column.


@dataclass
class Scan:
    rows: int = 0
    columns: int = 0
    cells: int = 0  # Those that the file spells out.
    errors: CellErrors = field(default_factory=dict)  # Those that the reader does not give.
    formulas: Formulas = field(default_factory=Formulas)
    hidden_rows: set[int] = field(default_factory=set)
    merges: list[Merge] | None = None  # None where the reader gives them.
    # By column, the rows at which the number format changes, and what it changes to.
    _formats: dict[int, tuple[list[int], list[str]]] = field(default_factory=dict)

    @property
    def is_too_large(self) -> bool:
        return self.rows * self.columns > MAX_SHEET_CELLS or self.columns > MAX_COLUMNS

    @property
    def is_too_sparse(self) -> bool:
        return self.rows * self.columns > max(MAX_SPARSE_CELLS, 100 * self.cells)

    def add_error(self, row: int, column: int, shown: str) -> None:
        self.errors.setdefault(row, {})[column] = shown

    def set_format(self, row: int, column: int, code: str) -> None:
        """From this row downwards."""
        if column not in self._formats:
            self._formats[column] = [0], [""]
        starts, codes = self._formats[column]
        if code != codes[-1]:
            starts.append(row)
            codes.append(code)

    def number_format(self, row: int, column: int) -> str:
        runs = self._formats.get(column)
        return runs[1][bisect_right(runs[0], row) - 1] if runs else ""


Scanner = Callable[[str], Scan]  # Takes the name of a sheet.


def format_code(format_id: int, own_formats: Mapping[int, str]) -> str:
    return own_formats.get(format_id) or std_format_strings.get(format_id) or ""
