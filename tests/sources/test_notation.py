from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from etlcore.fields import NOTATION
from etlcore.messages import MessageError
from etlcore.sources.notation.canonical import describe
from tests.sources.loading import load, read


@pytest.fixture
def load_cells(load_text):
    def load_column(field_type, *cells, **settings):
        content = "n;value\n" + "".join(f"{n};{cell}\n" for n, cell in enumerate(cells))
        return load_text(content, {"value": field_type}, **settings)

    return load_column


@pytest.mark.parametrize(
    ("cell", "number"),
    [
        ("1.234,56", "1234.56"),
        ("1,234.56", "1234.56"),
        ("1 234,56", "1234.56"),
        ("1\u202f234,56", "1234.56"),
        ("1'234.56", "1234.56"),
        ("1,23,456.50", "123456.50"),
        ("1.234.567", "1234567"),
        ("12.50-", "-12.50"),
        ("(12.50)", "-12.50"),
        ("−12,50 €", "-12.50"),
        ("-$12.50", "-12.50"),
        ("$ (12.50)", "-12.50"),
        ("2,96E+00", "2.96"),
        ("+2,5e-1", "0.25"),
        ("0,125", "0.13"),
    ],
)
def test_a_number_is_read_as_people_write_it(load_cells, cell, number):
    assert load_cells("dec(15,2)", cell).values == [Decimal(number)]


@pytest.mark.parametrize("cell", ["12,5x", "12.5", "1.23,4", "12 34", "-5-", "(-5)", "5%", "NaN", "-", "€"])
def test_what_is_no_number_in_the_files_notation_is_rejected_as_written(load_cells, cell):
    remedy = 'If the file uses another notation, set the source\'s "decimal".'
    assert load_cells("dec(15,2)", "1,5", cell).rejected == {
        3: f'Field value: "{cell}" is not a number. {remedy}'
    }


def test_a_staged_rows_notation_is_described_for_whoever_corrects_it(saved):
    (staged,) = read(saved("v;d\n1,5;31/01/2024\n"), {"v": "float", "d": "date"})
    assert describe(staged[NOTATION][0].as_py()) == "decimal comma, dates as DD/MM/YYYY"


def test_an_overflow_quotes_the_cell_as_written(load_cells):
    assert '"1.234,5" is too large' in load_cells("dec(3,1)", "1.234,5").rejected[2]


def test_a_comma_separated_file_has_decimal_points_unless_it_shows_otherwise(load_text):
    content = 'n,v\n1,"£23,705"\n2,1.000\n'
    assert load_text(content, {"v": "dec(9,3)"}).values == [23705, 1]
    assert load_text(content + '3,"0,5"\n', {"v": "dec(9,3)"}).values == [Decimal("23.705"), 1000, 0.5]


@pytest.mark.parametrize(
    ("field_type", "cells", "setting"),
    [
        ("dec(9,3)", ["5", "1.000"], "decimal"),
        ("dec(9,3)", ["1.5", "1.000", "1,5"], "decimal"),
        ("date", ["01/01/2024", "02/03/2024"], "date_format"),
        ("date", ["", "24/03/02"], "date_format"),
        ("timestamp", ["31.01.2024 10:00", "02/03/2024 10:00"], "date_format"),
    ],
)
def test_an_open_notation_is_refused_naming_the_setting(load_cells, field_type, cells, setting):
    with pytest.raises(MessageError, match=f'"{cells[1]}" in the field value .* "{setting}"') as raised:
        load_cells(field_type, *cells)
    assert raised.value.message.line == 3


@pytest.mark.parametrize(
    ("field_type", "cell", "settings", "value"),
    [
        ("int", "1.000", {"decimal": ","}, 1000),
        ("int", "1.000", {"decimal": "."}, 1),
        ("date", "02/03/2024", {"date_format": "DD/MM/YYYY"}, date(2024, 3, 2)),
        ("date", "2/3/24", {"date_format": "mm/dd/yy"}, date(2024, 2, 3)),
        ("date", "02.03.2024", {"date_format": "MM.DD.YYYY"}, date(2024, 2, 3)),
        ("date", "02032024", {"date_format": "DDMMYYYY"}, date(2024, 3, 2)),
        ("date", "24/03/02", {"date_format": "YY/MM/DD"}, date(2024, 3, 2)),
    ],
)
def test_a_setting_decides_the_notation(load_cells, field_type, cell, settings, value):
    assert load_cells(field_type, cell, **settings).values == [value]


def test_evidence_in_the_last_row_decides_for_the_first(load_text):
    content = "v;d\n" + "1.000;02/03/2024\n" * 2000 + "1,5;12/31/2024\n"
    loaded = load_text(content, {"v": "dec(9,3)", "d": "date"}, block=2000)
    assert set(loaded.rows[:-1]) == {(1000, date(2024, 2, 3))}
    assert loaded.said().count("decimal comma") == 1


def test_nothing_that_depends_on_an_open_notation_is_released(saved):
    with pytest.raises(MessageError, match="decimal"):
        next(read(saved("n;v\n" + "1;1.000\n" * 300_000), {"v": "int"}))


def test_each_file_of_a_pattern_has_its_own_notation(saved, tmp_path):
    saved("n;v\n1;1.000\n2;0,5\n", "b.csv")
    saved("n;v\n1;1.000\n2;0.5\n", "a.csv")
    assert load(tmp_path / "*.csv", {"v": "dec(9,3)"}).values == [1, 0.5, 1000, 0.5]


@pytest.mark.parametrize(
    "cell",
    [
        *("20240302", "02.03.2024", "2024-03-02", "2-Mar-2024", "2.3.24", "2024/3/2", "March 2, 2024"),
        *("2. März 2024", "02MAR24", "20240302.0", "2024-03-02 00:00:00", "02.03.2024 00:00"),
    ],
)
def test_a_date_is_read_as_people_write_it(load_cells, cell):
    assert load_cells("date", cell).values == [date(2024, 3, 2)]


def test_the_end_of_time_is_a_date_and_zeros_are_none(load_cells):
    loaded = load_cells("date", "99991231", "00.00.0000", "00000000", "00/00/0000", "", "01/1/2024")
    assert loaded.values == [date(9999, 12, 31), None, None, None, None, date(2024, 1, 1)]


@pytest.mark.parametrize("cell", ["30.02.2024", "02.03.2024 10:00", "45353", "2-Foo-2024", "-", "13/13/2024"])
def test_what_is_no_date_is_rejected_as_written(load_cells, cell):
    assert f'"{cell}" is not a date' in load_cells("date", cell).rejected[2]


def test_times_timestamps_and_truths_are_read_as_people_write_them(load_cells):
    cells = ["15.03.2024 13:05", "3/15/2024 1:05:00 PM", "2024-03-15T18:35:00+05:30", "20240315130500"]
    cells += ["15 Mar 2024, 13:05 UTC", "2024-03-15 14:05:00 +0100"]
    assert load_cells("timestamp", *cells).values == [datetime(2024, 3, 15, 13, 5, tzinfo=UTC)] * 6
    assert load_cells("time", "9:05", "12:05 am", "1:05:07 PM").values == ["090500", "000500", "130507"]
    assert load_cells("bool", "TRUE", "X", "no", "WAHR", "").values == [True, True, False, True, None]


def test_a_spreadsheets_day_number_is_named_as_such(load_cells):
    assert "format the column as a date" in load_cells("date", "45353").rejected[2]
