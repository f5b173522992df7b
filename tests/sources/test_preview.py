from datetime import date
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import xlsxwriter

from etlcore.definitions.sources import FileSource
from etlcore.messages import MessageLog
from etlcore.sources.preview import preview
from tests.sources.loading import load


def proposed(path, **settings):
    fields = preview(FileSource(type="file", fields={}, **settings), path, MessageLog()).fields
    return {name: spec.content() for name, spec in fields.items()}


def test_proposed_fields_keep_codes_as_text_and_load_the_file(saved):
    path = saved(
        "Items\n\nItem no;Net (EUR);Day;Count;Lot\n0042;1.234,50;20240302;7;1E5\n43;0,5;00000000;;2\n"
    )
    fields = proposed(path)
    assert fields == {
        "Item_no": "text",
        "Net_EUR": {"type": "dec(20,2)", "column": "Net (EUR)"},
        "Day": "date",
        "Count": "int",
        "Lot": "text",
    }
    assert load(path, fields).rows[0] == ("0042", Decimal("1234.50"), date(2024, 3, 2), 7, "1E5")


def test_every_format_has_a_preview(saved, tmp_path):
    pq.write_table(pa.table({"code": ["007"], "n": [1], "nested": [[1]]}), tmp_path / "items.parquet")
    with xlsxwriter.Workbook(tmp_path / "items.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([["Title"], ["code", "n"], ["007", 1]]):
            sheet.write_row(number, 0, row)
    for path in (tmp_path / "items.parquet", tmp_path / "items.xlsx", saved('{"code": "007", "n": 1}')):
        assert proposed(path) == {"code": "text", "n": "int"}


def test_without_a_header_columns_are_numbered(saved):
    assert proposed(saved("x,10:30\n"), header=False) == {
        "COLUMN_1": {"type": "text", "column": "#1"},
        "COLUMN_2": {"type": "time", "column": "#2"},
    }


def test_the_fields_proposed_for_a_list_download_load_it(samples):
    path = samples / "bw-lists/MD_PROM.ATTRIBUTES.csv"
    fields = proposed(path)
    assert (fields["BIC_MD_PROM"]["type"], fields["DATETO"], len(fields)) == ("text", "date", 8)
    assert len(load(path, fields).rows) == 52
