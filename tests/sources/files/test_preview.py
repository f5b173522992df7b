from datetime import date
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from etlcore.definitions.fields import FieldSpec
from etlcore.sources.files.proposing.edits import FieldEdits
from etlcore.sources.files.proposing.keys import fault_of_key
from etlcore.sources.files.proposing.proposal import propose_file
from etlcore.sources.files.spec import FileSource
from tests.sources.files.loading import load

AMOUNT = "dec(20,2)"


def proposal(path, edits=None, boundaries=None, **settings):
    return propose_file(FileSource(type="file", fields={}, **settings), path, edits, boundaries)


def proposed(path, **settings):
    return {name: spec.content() for name, spec in proposal(path, **settings).source.fields.items()}


def types(path, **settings):
    return [spec.type for spec in proposal(path, **settings).source.fields.values()]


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


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("Amount", "100 250 75", AMOUNT),
        ("Rechnungsbetrag", "1000 2500 7500", AMOUNT),
        ("Amount in document currency", "20240131 20240229", AMOUNT),
        ("Order value", "100 NULL n/a 7", AMOUNT),
        ("Amount", "000012.50 000130.00", AMOUNT),
        ("Amount", "5 pending 7 9", AMOUNT),
        ("Discount", "", AMOUNT),
        ("2024", "100 250", AMOUNT),
        ("Quantity", "1 2 40", "dec(21,3)"),
        ("Unit price", "1.5 2", "dec(22,4)"),
        ("Share", "0.3333333333 0.5", "dec(36,18)"),
        ("Number of items", "1 20", "int"),
        ("Cost centre", "4000 4100", "text"),
        ("Account", "4000.10 4000.20", "text"),
        ("Vendor", "7 4100", "text"),
        ("Zzz", "4000 4100", "text"),
        ("Zzz", "-40 4100", AMOUNT),
        ("Zzz", "", "text"),
        ("Zzz", '="0001" ="0020"', "text"),
        ("Zzz", "12 14 A7", "text"),
        ("Document no", "20240101 20240102", "text"),
        ("Zzz", "10000101 10000102", "text"),
        ("Zzz", "20240131 20240229", "date"),
        ("Value date", "20240131 n/a 00000000", "date"),
        ("Cleared date", "", "date"),
        ("Posting date", "45322 45323", "text"),
        ("Zzz", "2024-01-31T10:00:00 2024-01-31T00:00:00", "timestamp"),
    ],
)
def test_a_type_is_proposed_for_the_next_file_too(saved, header, cells, expected):
    rows = "".join(f"{'wxyz'[row]},{row}.25,{cell}\n" for row, cell in enumerate(cells.split() or ["", ""]))
    assert types(saved(f"Name,Fee,{header}\n{rows}"))[2] == expected


def test_cell_formats_tell_amounts_from_codes_whatever_the_language(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["Nimi", "Tili", "Määrä", "Vero"])
        for row, values in enumerate([("a", 400, 1000, 1 / 3), ("b", 15000, 2000, 7)], 1):
            for column, shown in enumerate(["@", "00000", "#,##0.00", "#,##0.00"]):
                sheet.write(row, column, values[column], book.add_format({"num_format": shown}))
    assert types(tmp_path / "a.xlsx") == ["text", "text", AMOUNT, AMOUNT]


def test_totals_units_and_notes_are_left_out_and_spoil_no_type(saved):
    rows = "2024-01-02,a,100\n2024-01-03,b,250\n2024-01-04,c,70\n"
    found = proposal(saved(f"Journal\nWhen,Who,Xyz\n{rows}Total,,420\n(3 rows)\n"))
    assert [spec.type for spec in found.source.fields.values()] == ["date", "text", AMOUNT]
    assert sorted(each[:2] for each in found.trial.left_out) == [(1, "title"), (6, "total"), (7, "note")]


def test_a_column_with_its_own_notation_is_offered_that(saved):
    log = proposal(saved("Out;Fee;Balance\n-1,50;2,25;900.00\n-7,25;1,10;800.00\n")).trial.log
    offered = [(each.path[2:], each.value) for message in log.kept for each in message.remedies]
    assert offered == [(("fields", "Balance", "decimal"), ".")]


