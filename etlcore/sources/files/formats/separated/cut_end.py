"""Notices a file that was cut off within its last cell, which leaves a row with all its cells."""

import re
from collections.abc import Sequence

import pyarrow.compute as pc

from etlcore.fields import DEFECT, LINE, Field
from etlcore.sources.files.formats.separated.layout import Layout
from etlcore.sources.files.formats.text.blocks import Text
from etlcore.sources.files.source_file import Rows, SourceFile, counted, joined

_FEWEST_OTHERS = 3
_FEWEST_FILLED = 10  # Before an empty cell is odd.
_COMPARED_ROWS = 2000
_OPEN_NUMBER = r"[-($€£]*[0-9.,' ]*"


class LastCell:
    """Of a last line that has no line end. `last` are the file's last batches."""

    def __init__(self, file: SourceFile, layout: Layout, last: Sequence[Rows], text: Text) -> None:
        self._file, self._is_quoted = file, text.open_text.endswith('"')
        pairs = zip(file.structure, layout.positions, strict=True)
        self._field = next((field for field, at in pairs if at == layout.width - 1), None)
        self._cells: list[str] = []  # Its column. Empty if the line is no row.
        if text.open_line and last:
            self._rows = rows = joined([each.tail(_COMPARED_ROWS) for each in last])
            if rows.table.num_rows and rows.table[LINE][-1].as_py() == text.open_line:
                column = rows.table[self._field.name] if self._field else rows.others()[-1]
                self._cells = [each or "" for each in column.to_pylist()]

    def unlike_the_rows(self) -> str:
        """What shows in the file alone that its last number is cut."""
        field, file = self._field, self._file
        if self._is_quoted or file.source.skip_footer or not (self._cells and field and field.type.is_number):
            return ""
        row, above = self._rows.table[-1:].to_pylist()[0], self._rows.table[:-1]
        if row[DEFECT] or not re.fullmatch(_OPEN_NUMBER, self._cells[-1]):
            return ""
        lacking = (name for name in file.structure.names if name != field.name and not row[name])
        if any(pc.all(pc.not_equal(above[name], "")).as_py() for name in lacking):
            return ""  # A trailer, such as a count of the rows.
        return _unlike_the_rows(field, self._cells[-1], self._cells[:-1])

    def is_whole(self) -> bool:
        if not self._cells or self._rows.table[DEFECT][-1].as_py():
            return False
        if self._is_quoted:
            return True
        cell, filled = self._cells[-1], list(filter(None, self._cells[:-1]))
        if not cell:
            return len(self._cells) > 1 and not filled
        if all(re.fullmatch(f"{_OPEN_NUMBER}[-)]?", each) for each in (cell, *filled)):
            return _is_whole_number(self._field, cell, filled)
        is_known = cell in filled and not any(each.startswith(cell) for each in set(filled) - {cell})
        return is_known or (len(filled) > 1 and set(map(len, filled)) == {len(cell)})


def _unlike_the_rows(field: Field, cell: str, cells: list[str]) -> str:
    """What shows that the program which wrote `cells` would not have written this one."""
    filled = list(filter(None, cells))
    if field.type.kind == "int" or len(filled) < _FEWEST_OTHERS:
        return ""
    if not (cell or len(filled) == len(cells) >= _FEWEST_FILLED):
        return ""
    if not (mark := _decimal_mark(field, filled)):
        return ""
    own, others = _decimals(cell, mark), [_decimals(each, mark) for each in filled]
    fewest, most = min(map(len, others)), max(map(len, others))
    padded = {len(each) for each in others if each.endswith("0")}
    # A zero at the end shows that the program writes that many decimals, whatever the value.
    if len(own) < fewest and fewest in padded:
        return f"the rows above have {'at least ' * (fewest < most)}{counted(fewest, 'decimal')}"
    if cell.endswith(mark) and not any(each.endswith(mark) for each in filled):
        return "no row above ends with its decimal mark"
    if own.endswith("0") and len(own) < most and not (padded or fewest):
        return "the rows above leave off zeros at the end"
    return ""


def _is_whole_number(field: Field | None, cell: str, filled: list[str]) -> bool:
    """It is if it has all the decimals of its column, or the one length that all others have."""
    if cell.endswith(("-", ")")) or any(each.endswith("-") for each in filled):
        return len(cell) > 1 and cell.endswith(("-", ")"))
    if mark := _decimal_mark(field, [*filled, cell]):
        most = max(len(_decimals(each, mark)) for each in (*filled, cell))
        return len(_decimals(cell, mark)) >= max(most, min(field.type.scale or 0, 2) if field else 2)
    return not (field and field.type.kind == "dec") and set(map(len, filled)) == {len(cell)}


def _decimal_mark(field: Field | None, cells: list[str]) -> str:
    """Empty if none shows. Three digits behind a mark may be thousands."""
    found = (re.search(r"([.,])([0-9]+)[^0-9]*$", cell) for cell in cells)
    has_three = field is not None and field.type.scale == 3
    return next((each[1] for each in found if each and (len(each[2]) != 3 or has_three)), "")


def _decimals(cell: str, mark: str) -> str:
    found = re.search(f"[{mark}]([0-9]+)[^0-9]*$", cell)
    return found[1] if found else ""
