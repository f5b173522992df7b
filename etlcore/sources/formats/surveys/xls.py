"""Surveys the sheets of an .xls workbook. The format is too small to pass the limit on cells."""

import io
from functools import cache

import xlrd

from etlcore.sources.formats.surveys.survey import UNNAMED_ERROR, Survey, Surveyor


def xls_surveyor(content: bytes) -> Surveyor:
    # Opened at the first survey, so that the reader reports a password or a foreign file first.
    @cache
    def book() -> xlrd.Book:
        return xlrd.open_workbook(
            file_contents=content,
            logfile=io.StringIO(),
            on_demand=True,
            ragged_rows=True,
            ignore_workbook_corruption=True,  # A flaw that some exporters write and Excel accepts.
        )

    return lambda sheet: _survey(book(), sheet)


def _survey(book: xlrd.Book, sheet: str) -> Survey:
    cells = book.sheet_by_name(sheet)
    survey = Survey(cells.nrows, cells.ncols)
    for row in range(cells.nrows):
        for column, kind in enumerate(cells.row_types(row)):
            if kind == xlrd.XL_CELL_ERROR:
                survey.add_error(row + 1, column, error_text(cells.cell_value(row, column)))
    book.unload_sheet(sheet)
    return survey


def error_text(code: int) -> str:
    return xlrd.error_text_from_code.get(code, UNNAMED_ERROR)
