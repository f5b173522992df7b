"""Typed files hand their values over whole, so that rounding is counted as for text."""

import struct
from datetime import UTC, datetime
from decimal import Decimal
from zipfile import ZipFile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
import xlwt

from tests.sources.files.formats.workbooks.test_other_workbooks import (
    ods_cell,
    ods_row,
    ods_with,
    record,
    wide,
    xlsb_row,
    xlsb_with,
)
from tests.sources.files.loading import load


def parquet(tmp_path, column, **options):
    pq.write_table(pa.table({"v": column}), tmp_path / "items.parquet", **options)
    return tmp_path / "items.parquet"


@pytest.mark.parametrize("column", [[10.005, 0.1 + 0.2], [Decimal("10.005"), Decimal("0.3")]])
def test_parquet_numbers_are_held_where_more_than_noise_would_go(tmp_path, column):
    loaded = load(parquet(tmp_path, column), {"v": "dec(9,2)"})
    assert (
        "1 value, with a total difference of 0.005. For example: 10.005 becomes 10.01 on line 1."
        in loaded.said("W")
    )
    allowed = load(parquet(tmp_path, column), {"v": {"type": "dec(9,2)", "round": True}})
    assert (allowed.values, allowed.said("W")) == ([Decimal("10.01"), Decimal("0.30")], "")


def test_a_parquet_number_with_decimals_is_no_whole_number(tmp_path):
    loaded = load(parquet(tmp_path, [19.49, 3.0000000000000004]), {"v": "int"})
    assert (loaded.values, list(loaded.rejected)) == ([3], [1])


def test_int96_timestamps_are_exact_in_any_year(tmp_path):
    moments = [datetime(9999, 12, 31, 23, 59, 59, 999_999, UTC), datetime(1, 1, 1, tzinfo=UTC), None]
    path = parquet(tmp_path, moments, use_deprecated_int96_timestamps=True, store_schema=False)
    assert pq.ParquetFile(path).schema[0].physical_type == "INT96"
    loaded = load(path, {"v": "timestamp"})
    assert (loaded.values, loaded.said("W")) == (moments, "")


def test_the_columns_of_a_wide_parquet_file_stay_side_by_side(tmp_path):
    rows, moment = range(5000), datetime(9999, 12, 31, tzinfo=UTC)
    columns = {f"c{at}": [f"{at}/{row}" if row % 7 else "" for row in rows] for at in range(120)}
    columns |= {"kind": [str(row // 900) for row in rows], "n": list(rows), "until": [moment] * len(rows)}
    table = pa.table(columns | {"kind": pa.array(columns["kind"]).dictionary_encode()})
    pq.write_table(table, tmp_path / "wide.parquet", 4500, use_deprecated_int96_timestamps=True)
    loaded = load(
        tmp_path / "wide.parquet", dict.fromkeys(columns, "text") | {"n": "int", "until": "timestamp"}
    )
    assert loaded.rows == list(zip(*columns.values(), strict=True))


@pytest.mark.parametrize("as_int96", [False, True])
def test_nanoseconds_are_not_cut_in_silence(tmp_path, as_int96):
    column = pa.array([1_700_000_000_000_000_123, 1_700_000_000_000_001_000], pa.timestamp("ns"))
    path = parquet(tmp_path, column, use_deprecated_int96_timestamps=as_int96)
    loaded = load(path, {"v": "timestamp"})
    assert "1 value. For example: 2023-11-14T22:13:20.000000123Z becomes 2023-11-14T22:13:20Z" in loaded.said(
        "W"
    )
    assert load(path, {"v": "text"}).values[0] == "2023-11-14T22:13:20.000000123Z"


# A cell's format, and the text that it shows for 10.005. The first four show at most two decimals.
FORMATS = {
    "0.00": "10.01",
    '#,##0.00\\ "€";[Red]\\-#,##0.00\\ "€"': "10,01 €",
    "#,##0": "10",
    "0%": "1001%",
    "General": "10.005",
    "0.000": "10,005",
    "0.0%": "1000.5%",
}


def save_xlsx(folder):
    with xlsxwriter.Workbook(folder / "items.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "a")
        for row, code in enumerate(FORMATS, 1):
            sheet.write(row, 0, 10.005, book.add_format({"num_format": code}))
    return folder / "items.xlsx"


def save_xls(folder):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Data")
    sheet.write(0, 0, "a")
    for row, code in enumerate(FORMATS, 1):
        sheet.write(row, 0, 10.005, xlwt.easyxf(num_format_str=code))
    with (folder / "items.xls").open("wb") as stream:
        book.save(stream)
    return folder / "items.xls"


def save_ods(folder):
    number = 'office:value-type="float" office:value="10.005"'
    return ods_with(folder, *(ods_row(ods_cell(shown, number)) for shown in FORMATS.values()))


def save_xlsb(folder):
    styles = range(len(FORMATS))
    path = xlsb_with(
        folder, *(xlsb_row(at + 2) + record(5, struct.pack("<IId", 0, at, 10.005)) for at in styles)
    )
    formats = b"".join(
        record(44, struct.pack("<H", 164 + at) + wide(code)) for at, code in enumerate(FORMATS)
    )
    cell_styles = b"".join(record(47, struct.pack("<HH12x", 0, 164 + at)) for at in styles)
    count = struct.pack("<I", len(FORMATS))
    with ZipFile(path, "a") as archive:
        archive.writestr("xl/styles.bin", record(615, count) + formats + record(617, count) + cell_styles)
    return path


@pytest.mark.parametrize("save", [save_xlsx, save_xls, save_ods, save_xlsb])
def test_a_workbooks_cell_is_rounded_where_it_shows_no_more_decimals(tmp_path, save):
    loaded = load(save(tmp_path), {"a": "dec(9,2)"})
    assert loaded.values == [Decimal("10.01")] * 7
    assert "shows no more decimals: 4 values, with a total difference of 0.020" in loaded.said("I")
    assert (
        "3 values, with a total difference of 0.015. For example: 10.005 becomes 10.01 on line 6;"
        in loaded.said("W")
    )
    whole = load(save(tmp_path), {"a": "int"})
    assert (whole.values, whole.lines) == ([10], [4])
