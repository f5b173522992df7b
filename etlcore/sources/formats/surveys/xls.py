"""Surveys the sheets of an .xls workbook. The format is too small to pass the limit on cells."""

import io

import xlrd

from etlcore.sources.formats.surveys.survey import Survey


def survey_xls(content: bytes, sheet: str) -> Survey:
    with xlrd.open_workbook(
        file_contents=content,
        logfile=io.StringIO(),
        on_demand=True,
        ragged_rows=True,
        ignore_workbook_corruption=True,  # A flaw that some exporters write and Excel accepts.
    ) as book:
        cells = book.sheet_by_name(sheet)
        survey = Survey(cells.nrows, cells.ncols)
        for row in range(cells.nrows):
            for column, kind in enumerate(cells.row_types(row)):
                if kind == xlrd.XL_CELL_ERROR:
                    survey.add_error(row + 1, column, error_text(cells.cell_value(row, column)))
    return survey


def error_text(code: int) -> str:
    return xlrd.error_text_from_code.get(code, "an error")
