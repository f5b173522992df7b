"""HTML, which banks and SAP save under the name of a workbook, and MHTML, which holds several pages."""

import re
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import chain
from urllib.parse import unquote

from etlcore.messages import Finding
from etlcore.sources.files import causes
from etlcore.sources.files.formats.grids.book import Book
from etlcore.sources.files.formats.grids.reader import read_sheet, sheet_columns
from etlcore.sources.files.formats.markup import values
from etlcore.sources.files.formats.markup.charsets import read_markup
from etlcore.sources.files.formats.markup.continued_tables import List, Lists
from etlcore.sources.files.formats.markup.grid import Limits
from etlcore.sources.files.formats.markup.html_cells import Cells, shown_text
from etlcore.sources.files.formats.markup.html_tables import Page
from etlcore.sources.files.formats.markup.mime import parts_of_type
from etlcore.sources.files.formats.markup.tags import damaged, tokens
from etlcore.sources.files.source_file import MEGABYTE, Rows, SourceFile, counted

# Excel describes its workbook in comments at the top of a page.
_SHEET = re.compile(
    r"(?i)<x:ExcelWorksheet>\s*<x:Name>(?:<!\[CDATA\[)?([^<]{0,300}?)(?:\]\]>)?</x:Name>"
    r"""(?:\s*<x:WorksheetSource\s+HRef=["']([^"'<]*))?"""
)
_HIDDEN_SHEET = re.compile(r"(?i)<x:Visible>Sheet(Very)?Hidden")
_SPREADSHEET = re.compile(r"""(?i)content=["']?(Microsoft Excel|Excel\.Sheet|LibreOffice|OpenOffice)""")


def html_columns(file: SourceFile) -> list[str]:
    return sheet_columns(file, _Pages(file).of_html())


def read_html(file: SourceFile) -> Iterator[Rows]:
    return read_sheet(file, _Pages(file).of_html())


def mhtml_columns(file: SourceFile) -> list[str]:
    return sheet_columns(file, _Pages(file).of_mhtml())


def read_mhtml(file: SourceFile) -> Iterator[Rows]:
    return read_sheet(file, _Pages(file).of_mhtml())


def html_book(file: SourceFile) -> nullcontext[Book]:
    return nullcontext(_Pages(file).of_html())


def mhtml_book(file: SourceFile) -> nullcontext[Book]:
    return nullcontext(_Pages(file).of_mhtml())


class _Pages:
    def __init__(self, file: SourceFile) -> None:
        self._file, self._limits, self._cells = file, Limits(file), Cells()
        self._lists: dict[str, List] = {}
        self._hidden: list[str] = []
        self._awaited: dict[str, str] = {}  # The sheets that have pages of their own, by those pages' names.
        self._has_frames = self._is_left_open = False

    def of_html(self) -> Book:
        self._read(read_markup(self._file, self._limits), "")
        if self._awaited:
            text = (
                f"The web page is only a frame: its sheets lie in other files, such as {min(self._awaited)}. "
                "Load such a file, or save the workbook as .xlsx or as a single file web page."
            )
            raise self._file.error(causes.WRONG_FORMAT, text)
        if self._is_left_open:
            cause = "The web page has no closing </body> or </html>"
            self._file.log.report(Finding(causes.PAGE_LEFT_OPEN, cause, 1, "file", (self._file.name,)))
        return self._book()

    def of_mhtml(self) -> Book:
        for part in parts_of_type(self._file, self._limits, "text/css"):
            with part.open() as stream:
                self._cells.add_styles(stream.read(8 * MEGABYTE).decode(errors="replace"))
        for part in parts_of_type(self._file, self._limits, "text/html"):
            sheets = [self._awaited.pop(name) for name in set(map(_page_name, part.names)) & {*self._awaited}]
            if sheets or not self._has_frames:
                self._read(read_markup(part, self._limits, part.charset), sheets[0] if sheets else "")
        if self._awaited:
            raise damaged(self._file, f'the sheet "{min(self._awaited.values())}" is missing')
        return self._book()

    def _read(self, pieces: Iterator[str], name: str) -> None:
        head = _head(pieces)
        self._cells.is_from_spreadsheet |= bool(_SPREADSHEET.search(head))
        if "<x:Date1904" in head:
            self._cells.epoch = values.EPOCH_1904
        sheets = [] if name else [(shown_text(each), source) for each, source in _SHEET.findall(head)]
        self._awaited |= {_page_name(source): each for each, source in sheets if source}
        self._has_frames |= bool(self._awaited)
        lists = self._lists_in(chain([head], pieces))
        if any(source for _, source in sheets):
            return  # Its tables are the tabs.
        name = name or (sheets[0][0] if len(sheets) == 1 else "")
        for each in lists:
            own = name if len(lists) == 1 else ""
            while not own or own in self._lists:
                own = f"{own or name} {len(self._lists) + 1}".strip()
            self._lists[own] = each
            self._hidden += [own] if self._has_frames and _HIDDEN_SHEET.search(head) else []
        self._limits.check_tables(len(self._lists))

    def _lists_in(self, pieces: Iterable[str]) -> list[List]:
        lists = Lists(self._limits)
        page = Page(self._limits, self._cells, lists.add)
        page.read(tokens(pieces, self._limits))
        if page.open:
            raise damaged(self._file, "a table has no end")
        if lists.feet:
            self._file.say(causes.PASSED_OVER, f"Not records: {counted(lists.feet, 'page footer')}.")
        # Many programs leave a page of one table open. Where there are several, more may have followed.
        may_go_on = any(each.tables > 1 or each.first.is_sap_list for each in lists.found)
        self._is_left_open = page.is_begun and not page.is_ended
        if self._is_left_open and may_go_on:
            raise damaged(self._file, "it has no end")
        return lists.found

    def _book(self) -> Book:
        if not (lists := self._lists):
            text = "The file is a web page with no table, such as a login or an error page."
            raise self._file.error(causes.WRONG_FORMAT, f"{text} Export the data again.")
        for name, each in lists.items():
            if each.tables > 1:
                self._file.say(causes.LAYOUT, f'The table "{name}" is joined from {each.tables:,} parts.')
        part = "sheet" if self._has_frames else "table"
        headings = {name: each.first.label for name, each in lists.items()}
        return Book(
            "web page", list(lists), lambda name: lists[name].grid.sheet(), self._hidden, part, headings
        )


def _head(pieces: Iterator[str]) -> str:
    head = ""
    while len(head) < MEGABYTE and (piece := next(pieces, None)) is not None:
        head += piece
    return head


def _page_name(reference: str) -> str:
    return re.split(r"[/\\]", unquote(reference).removeprefix("cid:"))[-1].lower()
