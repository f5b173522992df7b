"""Looks into a zipped workbook for what its reader hides: its true size, and cells that show an error."""

import re
import zipfile
from collections.abc import Iterator
from typing import IO
from xml.etree import ElementTree

from etlcore.sources import causes
from etlcore.sources.source_file import MEGABYTE, SourceFile

MAX_UNPACKED_BYTES = 1024 * MEGABYTE
MAX_SHEET_CELLS = 30_000_000

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,3})([0-9]{1,9})"[^>]*(?<!/)>')
_ERROR_CELL = re.compile(rb'<(?:\w+:)?c (?=[^>]*\bt="e")[^>]*?\br="([A-Z]{1,3})([0-9]{1,9})"[^>]*(?<!/)>')
# A formula without its result, as programs write it that cannot calculate.
_OPEN_FORMULA = re.compile(
    rb'<c (?![^>]*\bt="str")[^>]*?\br="([A-Z]{1,3})([0-9]{1,9})"[^>]*(?<!/)>'
    rb"<f(?:[^>]*/>|[^<]*</f>)(?:<v ?/>|<v></v>)?</c>"
)
_ERROR_VALUE = re.compile(rb"v>(#[^<]{1,30})<")

CellErrors = dict[int, dict[int, str]]  # By row from 1, then by column from 0.


class WorkbookParts:
    def __init__(self, file: SourceFile, stream: IO[bytes]) -> None:
        self.file = file
        is_zipped = stream.read(2) == b"PK"
        self._archive = zipfile.ZipFile(stream) if is_zipped else None
        self._sheets = self._check_and_list_sheets(self._archive) if self._archive else {}

    def inspect(self, sheet: str) -> CellErrors:
        """Refuses a sheet whose cells span too much, as its reader holds the whole rectangle in memory."""
        errors: CellErrors = {}
        rows, letters = 0, {b"A"}
        for xml in self._chunks(sheet):
            cells = _FILLED_CELL.findall(xml)
            letters.update(column for column, _ in cells)
            rows = max([rows, *map(int, {row for _, row in cells})])
            for match in _ERROR_CELL.finditer(xml) if b't="e"' in xml else ():
                value = _ERROR_VALUE.search(xml, match.end(), match.end() + 10_000)
                shown = value[1].decode(errors="replace") if value else "an error"
                errors.setdefault(int(match[2]), {})[_column_index(match[1])] = shown
            for column, row in _OPEN_FORMULA.findall(xml) if b"<f" in xml else ():
                errors.setdefault(int(row), {})[_column_index(column)] = "a formula with no result"
        columns = max(map(_column_index, letters)) + 1
        if rows * columns > MAX_SHEET_CELLS:
            text = f'The sheet "{sheet}" spans {rows:,} rows by {columns:,} columns.'
            limit = f"The limit is {MAX_SHEET_CELLS:,} cells. Clear stray cells, or save it as CSV."
            raise self.file.error(causes.PAST_LIMIT, f"{text} {limit}")
        return errors

    def _check_and_list_sheets(self, archive: zipfile.ZipFile) -> dict[str, str]:
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise self.file.too_large(MAX_UNPACKED_BYTES)
        names = set(archive.namelist())
        if not names & {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}:
            text = "This is a ZIP archive, but no workbook. Unpack it, or pack the file with gzip."
            raise self.file.error(causes.WRONG_FORMAT, text)
        if "xl/workbook.xml" not in names:
            return {}
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        targets = {link.get("Id"): link.get("Target", "") for link in links}
        sheets = {}
        for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
            target = next(targets[value] for key, value in sheet.items() if key.endswith("}id"))
            sheets[sheet.get("name", "")] = "xl/" + target.removeprefix("/").removeprefix("xl/")
        return sheets

    def _chunks(self, sheet: str) -> Iterator[bytes]:
        """The sheet's XML, cut between cells."""
        if self._archive is None or sheet not in self._sheets:
            return
        rest = b""
        with self._archive.open(self._sheets[sheet]) as part:
            while chunk := part.read(MEGABYTE):
                xml = rest + chunk
                end = xml.rfind(b"c>") + 2 if b"c>" in xml else len(xml)
                yield xml[:end]
                rest = xml[end:]


def _column_index(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters))) - 1
