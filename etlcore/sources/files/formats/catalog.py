"""The file formats, told apart by content: SAP and others save text under the name of a workbook."""

import re
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import NamedTuple

from etlcore.sources.files import causes
from etlcore.sources.files.formats.archives.directory import is_workbook
from etlcore.sources.files.formats.archives.members import Members
from etlcore.sources.files.formats.grids.book import Book
from etlcore.sources.files.formats.grids.choice import SEVERAL
from etlcore.sources.files.formats.grids.reader import several_sheets
from etlcore.sources.files.formats.json.documents import is_json_lines, json_columns, read_json
from etlcore.sources.files.formats.json.lines import json_lines_columns, read_json_lines
from etlcore.sources.files.formats.markup.web_pages import (
    html_book,
    html_columns,
    mhtml_book,
    mhtml_columns,
    read_html,
    read_mhtml,
)
from etlcore.sources.files.formats.markup.xml_spreadsheet import (
    read_xml_spreadsheet,
    xml_spreadsheet,
    xml_spreadsheet_columns,
)
from etlcore.sources.files.formats.parquet import parquet_columns, read_parquet
from etlcore.sources.files.formats.separated.reader import delimited_columns, read_delimited
from etlcore.sources.files.formats.text.blocks import UTF16_MARKS
from etlcore.sources.files.formats.workbooks.reader import read_workbook, workbook, workbook_columns
from etlcore.sources.files.source_file import Rows, SourceFile


class Format(NamedTuple):
    start: str  # A pattern for the file's first characters.
    read: Callable[[SourceFile], Iterator[Rows]]
    columns: Callable[[SourceFile], list[str]]  # Their names, for a source that has no fields yet.
    is_meant: Callable[[SourceFile], bool] = lambda file: True  # Where formats start alike.
    book: Callable[[SourceFile], AbstractContextManager[Book]] | None = None  # If it has sheets or tables.


_JSON_LINES_NAME = re.compile(r"(?i)\.(jsonl|ndjson)(\.gz)?$")
_JSON_LINES = Format(
    r'\s*\{\s*"',
    read_json_lines,
    json_lines_columns,
    lambda file: bool(_JSON_LINES_NAME.search(file.name)) or is_json_lines(file),
)
FORMATS = (
    Format(r"PK\x03\x04|\xd0\xcf\x11\xe0", read_workbook, workbook_columns, book=workbook),
    Format(r"PAR1[\x00-\x1f]", read_parquet, parquet_columns),
    _JSON_LINES,
    Format(r'\s*(\{\s*"|\[\s*[{\]])', read_json, json_columns),
    Format(
        r"(?is)\s*(<[?!].*)?<(\w+:)?Workbook[\s>]",
        read_xml_spreadsheet,
        xml_spreadsheet_columns,
        book=xml_spreadsheet,
    ),
    Format(
        r"(?is)\s*(<\?xml[^>]*>\s*)?<((!doctype\s+html|html|head|meta|style|body|table)\b|(?!\?)[^>]*>.*<table\b)",
        read_html,
        html_columns,
        book=html_book,
    ),
    Format(
        r"(?i)\s*(([\w-]+:|[ \t]).*\n){0,30}(mime-version:|content-type: ?multipart/)",
        read_mhtml,
        mhtml_columns,
        book=mhtml_book,
    ),
)
_ANY_OTHER_TEXT = Format("", read_delimited, delimited_columns)

_OTHER_KINDS = {
    r"(?i)\s*<(\?xml|!doctype)": "XML, but no spreadsheet. Export the data as CSV or .xlsx",
    r"7z\xbc\xaf|Rar!\x1a|\xfd7zXZ|BZh[1-9]1AY|\x28\xb5\x2f\xfd|(?s:.{257})ustar(  )?\0": (
        "an archive, but neither ZIP nor gzip. Unpack it, or pack it as ZIP"
    ),
    r"PK\x07\x08": "a part of a split ZIP archive. Pack it as one file",
    r"%PDF-": "a PDF document. Export the data as CSV or .xlsx",
}
_CONTROLS = re.compile(r"[\x01-\x08\x0e-\x19]")


def format_of(file: SourceFile) -> Format:
    if file.sheet:
        return format_of(replace(file, sheet=None))._replace(read=file.sheet.read)
    with file.open() as stream:
        head = stream.read(4096)
    is_wide = head.startswith(UTF16_MARKS)
    start = head.decode("utf-16", "replace") if is_wide else head.decode("latin-1").removeprefix("ï»¿")
    if not start:
        raise file.error(
            causes.EMPTY_FILE, "The file is empty, as a failed export leaves it. Export it again."
        )
    if re.match(r"PK\x03\x04|PK\x05\x06", start) and not is_workbook(file):
        return _ARCHIVE
    if found := next((each for each in FORMATS if re.match(each.start, start) and each.is_meant(file)), None):
        return found
    for pattern, kind in _OTHER_KINDS.items():
        if re.match(pattern, start):
            raise file.error(causes.WRONG_FORMAT, f"The file is {kind}.")
    controls = len(_CONTROLS.findall(start.replace(file.source.delimiter, "")))
    if not file.source.encoding and (controls > max(2, len(start) / 50) or "\0" in start[:4]):
        text = "The file is binary: not text, a workbook or Parquet."
        remedy = 'If it is text after all, such as UTF-16 with no byte order mark, set the "encoding".'
        raise file.error(causes.WRONG_FORMAT, f"{text} {remedy}")
    return _JSON_LINES if _JSON_LINES_NAME.search(file.name) else _ANY_OTHER_TEXT


def parts_of(file: SourceFile) -> Generator[SourceFile, None, None]:
    """The file itself, or those members of an archive or sheets of a workbook that hold the records."""
    if (found := format_of(file)) is _ARCHIVE:
        with _MEMBERS.chosen(file) as members:
            for member in members:
                yield from parts_of(member)
    elif found.book and file.source.sheet in SEVERAL:
        with file.blaming_damage(), found.book(file) as book:
            yield from several_sheets(file, book)
    else:
        yield file


def _read_archive(file: SourceFile) -> Iterator[Rows]:
    for part in parts_of(file):
        with part.blaming_damage():
            yield from format_of(part).read(part)


_MEMBERS = Members(lambda file: format_of(file).read(file), lambda file: format_of(file).columns(file))
_ARCHIVE = Format("", _read_archive, _MEMBERS.main_columns)
