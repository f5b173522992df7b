"""Excel and OpenDocument workbooks. A record's line is its row in the sheet."""

import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import IO, Any
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, PasswordError
from python_calamine import SheetTypeEnum as SheetType
from python_calamine import SheetVisibleEnum as Visibility
from xlrd import XLRDError
from xlrd.compdoc import CompDocError

from etlcore.sources.files import causes
from etlcore.sources.files.formats.grids.book import Book, Failed, Merge, Row, Sheet
from etlcore.sources.files.formats.grids.reader import read_sheet, sheet_columns
from etlcore.sources.files.formats.headers import MAX_COLUMNS
from etlcore.sources.files.formats.workbooks.containers import password_error
from etlcore.sources.files.formats.workbooks.parts import MAX_UNPACKED_BYTES, WorkbookParts
from etlcore.sources.files.formats.workbooks.scan import UNNAMED_ERROR, CellErrors
from etlcore.sources.files.formats.workbooks.zeros import Formulas, with_zeros_checked
from etlcore.sources.files.source_file import Rows, SourceFile

_DAMAGE = (
    CalamineError,
    XLRDError,
    CompDocError,
    zipfile.BadZipFile,
    zlib.error,
    struct.error,
    ElementTree.ParseError,
    ArithmeticError,
    AssertionError,  # xlrd checks a file's structure with assertions.
    LookupError,
    RuntimeError,
    ValueError,
)


def workbook_columns(file: SourceFile) -> list[str]:
    with workbook(file) as book:
        return sheet_columns(file, book)


def read_workbook(file: SourceFile) -> Iterator[Rows]:
    with workbook(file) as book:
        return read_sheet(file, book)


@contextmanager
def workbook(file: SourceFile) -> Iterator[Book]:
    with _opened(file) as stream:
        parts = WorkbookParts(file, stream)
        stream.seek(0)
        with CalamineWorkbook.from_filelike(stream) as book:
            sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetType.WorkSheet]
            hidden = [sheet.name for sheet in sheets if sheet.visible != Visibility.Visible]
            checked = partial(with_zeros_checked, opened=partial(_sheet, book, parts))
            yield Book("workbook", [sheet.name for sheet in sheets], checked, hidden)


def _sheet(book: CalamineWorkbook, parts: WorkbookParts, name: str) -> tuple[Sheet, Formulas]:
    if name not in book.sheet_names:  # A formula may name a sheet of another workbook.
        raise KeyError(name)
    scan = parts.inspect(name)  # First, as the reader would fill the memory with too large a sheet.
    content = book.get_sheet_by_name(name, load_merged_cells=scan.merges is None)
    if (merges := scan.merges) is None:
        ranges = sorted(content.merged_cell_ranges)
        merges = [Merge(top + 1, left, bottom + 1, right) for (top, left), (bottom, right) in ranges]
    merges = [each if each.right < MAX_COLUMNS else each._replace(right=MAX_COLUMNS - 1) for each in merges]
    rows = partial(_rows, parts.file, content, scan.errors)
    return Sheet(rows, merges, scan.errors, scan.hidden_rows, scan.number_format), scan.formulas


@contextmanager
def _opened(file: SourceFile) -> Iterator[IO[bytes]]:
    with file.open_seekable(MAX_UNPACKED_BYTES) as stream:
        try:
            yield stream
        except PasswordError:
            raise password_error(file) from None
        except BaseException as error:
            if not _is_damage(error):
                raise
            reason = f" ({error})" if isinstance(error, Exception) else ""
            text = f"The workbook is damaged or cut short{reason}. Save or copy it again."
            raise file.error(causes.DAMAGED_FILE, text) from error


def _rows(file: SourceFile, content: CalamineSheet, errors: CellErrors) -> Iterator[Row]:
    if content.start is None:
        return
    margin: list[Any] = [""] * content.start[1]  # The reader leaves out empty columns, but not empty rows.
    last = content.start[0] + content.height
    beyond: list[Row] = [(number, []) for number in sorted(errors) if number > last]
    for number, row in chain(_typed(file, content), beyond):
        if CellError in map(type, row):
            row = [
                Failed(cell.value or UNNAMED_ERROR) if isinstance(cell, CellError) else cell for cell in row
            ]
        yield number, margin + row


def _typed(file: SourceFile, content: CalamineSheet) -> Iterator[Row]:
    """The reader converts each row as it is asked for, long after the file has been closed."""
    number = 0
    try:
        rows: Iterator[Any] = content.iter_rows(preserve_errors=True)
        for number, row in enumerate(rows, 1):
            yield number, row
    except BaseException as error:
        if not _is_damage(error):
            raise
        text = (
            f'Row {number + 1} of the sheet "{content.name}" has a number that is too large for its date or '
            "time format. Correct the cell, or its format."
        )
        raise file.error(causes.DAMAGED_FILE, text, number + 1) from error


def _is_damage(error: BaseException) -> bool:
    # The reader's panic is no Exception, and its class cannot be imported.
    return isinstance(error, _DAMAGE) or type(error).__name__ == "PanicException"
