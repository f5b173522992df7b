"""Surveys the sheets of an .xls workbook."""

import io
from functools import partial

import xlrd

from etlcore.sources.formats.surveys.containers import password_error
from etlcore.sources.formats.surveys.survey import Survey, Surveyor, format_code
from etlcore.sources.source_file import SourceFile


def xls_surveyor(file: SourceFile, content: bytes) -> Surveyor:
    try:
        return partial(_survey, _open(content))
    except TypeError as error:  # xlrd's, for a small stream that has no sectors.
        raise ValueError("a part of it is missing") from error
    except xlrd.XLRDError as error:
        if "encrypted" in str(error):
            raise password_error(file) from None
        raise


def _open(content: bytes) -> xlrd.Book:
    return xlrd.open_workbook(
        file_contents=content,
        logfile=io.StringIO(),
        on_demand=True,
        ragged_rows=True,
        formatting_info=True,
        ignore_workbook_corruption=True,  # A flaw that some exporters write and Excel accepts.
    )


def _survey(book: xlrd.Book, sheet: str) -> Survey:
    own = {number: each.format_str for number, each in book.format_map.items()}
    codes = dict(enumerate(format_code(style.format_key, own) for style in book.xf_list))
    cells, survey = book.sheet_by_name(sheet), Survey()
    survey.hidden_rows = {row + 1 for row, about in cells.rowinfo_map.items() if about.hidden}
    for row in range(cells.nrows):
        for column, kind in enumerate(cells.row_types(row)):
            if kind not in (xlrd.XL_CELL_EMPTY, xlrd.XL_CELL_BLANK):
                survey.rows, survey.columns = row + 1, max(survey.columns, column + 1)
                survey.cells += 1
            if kind == xlrd.XL_CELL_NUMBER:
                survey.set_format(row + 1, column, codes.get(cells.cell_xf_index(row, column), ""))
    book.unload_sheet(sheet)
    return survey
