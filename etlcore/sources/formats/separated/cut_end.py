"""Notices a file that was cut off within its last number, which leaves a row with all its cells."""

import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.fields import DEFECT, LINE, Field
from etlcore.fitting import quoted
from etlcore.messages import MessageLog
from etlcore.sources import causes
from etlcore.sources.formats.separated.layout import Layout
from etlcore.sources.source_file import Rows, SourceFile, counted

_FEWEST_OTHERS = 3
_FEWEST_FILLED = 10  # Before an empty cell is odd.
_COMPARED_ROWS = 2000


def check_last_number(file: SourceFile, layout: Layout, last: Sequence[Rows], open_line: int) -> None:
    """`last` are the last batches of a file that ends within a cell, with no line end."""
    fields = [
        field for field, at in zip(file.structure, layout.positions, strict=True) if at == layout.width - 1
    ]
    table = pa.concat_tables(rows.table for rows in last)
    if file.source.skip_footer or not (fields and table.num_rows and fields[0].type.is_number):
        return
    field, row, above = fields[0], table.slice(table.num_rows - 1).to_pylist()[0], table[:-1]
    cell = row[field.name]
    if row[LINE] != open_line or row[DEFECT] or not re.fullmatch(r"[-($€£]*[0-9.,' ]*", cell):
        return
    lacking = (name for name in file.structure.names if name != field.name and not row[name])
    if any(pc.all(pc.not_equal(above[name], "")).as_py() for name in lacking):
        return  # A trailer, such as a count of the rows.
    cells = [each or "" for each in above[field.name][-_COMPARED_ROWS:].to_pylist()]
    sign = _unlike_the_rows(field, cell, cells)
    if not sign and _had_line_ends(file.log) and _may_go_on(field, cell, cells):
        sign = "the source's earlier files all had a line end"
    if sign:
        text = (
            f"The file may be cut off. Its last line has no line end, and ends with {quoted(cell)} in "
            f"{field.name}, where {sign}. Copy or export it again. "
            "If the value is right, set the request green."
        )
        file.say(causes.CUT_OFF, text, open_line)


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


def _had_line_ends(log: MessageLog) -> bool:
    """The files of one request may well come from several programs, so it takes more of those."""
    if any(each.unended for each in (log.habits, *log.earlier_habits)):
        return False
    return log.habits.ended >= _FEWEST_OTHERS or any(each.ended for each in log.earlier_habits)


def _may_go_on(field: Field, cell: str, cells: list[str]) -> bool:
    """A number is whole if it has all the decimals of its column, or the one length that all others have."""
    filled = list(filter(None, cells))
    if not cell:
        return bool(filled) or not cells
    if mark := _decimal_mark(field, [*filled, cell]):
        most = max(len(_decimals(each, mark)) for each in (*filled, cell))
        return len(_decimals(cell, mark)) < max(most, min(field.type.scale or 0, 2))
    return field.type.kind != "int" or set(map(len, filled)) != {len(cell)}


def _decimal_mark(field: Field, cells: list[str]) -> str:
    """Empty if none shows. Three digits behind a mark may be thousands."""
    found = (re.search(r"([.,])([0-9]+)[^0-9]*$", cell) for cell in cells)
    return next((each[1] for each in found if each and (len(each[2]) != 3 or field.type.scale == 3)), "")


def _decimals(cell: str, mark: str) -> str:
    found = re.search(f"[{mark}]([0-9]+)[^0-9]*$", cell)
    return found[1] if found else ""
