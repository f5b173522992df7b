"""What a look at one sheet finds."""

from collections.abc import Callable
from dataclasses import dataclass, field

MAX_SHEET_CELLS = 30_000_000
NO_RESULT = "a formula with no result"  # As programs write it that cannot calculate.
UNNAMED_ERROR = "an error"

CellErrors = dict[int, dict[int, str]]  # By row from 1, then by column from 0.


@dataclass
class Survey:
    rows: int = 0
    columns: int = 0
    errors: CellErrors = field(default_factory=dict)

    @property
    def is_too_large(self) -> bool:
        return self.rows * self.columns > MAX_SHEET_CELLS

    def add_error(self, row: int, column: int, shown: str) -> None:
        self.errors.setdefault(row, {})[column] = shown


Surveyor = Callable[[str], Survey]  # Takes the name of a sheet.
