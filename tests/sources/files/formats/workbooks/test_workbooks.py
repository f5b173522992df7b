import gzip
from datetime import date, datetime, time
from decimal import Decimal

import pytest
import xlsxwriter

from etlcore.messages import MessageError
from etlcore.sources.files.formats.workbooks import parts
from tests.sources.files.loading import load


@pytest.fixture
def workbook(tmp_path):
    def save(options=None, corner=(0, 0), **sheets):
        path = tmp_path / "items.xlsx"
        with xlsxwriter.Workbook(
            path, {"default_date_format": "yyyy-mm-dd hh:mm", **(options or {})}
        ) as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for number, row in enumerate(rows):
                    sheet.write_row(corner[0] + number, corner[1], row)
        return path

    return save


@pytest.mark.parametrize("is_1904", [False, True])
def test_cells_are_read_as_the_spreadsheet_shows_them(workbook, is_1904):
    fields = {"day": "date", "code": "text", "sum": "dec(15,2)", "half": "dec(15,2)", "at": "time"}
    row = [datetime(2024, 3, 2), 42, 0.1 + 0.2, 1.005, time(9, 5)]
    loaded = load(workbook({"date_1904": is_1904}, Data=[list(fields), row]), fields)
    assert loaded.rows == [(date(2024, 3, 2), "42", Decimal("0.30"), Decimal("1.01"), "090500")]


def test_the_table_is_found_on_a_later_sheet_below_a_title(workbook):
    path = workbook(
        corner=(1, 2), Empty=[], Notes=[["Read me"]], Data=[["Items"], ["A", "b"], [1, 2], [], ["x", 4]]
    )
    loaded = load(path, {"a": "int", "b": "int"})
    assert (loaded.rows, loaded.lines, list(loaded.rejected)) == ([(1, 2)], [4], [6])
    assert 'the sheet "Data", with the header in row 3' in loaded.said()


def test_true_numbers_neither_show_nor_follow_the_notation_of_text_cells(workbook):
    path = workbook(Data=[["v"], [1.234], [12.5], ["1.234"], ["0,5"]])
    assert load(path, {"v": "dec(9,3)"}).values == [Decimal("1.234"), 12.5, 1234, 0.5]


def test_of_several_fitting_sheets_the_source_must_name_one(workbook):
    path = workbook(January=[["v"], [1]], February=[["v"], [2]])
    with pytest.raises(MessageError, match=r'"January", "February" all fit.*"sheet"'):
        load(path, {"v": "int"})
    with pytest.raises(MessageError, match='no sheet "March"'):
        load(path, {"v": "int"}, sheet="March")
    assert load(path, {"v": "int"}, sheet="february").values == [2]


def test_a_gzipped_workbook_without_a_header_is_read(workbook, saved):
    path = saved(gzip.compress(workbook(Data=[["x", 1], ["y", 2]]).read_bytes()), "items.xlsx.gz")
    assert load(path, {"a": "text", "b": "int"}, header=False).rows == [("x", 1), ("y", 2)]


def test_a_cell_that_shows_an_error_rejects_its_row(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "items.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["v", 1])
        sheet.write_formula(1, 1, "=NA()", value="#N/A")
        sheet.write_formula(2, 0, "=1/0", value="#DIV/0!")
        sheet.write_formula(3, 0, "=A2*2", value="")
    loaded = load(tmp_path / "items.xlsx", {"v": "int"})
    assert loaded.values == [1]
    assert "#DIV/0!" in loaded.rejected[3]
    assert "a formula with no result" in loaded.rejected[4]


def test_a_stray_cell_in_the_far_corner_is_refused_before_it_fills_the_memory(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "items.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "v")
        sheet.write(1_048_575, 16_383, 1)
    with pytest.raises(MessageError, match="1,048,576 rows by 16,384 columns"):
        load(tmp_path / "items.xlsx", {"v": "int"})


def test_a_workbook_past_the_size_limit_is_refused(workbook, monkeypatch):
    monkeypatch.setattr(parts, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(MessageError, match="unpacks to more than"):
        load(workbook(Data=[["v"]]), {"v": "int"})


def test_an_empty_or_cut_workbook_is_refused(workbook, saved):
    path = workbook(Data=[])
    with pytest.raises(MessageError, match="workbook is empty"):
        load(path, {"v": "int"})
    with pytest.raises(MessageError, match="damaged or cut short"):
        load(saved(path.read_bytes()[:2000]), {"v": "int"})