def test_a_long_file_is_read_to_its_total(saved, monkeypatch):
    monkeypatch.setattr("etlcore.sources.files.proposing.proposal.EXAMINED_CELLS", 0)
    rows = "".join(f"d{number},x,2\n" for number in range(3000))
    found = proposal(saved(f"Doc,Text,Amount\n{rows}Total,,6000\n"))
    assert (found.records.num_rows, found.trial.count) == (1000, 3000)
    assert [each[:2] for each in found.trial.left_out] == [(3002, "total")]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Plan\nAccount,2024,2025\nRent,10,20\nOpen,n/a,n/a\n", ["Account", "COLUMN_2024", "COLUMN_2025"]),
        ("Company:,Acme,Period:,Jan\nAcct,Name,Jan,Feb\n1,a,2,3\n", ["Acct", "Name", "Jan", "Feb"]),
        (",Actual,Plan,Plan\nAcct,Jan,Feb,Mar\n1,5,2,3\n", ["Acct", "Jan", "Feb", "Mar"]),
        ("Acct,Net,Tax\n,EUR,EUR\n1,5,2\n", ["Acct", "Net", "Tax"]),
        ("Acct,1,2,3\n4000,5,2,3\n", ["Acct", "COLUMN_1", "COLUMN_2", "COLUMN_3"]),
        ("Run,17,of,4711\nAcct,Name,Net,Tax\n1,a,2,3\n", ["Acct", "Name", "Net", "Tax"]),
        (",Name,City\nx,Ann,Rome\ny,Bo,Oslo\n", ["Name", "City"]),
    ],
)
def test_the_header_is_found_below_titles_and_with_periods(saved, text, names):
    assert list(proposed(saved(text))) == names


def test_a_chosen_header_or_sheet_is_not_pinned_where_the_columns_find_it(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        for name, header in (("Jan", ["Who", "Amount"]), ("Plan", ["What", "Budget"])):
            sheet = book.add_worksheet(name)
            for number, row in enumerate([["Made", "today"], header, ["a", 1], ["b", 5]]):
                sheet.write_row(number, 0, row)
    source = proposal(tmp_path / "a.xlsx", sheet="Jan", header_row=2).source
    assert (list(source.fields), source.sheet, source.header_row) == (["Who", "Amount"], "", None)


def test_fixed_width_columns_are_proposed_and_can_be_marked(saved):
    path = saved(
        "Acct Name        Amount\n4000 Rent, old    12,50\n0410 Fuel      1.300,00\n0420 Tea    "
        + " " * 7
        + "7,00\n"
    )
    assert load(path, proposed(path)).rows[1] == ("0410", "Fuel", Decimal("1300.00"))
    path = saved("4000EU12.50\n0410US13.00\n")
    fields = proposed(path, boundaries=[4, 6], header=False)
    assert load(path, fields, header=False).rows == [("4000", "EU", Decimal("12.50")), ("0410", "US", 13)]


@pytest.mark.parametrize(
    ("text", "key"),
    [
        (
            "BUKRS,BELNR,BUZEI,WRBTR\n1000,0001,1,5.50\n1000,0001,2,6.50\n1000,0002,1,7.50\n",
            ("BUKRS", "BELNR", "BUZEI"),
        ),
        ("Region,Order ID,Total\nN,7,1\nS,8,1\n", ("Order_ID",)),
        ("Day,Shop,Quantity\n2024-03-02,A,1\n2024-03-02,B,2\n", ("Day", "Shop")),
        ("Shop,Quantity\nA,1\nA,2\n", ()),
        ("Shop,Note\nA,came late\nA,came early\n", ()),
        ("ID,Name\n1,a\n1,a\n", ()),
        ("ID,Name\n", ()),
    ],
)
def test_a_key_is_suggested_only_where_it_tells_the_rows_apart_by_more_than_chance(saved, text, key):
    assert proposal(saved(text)).suggested_key == key


def test_a_row_far_down_counts_for_the_types_and_the_key(saved):
    rows = "".join(f"{number},{number + 7},5\n" for number in range(1, 20_000))
    found = proposal(saved(f"ID,CODE,AMOUNT\n{rows}1,0042,5.1255\n"))
    assert [spec.type for spec in found.source.fields.values()] == ["text", "text", "dec(22,4)"]
    assert (found.suggested_key, found.seen.is_whole) == (("ID", "CODE"), True)
    assert 'Lines 2 and 20001 both have ID "1"' in fault_of_key(["ID"], found.records)


def test_columns_with_one_header_are_proposed_by_their_numbers(saved):
    found = proposal(saved("Item,,Amount,Crcy,Amount\nA,,1.50,EUR,2.50\n"))
    assert [spec.column for spec in found.source.fields.values()] == ["", "#3", "", "#5"]
    assert [found.trial.first[name][0].as_py() for name in found.source.fields] == [
        "A",
        "1.50",
        "EUR",
        "2.50",
    ]


def test_edits_outlast_a_reading_that_lacks_their_columns():
    text, number = FieldSpec(type="text"), FieldSpec(type="int")
    first = {"A": text, "B": text, "C": text}
    typed = {
        "C": text,
        "a1": FieldSpec(type="int", column="A"),
        "D": number,
        "a2": FieldSpec(type="text", column="A"),
    }
    edits = FieldEdits().after(first, typed)
    assert list(edits.applied(first).items()) == list(typed.items())
    edits = edits.after({"X": text}, edits.applied({"X": text}))
    assert edits.applied(first | {"C": number}) == typed | {"C": number}
