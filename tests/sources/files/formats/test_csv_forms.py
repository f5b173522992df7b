import gzip
from decimal import Decimal

import pytest

from etlcore.messages import MessageError

FIELDS = {"ITEM": "char(4)", "ITEM_TEXT": "char(20)", "AMOUNT": "dec(9,2)"}
CLEAN = "ITEM,ITEM_TEXT,AMOUNT\n0042,Büro,12.50\n0043,NA,-7\n"
ROWS = [("0042", "Büro", Decimal("12.50")), ("0043", "NA", Decimal(-7))]

FORMS = {
    "clean": CLEAN,
    "BOM": CLEAN.encode("utf-8-sig"),
    "BOM before a quote": ('"ITEM"' + CLEAN[4:]).encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "cp1252": CLEAN.encode("cp1252"),
    "accents stored apart": CLEAN.replace("ü", "u\u0308"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "Ctrl+Z": CLEAN + "\x1a",
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "titles": 'sep=,\nItems, "as of today\n\n' + CLEAN,
    "blank lines": CLEAN.replace("\n", "\n\n  \n,,\n"),
    "trailing column": CLEAN.replace("\n", ",\n"),
    "trailing column in the header only": CLEAN.replace("\n", ",\n", 1),
    "trailing column in the rows only": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "other headers": "amount ,Note,Item Text,item\n12.50,x,Büro,0042\n-7,y,NA,0043\n",
    "header of two lines": CLEAN.replace("ITEM_TEXT", '"Item\ntext"'),
    "header again": CLEAN.replace("0043", "\ufeffITEM,ITEM_TEXT,AMOUNT\n0043"),
    "unnamed index column": "\tITEM\tITEM_TEXT\tAMOUNT\n0\t0042\tBüro\t12.50\n1\t0043\tNA\t-7\n",
    "padding": CLEAN.replace(",", " ,\xa0 "),
    "quotes after blanks": CLEAN.replace("Büro", ' "Büro" '),
    "gzip": gzip.compress(CLEAN.encode("cp1252")),
}


@pytest.mark.parametrize("block", [5, 4096])
@pytest.mark.parametrize("form", FORMS)
def test_an_ordinary_form_gives_the_records_of_the_clean_file(load_text, form, block):
    loaded = load_text(FORMS[form], FIELDS, block=block)
    assert (loaded.rows, loaded.rejected, loaded.said("W")) == (ROWS, {}, "")


def test_what_was_inferred_is_told(load_text):
    content = "Report\n\nday;amount;text\n31/01/2024;1.234,50;Büro\n\n".encode("cp1252")
    said = load_text(content, {"day": "date", "amount": "dec(9,2)"}).said()
    for part in ("cp1252", 'by ";"', "header on line 3", "decimal comma", "day first", "1 empty line"):
        assert part in said


def test_text_and_large_integers_stay_as_they_are(load_text):
    loaded = load_text("t,n\n0042,9007199254740993\nNA,\nNULL,1\n1E5,2\n", {"t": "text", "n": "int"})
    assert loaded.rows == [("0042", 9007199254740993), ("NA", None), ("NULL", 1), ("1E5", 2)]


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        ('" a "', " a "),
        ('" "', ""),
        ('" """', ' "'),
        ('"a\xa0"', "a\xa0"),
        (" a ", "a"),
        ('5" pipe', '5" pipe'),
        ('"Big" Joe', '"Big" Joe'),
    ],
)
def test_only_quotes_around_a_whole_cell_are_special(load_text, cell, text):
    assert load_text(f"n,t\n1,{cell}\n", {"t": "text"}).values == [text]


def test_a_first_accent_far_into_the_file_decides_the_encoding(load_text):
    content = ("t\n" + "plain\n" * 2000 + "Büro €\n").encode("cp1252")
    assert load_text(content, {"t": "text"}, block=1000).values[-1] == "Büro €"


def test_settings_give_an_unusual_encoding_and_separator(load_text):
    content = "a§b\nПривет§2\n".encode("cp1251")
    assert load_text(content, {"a": "text", "b": "int"}, encoding="cp1251", delimiter="§").rows == [
        ("Привет", 2)
    ]


def test_a_field_finds_its_column_by_another_name_or_by_number(load_text):
    fields = {"net": {"type": "int", "column": "Net amount"}, "second": {"type": "int", "column": "#3"}}
    assert load_text("NET AMOUNT,x,x\n1,2,3\n", fields).rows == [(1, 3)]


def test_without_a_header_fields_take_the_columns_in_order(load_text):
    fields = {"a": "text", "b": {"type": "dec(5,2)", "column": "3"}, "c": "text"}
    loaded = load_text("x, y;-;1,5;p;-\nz;-;2,5;q;-\n", fields, header=False)
    assert loaded.rows == [("x, y", Decimal("1.5"), "p"), ("z", Decimal("2.5"), "q")]
    assert loaded.lines == [1, 2]


@pytest.mark.parametrize(
    ("content", "settings", "text"),
    [
        ("ITEM,ITEM_TEXT,AMOUNTS,X\n", {}, '"AMOUNT" is missing; the nearest header is "AMOUNTS"'),
        ("1,2,3\n", {}, '"header: false"'),
        ("ITEM,ITEM_TEXT,AMOUNT,AMOUNT\n", {}, 'Columns 3 and 4 are both named "AMOUNT"'),
        ("1,2\n", {"header": False}, "2 columns, but the fields need 3"),
    ],
)
def test_columns_that_do_not_match_the_fields_are_refused(load_text, content, settings, text):
    with pytest.raises(MessageError, match=text):
        load_text(content, FIELDS, **settings)


@pytest.mark.parametrize("end", ["", "\n", "\n\n"])
def test_a_header_and_no_rows_says_that_nothing_came(load_text, end):
    loaded = load_text("ITEM,ITEM_TEXT,AMOUNT" + end, FIELDS)
    assert "Nothing came" in loaded.said()
    assert (loaded.rows, loaded.said("E"), loaded.said("W")) == ([], "", "")


def test_a_record_above_the_header_is_warned_of(load_text):
    assert "above the header" in load_text("0041,early,3.00\n" + CLEAN, FIELDS).said("W")
