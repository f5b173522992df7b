"""Turns cells into the text that a field reads, as the person who made the sheet saw them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import cast
from etlcore.fields import Field
from etlcore.messages import EXAMPLES, Finding
from etlcore.rounding import ROUNDED_AS_SHOWN, cast_rounding, rounding_finding, roundings
from etlcore.sources.files import causes
from etlcore.sources.files.formats.grids.book import Failed, Sheet
from etlcore.sources.files.formats.grids.number_formats import (
    code_format,
    decimals_of,
    is_scientific,
    look_of,
    side_of,
)
from etlcore.sources.files.formats.grids.sides import negative_rows
from etlcore.sources.files.safeguards.currency_signs import sign_of_format
from etlcore.sources.files.source_file import Look, SourceFile
from etlcore.staging.cells import BLANKS
from etlcore.staging.respellings import shown_as_code

_NUMBERS = (int, float)
_KEPT_DIGITS = 15
_LONG_CODE = 10**11
_SCIENTIFIC_DIGITS = 6  # What is left of a long code in a CSV file that Excel has saved.


def cell_text(cell: Any, is_float: bool = False) -> str:
    if isinstance(cell, str):
        return cell.strip(BLANKS)
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, _NUMBERS):
        if cell % 1 == 0 and abs(cell) <= 2**53:
            return str(int(cell))
        # A spreadsheet shows 15 digits. Those behind them are the noise of binary fractions.
        return format(Decimal(repr(cell) if is_float else f"{cell:.15g}"), "f")
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(round(abs(cell.total_seconds())), 60)
        return f"{'-' if cell.days < 0 else ''}{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    return str(cell)


class ShownColumn:
    """One field's cells in a batch of rows. `lines` tell where each value stands in the sheet."""

    def __init__(
        self, file: SourceFile, sheet: Sheet, field: Field, at: int, cells: list[Any], lines: Sequence[int]
    ) -> None:
        self._file, self._field, self._cells = file, field, cells
        self._format = lambda row: sheet.number_format(lines[row], at)
        kind, kinds = field.type.kind, set(map(type, cells))
        numbers = (row for row, cell in enumerate(cells) if type(cell) in _NUMBERS)
        self._numbers = [] if kinds.isdisjoint(_NUMBERS) else list(numbers)
        self.texts = [cell_text(cell, kind == "float") for cell in cells]
        figures = cells if field.type.is_number else []
        self.is_number = pa.array([isinstance(cell, _NUMBERS) for cell in figures])
        self.faults: dict[int, str] = {}  # By row, the end of a sentence about the field.
        if kind in ("text", "char", "numc", "int") or (kind == "dec" and not field.type.scale):
            self._find_cut_codes()
        if field.type.is_number:
            sides = {
                row: side for row in self._numbers if cells[row] and (side := side_of(self._format(row)))
            }
            for row in negative_rows(file, sheet, field, at, sides):
                self.texts[row] = cell_text(-cells[row], kind == "float")
        if kind in ("text", "char"):
            self._show_codes()
        elif kind in ("int", "dec") and self._numbers and not field.round:
            self._round()
        if kind == "int" and self._numbers:
            self._show_zeros()
        for row, cell in enumerate(cells) if Failed in kinds else ():
            if isinstance(cell, Failed):
                self.faults[row] = f"has {cell}. Correct or recalculate the cell."
        if sheet.doubted:
            self._tell_of_doubts([line for line in lines if (line, at) in sheet.doubted])

    def look(self) -> Look | None:
        """That of most of its numbers, with the most decimals that any of them shows."""
        looks = [look for row in self._numbers if (look := look_of(self._format(row)))]
        for kind, count in Counter(look.kind for look in looks).most_common(1):
            if 2 * count >= len(self._numbers):
                return max(look for look in looks if look.kind == kind)
        return None

    def currency_signs(self) -> pa.Array | None:
        """For each cell the sign that its format shows, or else its text. None if no format has a sign."""
        rows = self._numbers if self._field.type.is_number else []
        signs = {row: sign for row in rows if (sign := sign_of_format(self._format(row)))}
        return pa.array([signs.get(row, text) for row, text in enumerate(self.texts)]) if signs else None

    def tell_of_percentages(self) -> None:
        def is_percentage(row: int) -> bool:
            return (look := look_of(self._format(row))) is not None and look.kind == "percentage"

        if any(map(is_percentage, self._numbers[:EXAMPLES])):
            rows = list(filter(is_percentage, self._numbers))
            number = Decimal(self.texts[rows[0]])
            cause = f"{self._field.name} shows percentages, which are read as fractions"
            example = f"{number.scaleb(2):f}% is {number:f}"
            self._file.log.report(Finding(causes.PERCENTAGES, cause, len(rows), "value", (example,)))

    def _tell_of_doubts(self, lines: list[int]) -> None:
        if lines:
            cause = f"{self._field.name} has formulas with 0 or nothing, which may never have been calculated"
            examples = tuple(f"row {line} of {self._file.name}" for line in lines[:EXAMPLES])
            advice = (
                "Recalculate the whole file in a spreadsheet (Ctrl+Alt+F9 in Excel, Ctrl+Shift+F9 in "
                "LibreOffice) and save it. If these are the true results, set the request green."
            )
            self._file.log.report(
                Finding(causes.DOUBTFUL_ZEROS, cause, len(lines), "cell", examples, advice=advice)
            )

    def _show_codes(self) -> None:
        changes: dict[str, list[tuple[str, str]]] = {}
        for row in self._numbers:
            code, plain = code_format(self._format(row), self._cells[row]), self.texts[row]
            if code and (shown := code.show(plain)) != plain:
                self.texts[row] = shown
                changes.setdefault(code.text, []).append((plain, shown))
        for text, pairs in changes.items():
            self._file.log.report(shown_as_code(self._field, text, len(pairs), pairs[:EXAMPLES]))

    def _show_zeros(self) -> None:
        """An int drops them, but its request must know of them, as the field may have to become a text."""
        first = self._numbers[0]
        for row in self._numbers if code_format(self._format(first), self._cells[first]) else ():
            if (code := code_format(self._format(row), self._cells[row])) and (text := self.texts[row]):
                self.texts[row] = shown if (shown := code.show(text)).lstrip("0") == text else text

    def _round(self) -> None:
        """Where a cell shows no more decimals than the field has, the rest is what a formula left over."""
        field = self._field
        numbers = pc.if_else(self.is_number, pa.array(self.texts, pa.string()), "")
        typed = cast(numbers, field.type)
        if typed.failures:
            typed = replace(cast_rounding(numbers, field.type), may_be_rounded=True)
        hidden = {
            row: rounding
            for row, rounding in roundings(numbers, typed, field.type).items()
            if (decimals := decimals_of(self._format(row))) is not None and decimals <= field.type.scale
        }
        if hidden:
            cause = f"{field.name} is rounded to {field.type} where the workbook shows no more decimals"
            self._file.log.report(rounding_finding(ROUNDED_AS_SHOWN, cause, hidden))
        for row, rounding in hidden.items():
            self.texts[row] = rounding.after

    def _find_cut_codes(self) -> None:
        long = {row: self.texts[row] for row in self._numbers if self._cells[row] >= _LONG_CODE}
        digits = {row: len(text.rstrip("0")) for row, text in long.items() if text.isdecimal()}
        # A program may write a 16th digit, which no spreadsheet does. Its zeros are then true ones.
        is_exact = any(count > _KEPT_DIGITS for count in digits.values())
        is_rounded = max(digits.values(), default=0) <= _SCIENTIFIC_DIGITS
        for row in digits:
            code, text = self._format(row), long[row]
            if (look := look_of(code)) and look.kind in ("amount", "percentage"):
                continue
            if len(text) > _KEPT_DIGITS and not (is_exact and self._cells[row] <= 2**53):
                cause = f"a spreadsheet keeps only {_KEPT_DIGITS} digits of a number"
            elif is_rounded and is_scientific(code):
                cause = "its last digits were lost in scientific notation"
            else:
                continue
            remedy = "Export the column as text. If it is a figure and no code, make the field a float."
            self.faults[row] = f"has {text}, but {cause}. {remedy}"
            self.texts[row] = f"{Decimal(text).normalize():E}"  # So that no repost takes it for a code.
