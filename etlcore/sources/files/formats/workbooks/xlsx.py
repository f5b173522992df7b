"""Scans the sheets of an .xlsx workbook. A pattern finds its cells far faster than an XML parser does."""

import re
from collections.abc import Iterator
from html import unescape
from itertools import chain
from typing import IO
from xml.etree import ElementTree
from zipfile import ZipFile

from etlcore.sources.files.formats.workbooks.calculation import Formula, column_index
from etlcore.sources.files.formats.workbooks.scan import Scan, Scanner, format_code
from etlcore.sources.files.formats.workbooks.zeros import NO_RESULT, Formulas
from etlcore.sources.files.source_file import MEGABYTE

# The start of a row or a cell: its place if that comes first, its other attributes, and its formula.
_TAG = (
    rb'(?:c|(row))(?=[\s/>])(?: r="([A-Z]{0,3})([0-9]{1,9})")?([^<>]*)>'
    rb"(<f(?:[^<>]*/>|[^<]*</f>)(?:<v ?/>|<v>[^<]*</v>)?</c>)?"
)
_PLAIN_TAG, _PREFIXED_TAG = re.compile(b"<" + _TAG), re.compile(rb"<(?:\w+:)?" + _TAG)
_PLACE = re.compile(rb"""\sr=["']([A-Z]{0,3})([0-9]{1,9})["']""")
_STYLE = re.compile(rb"""\ss=["']([0-9]{1,9})["']""")
# The second is how XlsxWriter leaves a workbook that is calculated by hand.
_AWAITS_RESULTS = re.compile(rb"""\sfullCalcOnLoad=["'](?:1|true)|calcId="124519" calcMode="manual\"""")
_SHARED = re.compile(rb"""\ssi=["']([0-9]+)""")
_RESULT = re.compile(rb"<v>([^<]+)")
_NO_NUMBER = re.compile(rb't="(?:b|str)"')
_IS_HIDDEN = re.compile(rb"""\shidden=["'](?:1|true)""")


def xlsx_scanner(archive: ZipFile) -> Scanner:
    paths, codes = _sheet_parts(archive), _formats_by_style(archive)
    awaits_results = bool(_AWAITS_RESULTS.search(archive.read("xl/workbook.xml")))
    is_calculated = not awaits_results and "xl/calcChain.xml" in archive.namelist()  # As Excel saves it.
    return lambda sheet: _scan(archive, paths[sheet], codes, _Formulas(awaits_results, is_calculated))


def _formats_by_style(archive: ZipFile) -> dict[int, str]:
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    own = {
        int(each.get("numFmtId", 0)): each.get("formatCode", "") for each in styles.iterfind("{*}numFmts/*")
    }
    ids = (int(each.get("numFmtId", 0)) for each in styles.iterfind("{*}cellXfs/*"))
    return dict(enumerate(format_code(each, own) for each in ids))


class _Formulas:
    def __init__(self, awaits_results: bool, is_calculated: bool) -> None:
        self.scan, self._is_calculated = Scan(formulas=Formulas(awaits_results)), is_calculated
        self._shared: dict[bytes, Formula] = {}  # These have their text only in their first cell.

    def look(self, row: int, column: int, attributes: bytes, xml: bytes) -> None:
        if not (result := _RESULT.search(xml)) and b't="str"' not in attributes:
            self.scan.add_error(row, column, NO_RESULT)
        elif not self._is_calculated:
            tag, _, rest = xml.partition(b">")
            formula = Formula(unescape(rest.partition(b"<")[0].decode(errors="replace")), (row, column))
            if shared := _SHARED.search(tag):
                formula = self._shared.setdefault(shared[1], formula)
            if result and result[1] in (b"0", b"0.0") and not _NO_NUMBER.search(attributes):
                self.scan.formulas.add_zero((row, column), formula)
            else:
                self.scan.formulas.add_result((row, column), formula.text)


def _scan(archive: ZipFile, path: str, codes: dict[int, str], formulas: _Formulas) -> Scan:
    scan, row, column = formulas.scan, 0, -1
    above: dict[int, bytes] = {}  # Most cells are like the one above them.
    with archive.open(path) as part:
        for is_row, letters, digits, rest, formula in _tags(part):
            if not digits and (place := _PLACE.search(rest)):
                letters, digits = place.groups()
            if is_row:
                row, column = int(digits) if digits else row + 1, -1
                if b"hidden" in rest and _IS_HIDDEN.search(rest):
                    scan.hidden_rows.add(row)
                continue
            row, column = (int(digits), column_index(letters)) if letters else (row, column + 1)
            if rest[-1:] == b"/":
                continue
            scan.cells += 1
            if row > scan.rows:
                scan.rows = row
            if above.get(column) != rest:
                above[column], style = rest, _STYLE.search(rest)
                scan.columns = max(scan.columns, column + 1)
                scan.set_format(row, column, codes.get(int(style[1]) if style else 0, ""))
            if formula:
                formulas.look(row, column, rest, formula)
    return scan


def _tags(part: IO[bytes]) -> Iterator[tuple[bytes, ...]]:
    return chain.from_iterable(
        (_PREFIXED_TAG if b":c>" in xml else _PLAIN_TAG).findall(xml) for xml in _cut_between_cells(part)
    )


def linked_parts(archive: ZipFile, workbook_part: str) -> dict[str, str]:
    """The paths in the archive, by the ids under which the workbook refers to them."""
    links = ElementTree.fromstring(archive.read(f"xl/_rels/{workbook_part}.rels"))
    return {
        link.get("Id", ""): "xl/" + link.get("Target", "").removeprefix("/").removeprefix("xl/")
        for link in links
    }


def _sheet_parts(archive: ZipFile) -> dict[str, str]:
    parts = linked_parts(archive, "workbook.xml")
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    return {
        sheet.get("name", ""): parts[link]
        for sheet in sheets
        for key, link in sheet.items()
        if key.endswith("}id")
    }


def _cut_between_cells(part: IO[bytes]) -> Iterator[bytes]:
    rest = b""
    while chunk := part.read(MEGABYTE):
        xml = rest + chunk
        end = xml.rfind(b"c>") + 2 if b"c>" in xml else len(xml)
        yield xml[:end]
        rest = xml[end:]
