"""Scans the sheets of an OpenDocument workbook, where one element may stand for many rows or cells."""

import re
from decimal import ROUND_HALF_UP, Context, Decimal
from xml.etree.ElementTree import Element, iterparse
from zipfile import ZipFile

from etlcore.sources.files.formats.grids.book import Merge
from etlcore.sources.files.formats.headers import MAX_COLUMNS
from etlcore.sources.files.formats.workbooks.calculation import Formula
from etlcore.sources.files.formats.workbooks.ods_styles import OdsStyles
from etlcore.sources.files.formats.workbooks.scan import UNNAMED_ERROR, Scan
from etlcore.sources.files.formats.workbooks.zeros import NO_RESULT

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_DEFAULT_STYLE = _TABLE + "default-cell-style-name"
_PARAGRAPH = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}p"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_TYPE, _VALUE = _OFFICE + "value-type", _OFFICE + "value"
_FILLING = {_TYPE, _VALUE, *(f"{_OFFICE}{kind}-value" for kind in ("string", "date", "time", "boolean"))}
_LIBREOFFICE_TYPE = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type"
_ERROR_TEXT = re.compile(r"#[A-Z][A-Z/0]+[!?]|#N/?[AV]|(?:Err|Fehler):\d{3}")
_REFERENCE = re.compile(r'("[^"]*")|\[\$?([^\]]*?)\.([$A-Z0-9]+)(?::\.([$A-Z0-9]+))?\]')
_MOST_REPEATS = 2**20  # The height of a sheet.
_AS_A_SPREADSHEET = Context(prec=15, rounding=ROUND_HALF_UP, traps=[])


def scan_ods(archive: ZipFile) -> dict[str, Scan]:
    styles, scans = OdsStyles(archive), {}
    sheet = _SheetScan(styles)
    with archive.open("content.xml") as part:
        for _, element in iterparse(part):
            if element.tag == _TABLE + "table-row":
                sheet.add_rows(element)
                element.clear()
            elif element.tag == _TABLE + "table-column":
                sheet.add_columns(element)
            elif element.tag == _TABLE + "table":
                scans[element.get(_TABLE + "name", "")] = sheet.scan
                sheet = _SheetScan(styles)
                element.clear()
            elif element.tag.endswith("}automatic-styles"):
                styles.add(element)
    return scans


class _SheetScan:
    def __init__(self, styles: OdsStyles) -> None:
        self._styles, self._rows_above = styles, 0
        self._merges: list[Merge] = []
        self._column_styles: list[str] = []
        self.scan = Scan(merges=self._merges)

    def add_columns(self, element: Element) -> None:
        count = min(_count(element, "columns-repeated"), MAX_COLUMNS - len(self._column_styles))
        self._column_styles += [element.get(_DEFAULT_STYLE, "")] * count

    def add_rows(self, row: Element) -> None:
        scan, errors, spans, end = self.scan, dict[int, str](), [], 0
        numbers = range(self._rows_above + 1, self._rows_above + _count(row, "rows-repeated") + 1)
        self._rows_above += len(numbers)
        for cell in row:
            start, end = end, end + _count(cell, "columns-repeated")
            if not ((shown := _error(cell)) or not _FILLING.isdisjoint(cell.attrib)):
                continue
            scan.cells += 1
            scan.rows, scan.columns = numbers[-1], max(scan.columns, end)
            if scan.is_too_large:
                return
            if len(numbers) > _MOST_REPEATS:
                raise ValueError(f"a filled row is repeated {len(numbers):,} times")
            if shown:
                errors.update(dict.fromkeys(range(start, end), shown))
            self._add_formula(cell, (numbers[0], start))
            for column in range(start, end) if _VALUE in cell.attrib else ():
                scan.set_format(numbers[0], column, self._number_format(row, cell, column))
            height, width = _count(cell, "rows-spanned"), _count(cell, "columns-spanned")
            spans += [(start, height, width)] if height * width > 1 else []
        if errors:
            scan.errors.update(dict.fromkeys(numbers, errors))
        for top in numbers if spans else ():
            self._merges += [
                Merge(top, left, top + height - 1, left + width - 1) for left, height, width in spans
            ]
        if scan.rows in numbers and row.get(_TABLE + "visibility") in ("collapse", "filter"):
            scan.hidden_rows.update(numbers)

    def _add_formula(self, cell: Element, place: tuple[int, int]) -> None:
        if not (text := cell.get(_TABLE + "formula", "").partition("=")[2]) or _error(cell):
            return
        if cell.get(_VALUE) in ("0", "0.0"):
            self.scan.formulas.add_zero(place, Formula(_REFERENCE.sub(_as_in_excel, text), place))
        else:
            self.scan.formulas.add_result(place, text)

    def _number_format(self, row: Element, cell: Element, column: int) -> str:
        own = cell.get(_TABLE + "style-name") or row.get(_DEFAULT_STYLE)
        code = self._styles.number_format(own or "".join(self._column_styles[column : column + 1]))
        if code or (decimals := _decimals(cell)) is None:
            return code
        return "0." + "0" * decimals


def _as_in_excel(found: re.Match[str]) -> str:
    text, sheet, first, last = found.groups()
    return text or (f"{sheet}!" if sheet else "") + first + (f":{last}" if last else "")


def _count(element: Element, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}", 1))


def _decimals(cell: Element) -> int | None:
    """Of a cell that has no number format and is shown rounded. The saved text tells them in any notation."""
    text = "".join(cell.itertext())
    if len(fraction := cell.attrib[_VALUE].partition(".")[2]) == 0 or text.endswith(fraction):
        return None
    if not re.search("[0-9]", text):
        return None
    value, shown = (
        _AS_A_SPREADSHEET.create_decimal(cell.attrib[_VALUE]).copy_abs(),
        Decimal(re.sub("[^0-9]", "", text)),
    )
    candidates = range(_AS_A_SPREADSHEET.prec)
    return next(
        (count for count in candidates if value.scaleb(count).to_integral_value(ROUND_HALF_UP) == shown), None
    )


def _error(cell: Element) -> str | None:
    if "error" in (cell.get(_TYPE), cell.get(_LIBREOFFICE_TYPE)):
        return cell.findtext(_PARAGRAPH) or UNNAMED_ERROR
    if _TABLE + "formula" not in cell.attrib:
        return None
    shown = cell.findtext(_PARAGRAPH)
    if shown is None:
        return None if _TYPE in cell.attrib else NO_RESULT
    # OpenOffice saves an error as the number 0, so only the text tells.
    return shown if cell.get(_TYPE) != "string" and _ERROR_TEXT.fullmatch(shown) else None
