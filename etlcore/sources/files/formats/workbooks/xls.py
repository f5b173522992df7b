"""Scans the sheets of an .xls workbook."""

import io
import re
import struct
from collections.abc import Iterator
from functools import partial

import xlrd
from xlrd.formula import FMLA_TYPE_CELL, FMLA_TYPE_SHARED, FormulaError, decompile_formula

from etlcore.sources.files.formats.workbooks.calculation import Formula, Place, column_index
from etlcore.sources.files.formats.workbooks.containers import password_error
from etlcore.sources.files.formats.workbooks.scan import Scan, Scanner, format_code
from etlcore.sources.files.formats.workbooks.zeros import Formulas
from etlcore.sources.files.source_file import SourceFile

_FORMULA, _SHARED_FORMULA, _END = 0x06, 0x4BC, 0x0A  # The records, as [MS-XLS] numbers them.
_POINTS_TO_SHARED = b"\x01"
_VOLATILE = b"\x19\x01"
_EXCEL_97 = 80


def xls_scanner(file: SourceFile, content: bytes) -> Scanner:
    try:
        return partial(_scan, _open(content))
    except TypeError as error:  # xlrd's, for a small stream that has no sectors.
        raise ValueError("a part of it is missing") from error
    except xlrd.XLRDError as error:
        if "encrypted" in str(error):
            raise password_error(file) from None
        raise


def _open(content: bytes) -> xlrd.Book:
    return xlrd.open_workbook(
        file_contents=content,
        logfile=io.StringIO(),
        on_demand=True,
        ragged_rows=True,
        formatting_info=True,
        ignore_workbook_corruption=True,  # A flaw that some exporters write and Excel accepts.
    )


def _scan(book: xlrd.Book, sheet: str) -> Scan:
    own = {number: each.format_str for number, each in book.format_map.items()}
    codes = dict(enumerate(format_code(style.format_key, own) for style in book.xf_list))
    cells, scan = book.sheet_by_name(sheet), Scan()
    scan.hidden_rows = {row + 1 for row, about in cells.rowinfo_map.items() if about.hidden}
    for row in range(cells.nrows):
        for column, kind in enumerate(cells.row_types(row)):
            if kind not in (xlrd.XL_CELL_EMPTY, xlrd.XL_CELL_BLANK):
                scan.rows, scan.columns = row + 1, max(scan.columns, column + 1)
                scan.cells += 1
            if kind == xlrd.XL_CELL_NUMBER:
                scan.set_format(row + 1, column, codes.get(cells.cell_xf_index(row, column), ""))
    if book.biff_version >= _EXCEL_97:
        _note_formulas(book, cells.number, scan.formulas)
    book.unload_sheet(sheet)
    return scan


def _note_formulas(book: xlrd.Book, sheet: int, formulas: Formulas) -> None:
    """xlrd gives a formula's result like any other value, so its records are read once more."""
    zeros, shared, place = [], {}, (0, 0)
    for kind, data in _formula_records(book, sheet):
        if kind == _SHARED_FORMULA:  # It follows the first of its cells.
            shared[struct.pack("<HH", place[0] - 1, place[1])] = _formula(book, data[8:], place, True)
            continue
        row, column = struct.unpack_from("<HH", data)
        place, is_empty = (row + 1, column), data[6] == 3 and data[12:14] == b"\xff\xff"
        if is_empty or not any(data[6:14]):
            zeros.append((place, data[20:], is_empty))
        elif data[22:24] != _VOLATILE:
            formulas.add_result(place)
    for place, code, is_empty in zeros:
        formula = shared.get(code[3:7]) if code[2:3] == _POINTS_TO_SHARED else None
        formulas.add_zero(place, formula or _formula(book, code, place, False), is_empty)


def _formula_records(book: xlrd.Book, sheet: int) -> Iterator[tuple[int, bytes]]:
    at, kind = book._sh_abs_posn[sheet], 0
    while kind != _END and at + 4 <= len(book.mem):
        kind, size = struct.unpack_from("<HH", book.mem, at)
        at += 4 + size
        if kind in (_FORMULA, _SHARED_FORMULA):
            yield kind, book.mem[at - size : at]


def _formula(book: xlrd.Book, code: bytes, place: Place, is_shared: bool) -> Formula:
    kind, size = FMLA_TYPE_SHARED if is_shared else FMLA_TYPE_CELL, int.from_bytes(code[:2], "little")
    try:
        text = decompile_formula(book, code[2:], size, kind, place[0] - 1, place[1], r1c1=1)
    except (
        FormulaError,
        xlrd.XLRDError,
        AssertionError,
        LookupError,
        TypeError,
        AttributeError,
        struct.error,
    ):
        text = ""  # xlrd does not know every formula.
    # xlrd writes a fixed reference to another sheet as A1 in any case.
    text = re.sub(
        r"\$([A-Z]+)\$([0-9]+)", lambda at: f"R{at[2]}C{column_index(at[1].encode()) + 1}", text or ""
    )
    return Formula(text, None)
