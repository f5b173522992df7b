"""Scans the sheets of an .xlsb workbook, whose parts are runs of records as [MS-XLSB] describes them."""

import io
import struct
from collections.abc import Iterator
from typing import IO
from zipfile import ZipFile

from xlrd import error_text_from_code

from etlcore.sources.files.formats.workbooks.scan import UNNAMED_ERROR, Scan, Scanner, format_code
from etlcore.sources.files.formats.workbooks.xlsx import linked_parts

_ROW = 0
_IS_HIDDEN = 0x10
_CELLS = range(1, 12)
_SHORT_CELLS = range(12, 19)  # These name no column: each follows the cell before it.
_BLANK_CELLS = (1, 12)
_ERROR_CODE_AT = {3: 8, 11: 8, 14: 4}  # In a constant, the result of a formula, and a short cell.
_SHEET = 156
_FORMAT, _STYLE, _START_OF_CELL_STYLES = 44, 47, 617
_NUMBER = struct.Struct("<I")


def xlsb_scanner(archive: ZipFile) -> Scanner:
    paths, codes = _sheet_parts(archive), _formats_by_style(archive)
    return lambda sheet: _scan(archive, paths[sheet], codes)


def _formats_by_style(archive: ZipFile) -> dict[int, str]:
    own, codes = {}, dict[int, str]()
    for kind, data in _records(archive, "xl/styles.bin") if "xl/styles.bin" in archive.namelist() else ():
        if kind == _FORMAT:
            own[int.from_bytes(data[:2], "little")] = _text(io.BytesIO(data[2:]))
        elif kind == _START_OF_CELL_STYLES:
            codes.clear()  # Those before it are the named styles.
        elif kind == _STYLE:
            codes[len(codes)] = format_code(int.from_bytes(data[2:4], "little"), own)
    return codes


def _scan(archive: ZipFile, path: str, codes: dict[int, str]) -> Scan:
    scan, row, column = Scan(), 1, -1
    for kind, data in _records(archive, path):
        if kind == _ROW:
            row, column = _NUMBER.unpack_from(data)[0] + 1, -1
            if data[11] & _IS_HIDDEN:
                scan.hidden_rows.add(row)
        elif kind in _CELLS or kind in _SHORT_CELLS:
            column = _NUMBER.unpack_from(data)[0] if kind in _CELLS else column + 1
            if kind in _BLANK_CELLS:
                continue
            scan.rows, scan.columns = max(scan.rows, row), max(scan.columns, column + 1)
            scan.cells += 1
            style = int.from_bytes(data[4:7] if kind in _CELLS else data[:3], "little")
            scan.set_format(row, column, codes.get(style, ""))
            if kind in _ERROR_CODE_AT:
                scan.add_error(
                    row, column, error_text_from_code.get(data[_ERROR_CODE_AT[kind]], UNNAMED_ERROR)
                )
    return scan


def _sheet_parts(archive: ZipFile) -> dict[str, str]:
    parts, sheets = linked_parts(archive, "workbook.bin"), {}
    for kind, data in _records(archive, "xl/workbook.bin"):
        if kind == _SHEET:
            texts = io.BytesIO(data[8:])
            link, name = _text(texts), _text(texts)
            sheets[name] = parts.get(link, "")
    return sheets


def _text(stream: IO[bytes]) -> str:
    (length,) = struct.unpack("<i", stream.read(4))  # -1 stands for no text.
    return stream.read(2 * max(length, 0)).decode("utf-16-le")


def _records(archive: ZipFile, path: str) -> Iterator[tuple[int, bytes]]:
    with io.BufferedReader(archive.open(path)) as part:  # type: ignore[type-var]
        while part.peek(1):
            kind = _short_number(part)
            yield kind, part.read(_short_number(part))


def _short_number(stream: IO[bytes]) -> int:
    """Up to four bytes of seven bits each. The eighth bit says that another byte follows."""
    number = 0
    for shift in (0, 7, 14, 21):
        byte = stream.read(1)[0]
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            break
    return number
