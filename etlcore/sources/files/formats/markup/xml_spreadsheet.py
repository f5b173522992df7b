"""XML Spreadsheet 2003, which SAP GUI offers as "Excel (in Office 2003 XML format)"."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from datetime import datetime, timedelta
from functools import partial
from typing import Any
from xml.parsers import expat

from etlcore.casting import quoted
from etlcore.messages import MessageError
from etlcore.sources.files import causes
from etlcore.sources.files.formats.grids.book import Book, Failed, Merge, Sheet
from etlcore.sources.files.formats.grids.reader import read_sheet, sheet_columns
from etlcore.sources.files.formats.markup import values
from etlcore.sources.files.formats.markup.charsets import read_markup
from etlcore.sources.files.formats.markup.grid import Grid, Limits
from etlcore.sources.files.formats.workbooks.calculation import Formula
from etlcore.sources.files.formats.workbooks.zeros import NO_RESULT, Formulas, with_zeros_checked
from etlcore.sources.files.source_file import Rows, SourceFile

Attributes = dict[str, str]

_MOST_STYLES = 100_000
_DAY_ZERO = datetime(1899, 12, 31)


def xml_spreadsheet_columns(file: SourceFile) -> list[str]:
    return sheet_columns(file, _Parser(file).book())


def read_xml_spreadsheet(file: SourceFile) -> Iterator[Rows]:
    return read_sheet(file, _Parser(file).book())


def xml_spreadsheet(file: SourceFile) -> nullcontext[Book]:
    return nullcontext(_Parser(file).book())


class _Parser:
    """Goes by names without their prefixes, which programs often leave undeclared."""

    def __init__(self, file: SourceFile) -> None:
        self._file, self._limits, self._expat = file, Limits(file), expat.ParserCreate("utf-8")
        self._path = [""]
        self._tables: dict[str, _Table] = {}
        self._hidden: list[str] = []
        self._formats: dict[str, str] = {}  # By style.
        self._style = self._name = ""
        self._table = _Table(self._limits, self._damaged, self._formats)
        self._texts: list[str] | None = None  # While an element is open whose text counts.
        self._depth_of_texts = self._unread = 0
        self._starts: dict[tuple[str, str], Callable[[Attributes], None]] = {
            ("Styles", "Style"): self._start_style,
            ("Style", "NumberFormat"): self._set_format,
            ("Workbook", "Worksheet"): self._start_sheet,
            ("ExcelWorkbook", "Date1904"): self._count_from_1904,
            ("WorksheetOptions", "Visible"): self._collect,
            ("Table", "Column"): lambda attributes: self._table.column(attributes),
            ("Table", "Row"): lambda attributes: self._table.start_row(attributes),
            ("Row", "Cell"): lambda attributes: self._table.start_cell(attributes),
            ("Cell", "Data"): self._collect,
        }
        self._epoch, self._type = values.EPOCH_1900, ""

    def book(self) -> Book:
        parser, has_begun = self._expat, False
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = self._text, self._refuse_doctype
        try:
            for piece in read_markup(self._file, self._limits):
                self._limits.check_piece(self._unread)
                self._unread += len(piece)
                # SAP pads a download with NUL.
                parser.Parse((piece if has_begun else piece.lstrip()).replace("\0", ""))
                has_begun = has_begun or bool(piece.strip())
            parser.Parse("", True)
        except expat.ExpatError as error:
            raise self._damaged(expat.ErrorString(error.code)) from None
        checked = partial(with_zeros_checked, opened=self._sheet)
        return Book("spreadsheet in XML", list(self._tables), checked, self._hidden)

    def _sheet(self, name: str) -> tuple[Sheet, Formulas]:
        return self._tables[name].grid.sheet(), self._tables[name].formulas

    def _start(self, tag: str, attributes: Attributes) -> None:
        parent, name = self._path[-1], tag.rpartition(":")[2]
        self._path.append(name)
        if start := self._starts.get((parent, name)):
            start({key.rpartition(":")[2]: value for key, value in attributes.items()})
        elif name in ("Row", "Cell") and "Worksheet" in self._path and "Table" in self._path:
            raise self._damaged(f"a {name} lies in a {parent}")
        else:
            self._limits.check_depth(len(self._path), "elements")

    def _end(self, tag: str) -> None:
        if self._texts is not None and len(self._path) == self._depth_of_texts:
            written, self._texts = "".join(self._texts), None
            if self._path[-1] == "Data":
                self._table.fill(self._type, written, self._epoch)
            elif "Hidden" in written:
                self._hidden.append(self._name)
        if self._path.pop() == "Row" and self._path[-1] == "Table":
            self._table.end_row()
        if self._texts is None:
            self._unread = 0

    def _text(self, written: str) -> None:
        if self._texts is not None:
            self._texts.append(written)

    def _collect(self, attributes: Attributes) -> None:
        self._texts, self._depth_of_texts, self._type = [], len(self._path), attributes.get("Type", "")

    def _start_style(self, attributes: Attributes) -> None:
        if len(self._formats) >= _MOST_STYLES:
            raise self._limits.past(f"{_MOST_STYLES:,} styles", "Export it as CSV or .xlsx.")
        self._style = attributes.get("ID", "")
        self._formats[self._style] = self._formats.get(attributes.get("Parent", "Default"), "")

    def _set_format(self, attributes: Attributes) -> None:
        self._formats[self._style] = values.format_code(attributes.get("Format", ""))

    def _count_from_1904(self, attributes: Attributes) -> None:
        self._epoch = values.EPOCH_1904

    def _start_sheet(self, attributes: Attributes) -> None:
        self._name = attributes.get("Name", "")
        while not self._name or self._name in self._tables:
            self._name = f"{self._name} {len(self._tables) + 1}".strip()
        self._table = _Table(self._limits, self._damaged, self._formats)
        self._tables[self._name] = self._table
        self._limits.check_tables(len(self._tables))

    def _refuse_doctype(self, *declaration: object) -> None:
        text = "The XML declares a document type, whose entities Loadlight does not follow. Save it as .xlsx."
        raise self._file.error(causes.WRONG_FORMAT, text)

    def _damaged(self, reason: str) -> MessageError:
        place = f"{reason}, in line {self._expat.CurrentLineNumber:,} of its text"
        return self._file.error(
            causes.DAMAGED_FILE, f"The XML is damaged or cut short ({place}). Export it again."
        )


class _Table:
    def __init__(
        self, limits: Limits, damaged: Callable[[str], MessageError], formats: dict[str, str]
    ) -> None:
        self.grid, self._limits, self._damaged, self._formats = Grid(limits), limits, damaged, formats
        self._column_styles: list[str] = []
        self._row = self._last_row = self._column = 0
        self._row_style = self._formula = ""
        self.formulas = Formulas()
        self._cells: list[Any] = []
        self._codes: list[str] = []

    def column(self, attributes: Attributes) -> None:
        first = self._index(attributes, len(self._column_styles))
        last = first + self._count(attributes, "Span")
        self._limits.check_place(0, last)
        self._column_styles += [""] * (first - 1 - len(self._column_styles))
        self._column_styles += [attributes.get("StyleID", "")] * (last - first + 1)

    def start_row(self, attributes: Attributes) -> None:
        self._row = self._index(attributes, self._last_row)
        self._last_row = self._row + self._count(attributes, "Span")
        self._row_style, self._cells, self._codes = attributes.get("StyleID", ""), [], []
        if attributes.get("Hidden") == "1":
            self.grid.hidden_rows.add(self._row)

    def end_row(self) -> None:
        if self._cells:
            self.grid.add(self._row, self._cells, tuple(self._codes))

    def start_cell(self, attributes: Attributes) -> None:
        self._column = at = self._index(attributes, len(self._cells)) - 1
        across, down = self._count(attributes, "MergeAcross"), self._count(attributes, "MergeDown")
        self._limits.check_place(self._row, at + across + 1)
        if across or down:
            self._limits.count_merge(merge := Merge(self._row, at, self._row + down, at + across))
            self.grid.merges.append(merge)
        inherited = self._row_style or (self._column_styles[at] if at < len(self._column_styles) else "")
        padding = [""] * (at + across + 1 - len(self._cells))
        self._cells += padding
        self._codes += padding
        self._codes[at] = self._formats.get(attributes.get("StyleID") or inherited or "Default", "")
        self._formula = attributes.get("Formula", "")
        if self._formula:
            self._cells[at] = Failed(NO_RESULT)

    def fill(self, kind: str, written: str, epoch: datetime) -> None:
        if self._column >= len(self._cells):
            raise self._damaged("a value lies outside a row")
        if self._formula and kind != "String" and not written.strip():
            return
        value: Any = None
        if kind == "Number":
            value = values.number_value(written, self._codes[self._column], "", epoch)
        elif kind == "DateTime":
            value = _moment(written.strip(), self._codes[self._column])
        elif kind == "Boolean":
            value = {"1": True, "0": False}.get(written.strip())
        elif kind == "Error":
            value = Failed(written or "an error")
        self._cells[self._column] = written if value is None else value
        place = self._row, self._column
        if self._formula and (not written or (kind == "Number" and value == 0)):
            self.formulas.add_zero(place, Formula(self._formula, None), not written)
        elif self._formula:
            self.formulas.add_result(place, self._formula)

    def _index(self, attributes: Attributes, last: int) -> int:
        if "Index" not in attributes:
            return last + 1
        if (index := self._count(attributes, "Index")) <= last:
            raise self._damaged(f"the index {index} comes after {last}")
        return index

    def _count(self, attributes: Attributes, name: str) -> int:
        if not (written := attributes.get(name, "").strip()):
            return 0
        if not (written.isdecimal() and len(written) < 20):
            raise self._damaged(f"{name} is {quoted(written)}")
        return int(written)


def _moment(written: str, code: str) -> values.Value | None:
    with suppress(ValueError):
        moment = datetime.fromisoformat(written)
        if moment.tzinfo:
            return None
        if "[h" in code.lower():
            return moment - _DAY_ZERO
        is_time = timedelta(-1) <= moment - _DAY_ZERO < timedelta(1)
        return moment.time() if is_time else values.plain_moment(moment)
    return None
