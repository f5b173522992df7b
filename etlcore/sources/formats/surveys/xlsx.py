"""Surveys the sheets of an .xlsx workbook. A pattern finds its cells far faster than an XML parser does."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import IO
from xml.etree import ElementTree
from zipfile import ZipFile

from etlcore.sources.formats.surveys.survey import (
    NO_RESULT,
    Survey,
    Surveyor,
    Zero,
    column_index,
    format_code,
)
from etlcore.sources.source_file import MEGABYTE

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
_PARTICULARS = re.compile(rb'[0-9.]+|"[^"]*"')  # What differs between the rows of one calculation.
_RESULT = re.compile(rb"<v>([^<]+)")
_IS_HIDDEN = re.compile(rb"""\shidden=["'](?:1|true)""")


def xlsx_surveyor(archive: ZipFile) -> Surveyor:
    paths, codes = _sheet_parts(archive), _formats_by_style(archive)
    awaits_results = bool(_AWAITS_RESULTS.search(archive.read("xl/workbook.xml")))
    return lambda sheet: _survey(archive, paths[sheet], codes, awaits_results)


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
    """A program that cannot calculate stores nothing for each, or 0 and the wish for a calculation."""

    def __init__(self, survey: Survey, awaits_results: bool) -> None:
        self._survey, self._awaits_results = survey, awaits_results
        self._zeros: list[tuple[int, int, bytes, int]] = []  # With each formula and its shape.
        self._shapes: dict[int, int] = {}  # By column, that of its latest formula.
        self._with_results: set[int] = set()

    def look(self, row: int, column: int, attributes: bytes, formula: bytes) -> None:
        if not (result := _RESULT.search(formula)) and b't="str"' not in attributes:
            self._survey.add_error(row, column, NO_RESULT)
        elif self._awaits_results:
            text = formula.partition(b">")[2].partition(b"<")[0]
            if text:  # A shared formula has its text only in its first cell.
                self._shapes[column] = hash((column, _PARTICULARS.sub(b"", text)))
            shape = self._shapes.get(column, 0)
            if result and result[1] == b"0" and b't="b"' not in attributes:
                self._zeros.append((row, column, text, shape))
            else:
                self._with_results.add(shape)

    def finish(self) -> None:
        self._survey.zeros = [
            Zero(row, column, text.decode(errors="replace"), shape in self._with_results)
            for row, column, text, shape in self._zeros
        ]


def _survey(archive: ZipFile, path: str, codes: dict[int, str], awaits_results: bool) -> Survey:
    survey, row, column = Survey(), 0, -1
    formulas = _Formulas(survey, awaits_results)
    above: dict[int, bytes] = {}  # Most cells are like the one above them.
    with archive.open(path) as part:
        for is_row, letters, digits, rest, formula in _tags(part):
            if not digits and (place := _PLACE.search(rest)):
                letters, digits = place.groups()
            if is_row:
                row, column = int(digits) if digits else row + 1, -1
                if b"hidden" in rest and _IS_HIDDEN.search(rest):
                    survey.hidden_rows.add(row)
                continue
            row, column = (int(digits), column_index(letters)) if letters else (row, column + 1)
            if rest[-1:] == b"/":
                continue
            survey.cells += 1
            if row > survey.rows:
                survey.rows = row
            if above.get(column) != rest:
                above[column], style = rest, _STYLE.search(rest)
                survey.columns = max(survey.columns, column + 1)
                survey.set_format(row, column, codes.get(int(style[1]) if style else 0, ""))
            if formula:
                formulas.look(row, column, rest, formula)
    formulas.finish()
    return survey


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
