"""A store's rows as files for download. Neither form holds more than a batch in memory."""

import codecs
from collections.abc import Iterable, Iterator
from datetime import date, datetime
from decimal import Decimal
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import xlsxwriter

from etlcore.errors import LoadlightError
from etlcore.stores.csv_output import write_csv

EXCEL_ROWS = 200_000  # Written cell by cell while the browser waits. CSV has no limit.
EXCEL_DIGITS = 15
EXCEL_CHARACTERS = 32_767
EXCEL_FIRST_DAY = date(1900, 3, 1)
_FORMULA_START = r"^([=+\-@\t\r])"


def write_text(file: IO[bytes], schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
    names = _defused(pa.array(schema.names)).to_pylist()
    header = schema.empty_table().rename_columns(names).schema
    safe = (pa.table(list(map(_defused, table.columns)), schema=header) for table in tables)
    batches = (batch for table in safe for batch in table.to_batches())
    write_csv(pa.RecordBatchReader.from_batches(header, batches), codecs.getwriter("utf-8-sig")(file))


def _defused(column: pa.Array) -> pa.Array:
    """A spreadsheet would run text that starts like a formula, unless an apostrophe precedes it."""
    if not pa.types.is_string(column.type):
        return column
    return pc.replace_substring_regex(column, _FORMULA_START, r"'\1")


def write_workbook(file: IO[bytes], schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
    options = {"constant_memory": True, "default_date_format": "yyyy-mm-dd", "use_zip64": True}
    with xlsxwriter.Workbook(file, options) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(schema) - 1, 14)
        bold = book.add_format({"bold": True})
        for column, name in enumerate(schema.names):
            _write(sheet, 0, column, name, bold)
        for number, row in enumerate(_rows(tables), 1):
            for column, value in enumerate(map(_cell, row)):
                _write(sheet, number, column, value)


def _write(sheet: Any, row: int, column: int, value: Any, *style: Any) -> None:
    if not isinstance(value, str):
        sheet.write(row, column, value)
    elif value.startswith("<r>") and value.endswith("</r>"):
        # XlsxWriter takes such a text for its own markup, and would not escape it.
        sheet.write_rich_string(row, column, value[0], value[1], value[2:], *style)
    else:
        sheet.write_string(row, column, value, *style)


def _rows(tables: Iterable[pa.Table]) -> Iterator[tuple[Any, ...]]:
    for table in tables:
        yield from zip(*(column.to_pylist() for column in table.columns), strict=True)


def _cell(value: Any) -> Any:
    """What Excel cannot hold exactly as a number or a date, it gets as text."""
    if isinstance(value, str) and len(value) > EXCEL_CHARACTERS:
        raise LoadlightError(f"A cell of Excel holds {EXCEL_CHARACTERS:,} characters at most. Export as CSV.")
    if isinstance(value, datetime) or (isinstance(value, date) and value < EXCEL_FIRST_DAY):
        return value.isoformat()
    if isinstance(value, Decimal | int):
        digits = f"{Decimal(value):f}"
        if len(digits.replace(".", "").strip("-0")) > EXCEL_DIGITS:
            return digits
    return None if value == "" else value


WRITERS = {"csv": write_text, "xlsx": write_workbook}
