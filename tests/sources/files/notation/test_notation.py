from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from etlcore.fields import NOTATION
from etlcore.messages import MessageError
from etlcore.staging.notation.canonical import describe
from tests.sources.files.loading import load, read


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
        ("'-12.50", "-12.50"),
        ("5.-", "5"),
        ("－１２，５", "-12.5"),
        ("-1.200,-- €", "-1200"),
    ],
)
def test_a_number_is_read_as_people_write_it(load_cells, cell, number):
    assert load_cells("dec(15,2)", cell).values == [Decimal(number)]


@pytest.mark.parametrize("cell", ["12,5x", "12.5", "1.23,4", "12 34", "-5-", "(-5)", "5%", "NaN", "-", "€"])
def test_what_is_no_number_in_the_files_notation_is_rejected_as_written(load_cells, cell):
    assert (
        load_cells("dec(15,2)", "1,5", cell).rejected[3].startswith(f'Field value: "{cell}" is not a number')
    )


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
        *(
            "Saturday, March 2nd, 2024",
            "Sa, 02.03.2024",
            "2024-Mar-02",
            "2024年3月2日",
            "2024-03-02T00:00:00+01:00",
        ),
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
    cells += ["15-MAR-24 01.05.00.000000 PM", "2024-03-15-13.05.00.000000"]
    assert load_cells("timestamp", *cells).values == [datetime(2024, 3, 15, 13, 5, tzinfo=UTC)] * 8
    assert load_cells("time", "9:05", "12:05 am", "1:05:07 PM").values == ["090500", "000500", "130507"]
    assert load_cells("bool", "TRUE", "X", "no", "WAHR", "").values == [True, True, False, True, None]


def test_a_spreadsheets_day_number_is_named_as_such(load_cells):
    assert "Format the column as a date" in load_cells("date", "45353").rejected[2]


def with_other_column(load_text, *cells, value="2.000", field_type="dec(9,3)", delimiter=",", **fields):
    rows = [("v", "other"), *((value, f'"{cell}"') for cell in cells)]
    return load_text("".join(delimiter.join(row) + "\n" for row in rows), {"v": field_type} | fields)


@pytest.mark.parametrize(
    "cells",
    [["19,47"], ["7,1", "n/a", "8"], ["1,5"], ["-1,2"], ["1.200,30"], ["0,9"], ["1.234.567", "12.000"]],
)
def test_a_column_of_amounts_shows_the_mark_though_it_is_no_declared_number(load_text, cells):
    assert with_other_column(load_text, *cells).rows[0] == (2000,)
    assert with_other_column(load_text, *cells, delimiter=";", other="text").rows[0][0] == 2000


@pytest.mark.parametrize(
    "cells",
    [
        *(["1.2", "1.10", "2.0"], ["31.12", "15.01"], ["01.2024", "12.2024"], ["2024.11"], ["8.30", "17.45"]),
        *(
            ["192.168.100.200"],
            ["10.100.200.201", "100.100.200.201"],
            ["1.400.100", "1.400.200"],
            ["52.5200"],
        ),
        *(["1,2", "3", "4,12"], ["4711,4712"], ["100,200,300"], ["19,47", "Main St 4", "Room 2"], ["10,20"]),
    ],
)
def test_versions_periods_addresses_and_lists_show_no_mark(load_text, cells):
    assert with_other_column(load_text, *cells).rows[0] == (2,)
    with pytest.raises(MessageError, match="nothing in the file shows") as raised:
        with_other_column(load_text, *cells, delimiter=";")
    assert [remedy.value for remedy in raised.value.message.remedies] == [".", ","]


def test_declared_fields_count_before_other_columns_and_those_must_agree(load_text):
    content = "v;a;b\n" + "2.000;19,47;\n" * 300
    assert load_text(content + "0.5;;\n", {"v": "dec(9,3)"}, block=500).values[0] == 2
    assert load_text("v;a\n" + "2.000;\n" * 300 + "1;119.5\n", {"v": "int"}, block=500).values[0] == 2
    with pytest.raises(MessageError, match="mixes notations"):
        load_text("v;a;b\n2.000;19,47;119.5\n", {"v": "int"})


def test_another_column_of_dates_shows_their_order_and_one_of_codes_does_not(load_text):
    dates = {"value": "02/03/2024", "field_type": "date"}
    assert with_other_column(load_text, "01/01/2024", "12/31/2024", **dates).values[0] == date(2024, 2, 3)
    for codes in (["12-20-45"], ["12/31/2024", "77/41/2024"]):
        with pytest.raises(MessageError, match="date_format"):
            with_other_column(load_text, *codes, **dates)


def test_an_assumed_century_is_stated_and_a_set_one_is_not(load_cells):
    cells = ("2/20/49", "2/20/50", "2/20/1949", "2/20/49")
    loaded = load_cells("date", *cells)
    assert [day.year for day in loaded.values] == [2049, 1950, 1949, 2049]
    assert '3 values. For example: "2/20/50" is 1950-02-20; "2/20/49" is 2049-02-20.' in loaded.said()
    loaded = load_cells("timestamp", *(f"{cell} 10:00" for cell in cells), century_start=1930)
    assert [moment.year for moment in loaded.values] == [1949, 1950, 1949, 1949]
    assert "century" not in loaded.said() + load_cells("date", "20.02.2049").said()
