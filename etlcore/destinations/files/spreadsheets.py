"""Rows for a spreadsheet, in which text stays text. No more than a batch is held in memory."""

import re
from collections.abc import Iterable, Iterator
from datetime import date, datetime
from decimal import Decimal
from tempfile import TemporaryDirectory
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import xlsxwriter

from etlcore.databases.writing.limits import FLOAT_DIGITS
from etlcore.errors import LoadlightError

EXCEL_ROWS = 1_048_575  # Below the header.
EXCEL_CHARACTERS = 32_767
EXCEL_FIRST_DAY = date(1900, 3, 1)

_OPTIONS: dict[str, object] = {"constant_memory": True, "use_zip64": True}
# Text that has such an apostrophe gets another, as reading the file takes one off.
_FORMULA_START = r"^('*[=+\-@\t\r])"
_RICH_TEXT = re.compile(r"<r>.*</r>", re.DOTALL)


def defused(rows: pa.Table) -> pa.Table:
    """For CSV: a spreadsheet would run text that starts like a formula, unless an apostrophe precedes it."""
    return pa.table(
        list(map(_defused, rows.columns)), names=_defused(pa.array(rows.column_names)).to_pylist()
    )


def _defused(column: pa.Array) -> pa.Array:
    if not pa.types.is_string(column.type):
        return column
    return pc.replace_substring_regex(column, _FORMULA_START, r"'\1")


def write_workbook(file: IO[bytes], schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
    try:
        with (
            TemporaryDirectory() as scratch,
            xlsxwriter.Workbook(file, _OPTIONS | {"tmpdir": scratch}) as book,
        ):
            _fill(book, schema, tables)
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None  # The OSError behind it.


def _fill(book: xlsxwriter.Workbook, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
    sheet = book.add_worksheet()
    sheet.freeze_panes(1, 0)
    sheet.set_column(0, len(schema) - 1, 14)
    bold = book.add_format({"bold": True})
    for column, name in enumerate(schema.names):
        _write(sheet, 0, column, name, bold)
    formats = [book.add_format({"num_format": _number_format(kind)}) for kind in schema.types]
    for number, row in enumerate(_rows(tables), 1):
        for column, value in enumerate(map(_cell, row)):
            if value is not None:
                _write(sheet, number, column, value, formats[column])


def _write(sheet: Any, row: int, column: int, value: Any, cell_format: Any) -> None:
    if not isinstance(value, str):
        sheet.write(row, column, value, cell_format)
    elif _RICH_TEXT.fullmatch(value):
        # XlsxWriter would take it for XML of its own making, and not escape it.
        sheet.write_rich_string(row, column, value[0], value[1], value[2:], cell_format)
    else:
        sheet.write_string(row, column, value, cell_format)


def _number_format(kind: pa.DataType) -> str:
    if pa.types.is_date(kind):
        return "yyyy-mm-dd"
    if pa.types.is_decimal(kind) and 0 < kind.scale <= FLOAT_DIGITS:
        return "0." + "0" * kind.scale
    return "0" if pa.types.is_integer(kind) else "General"


def _rows(tables: Iterable[pa.Table]) -> Iterator[tuple[Any, ...]]:
    for batch in (batch for table in tables for batch in table.to_batches(10_000)):
        yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


def _cell(value: Any) -> Any:
    """What Excel cannot hold exactly as a number or a date, it gets as text."""
    if isinstance(value, str) and len(value) > EXCEL_CHARACTERS:
        raise LoadlightError(f"A cell of Excel holds {EXCEL_CHARACTERS:,} characters at most. Export as CSV.")
    if isinstance(value, datetime) or (isinstance(value, date) and value < EXCEL_FIRST_DAY):
        return value.isoformat()
    if isinstance(value, Decimal | int):
        digits = f"{Decimal(value):f}"
        if len(digits.replace(".", "").strip("-0")) > FLOAT_DIGITS:
            return digits
    return None if value == "" else value
