"""HTML, MHTML and XML Spreadsheet 2003."""

import base64
from datetime import date, datetime
from decimal import Decimal

import pytest

from etlcore.messages import MessageError, MessageLog
from etlcore.sources.files.formats.markup import grid
from etlcore.sources.files.proposing.preview import preview
from tests.sources.files import markup
from tests.sources.files.loading import flow_with, load

FIELDS = {"id": "text", "name": "text", "amount": "dec(15,2)", "day": "date"}
ROWS = [("0001", "Größe=3D & Co", Decimal("1234.50"), date(2024, 2, 1)), ("0002", "", Decimal("-7.25"), None)]
TWO = {"id": "text", "amount": "dec(15,2)"}
HEADER = "<tr><td>id<td>amount"
WRITERS = ["ALV", "XML", "LIBREOFFICE", "BANK"]


def table(*rows):
    return (
        "<table>"
        + "".join(row if "<" in row else "<tr><td>" + "<td>".join(row.split()) for row in rows)
        + "</table>"
    )


def sheet(*rows, name="S", behind=""):
    """Each row is its cells, and each cell a string or its XML."""
    cell = '<Cell><Data ss:Type="String">{}</Data></Cell>'.format
    written = "".join(f"<Row>{''.join(c if '<' in c else cell(c) for c in row)}</Row>" for row in rows)
    return f'<Worksheet ss:Name="{name}"><Table>{written}</Table>{behind}</Worksheet>'


def typed(kind, value, attributes=""):
    return f'<Cell {attributes}><Data ss:Type="{kind}">{value}</Data></Cell>'


@pytest.mark.parametrize("block", [5, 2**20])
@pytest.mark.parametrize("writer", WRITERS)
def test_each_program_s_export_gives_what_it_shows(saved, writer, block):
    path = saved(getattr(markup, writer), "export.xls")
    loaded = load(path, FIELDS, block)
    assert (loaded.rows, loaded.said("W")) == (ROWS, "")
    assert list(preview(flow_with(path, FIELDS).sources["items"], path, MessageLog()).fields) == list(FIELDS)


@pytest.mark.parametrize("writer", WRITERS)
def test_a_file_that_is_cut_never_gives_part_of_its_rows(saved, writer):
    whole = getattr(markup, writer)
    for end in range(whole.index(b"amount"), len(whole), 7):
        try:
            assert load(saved(whole[:end]), FIELDS).rows == ROWS
        except MessageError as error:
            assert "cut short" in str(error) or "are not UTF-8" in str(error)


@pytest.mark.parametrize("encoding", [{}, {"encode": base64.encodebytes, "encoding": "BASE64"}])
def test_excel_s_single_file_web_page_has_its_sheets(load_text, encoding):
    sheets = {
        "Łódź": table(HEADER, '<tr><td class=xl65 x:num="7">CC007<td x:num="1.5">' + " " * 99 + "2"),
        "Feb": table(HEADER, "<tr><td>Wrocł<span style='display:none'>aw</span><td>3", "<tr><td>#N/A<td>1"),
        "Old": "<!--<x:Visible>SheetHidden</x:Visible>-->" + table(HEADER, "x 9"),
    }
    content = markup.single_file_page(sheets, **encoding)
    with pytest.raises(MessageError, match='sheets "Łódź", "Feb" all fit'):
        load_text(content, TWO)
    assert load_text(content, TWO, sheet="łódź").rows == [("CC007", Decimal("1.5"))]
    february = load_text(content, TWO, sheet="Feb")
    assert (february.rows, list(february.rejected)) == ([("Wrocław", 3)], [3])
    with pytest.raises(MessageError, match='the sheet "Feb" is missing'):
        load_text(content.replace(b"C:/b_files/s1", b"C:/b_files/s9"), TWO)


@pytest.mark.parametrize("cell_for_each_column", [True, False])
def test_an_sap_list_goes_on_over_its_pages(load_text, cell_for_each_column):
    def line(star, key, amount):
        if cell_for_each_column or key == "id":
            return [(2, star), (4, f"{key:8}"), (13, f"{amount:>10}")]
        return [(2, star), (4, f"{key:8} {amount:>10}")]

    header = line(" ", "id", "amount")
    pages = [
        [header, line(" ", "A 1", "1.000,50")],
        [header, line(" ", "B", "0,50-"), line("*", "", "1.000,00")],
    ]
    content = markup.sap_list(pages, cell_for_each_column)
    loaded = load_text(content, TWO)
    assert (loaded.rows, loaded.rejected) == ([("A 1", Decimal("1000.5")), ("B", Decimal("-0.5"))], {})
    with pytest.raises(MessageError, match="cut short"):
        load_text(content[: content.index(b"</table>") + 8], TWO)


@pytest.mark.parametrize(
    "page",
    [
        table(HEADER, "a 1") + "<p>Page 2</p>" + table("<tr><td>Statement", HEADER, "b 5"),
        table(HEADER) + table("a 1") + table("x y z", "1 2 3") + table("b 5"),
        "<h1>Account 1</h1>" + table(HEADER, "a 1") + "<h1>Account 2</h1>" + table(HEADER, "b 5"),
        table(HEADER, "a 1") + "<tr><td>b<td>5</table>",
        table("<tr><td colspan=9>Statement", HEADER, "a 1") + table("b 5"),
        "<html>" + table(HEADER, "a 1") + "</html><html>" + table(HEADER, "b 5") + "</html>",
        "<html><table>" + HEADER + "<tr><td>a<td>1<tr><td>b<td>5</body></html>",
    ],
    ids=range(7),
)
def test_a_list_in_several_tables_is_read_whole(load_text, page):
    assert load_text(page, TWO).rows == [("a", 1), ("b", 5)]


def test_tables_under_other_headings_are_not_added_up(load_text):
    page = "<html><h2>Actual</h2>" + table(HEADER, "a 1") + "<h2>Budget</h2>" + table(HEADER, "a 5")
    with pytest.raises(MessageError, match='tables "1", "2" all fit'):
        load_text(page, TWO)
    assert load_text(page, TWO, sheet="2").rows == [("a", 5)]


def test_a_spanning_text_counts_in_each_row_and_a_figure_once(load_text):
    fields = {"id": "text", "amount": "dec(9,2)", "n": "text"}
    page = table(
        "<thead><tr><td colspan=2 rowspan=9>Title<tbody><tr><td>id<td>amount<td colspan=2>x<td>n",
        "<tr><td rowspan=2>A<br>a <td rowspan='2'>1.5<td><td><td>p",
        "<tr><td colspan=2><td>q",
    )
    down = 'ss:MergeDown="1"'
    rows = [
        ["id", "amount", typed("String", "x", 'ss:MergeAcross="1"'), "n"],
        [typed("String", "A&#10;a", down), typed("Number", 1.5, down), "", "", "p"],
        [typed("String", "q", 'ss:Index="5"')],
    ]
    for content in (page, f"<Workbook>{sheet(*rows)}</Workbook>"):
        assert load_text(content, fields).rows == [("A\na", Decimal("1.5"), "p"), ("A\na", None, "q")]


@pytest.mark.parametrize(
    ("cell", "kind", "value"),
    [
        ('<td x:num="45323">2/1/2024', "date", date(2024, 2, 1)),
        ('<td x:num="0.5" style="mso-number-format:\'h\\:mm\'">12:00', "time", "120000"),
        ('<td x:num="0.125" style="mso-number-format:Percent">12.50%', "dec(5,3)", Decimal("0.125")),
        ('<td x:num="42">00042', "text", "00042"),
        ('<td x:num="123456789012345.67">x', "dec(20,2)", Decimal("123456789012345.67")),
        ("<td x:num>1.234,5", "dec(9,2)", Decimal("1234.5")),
        ('<td sdval="1" sdnum="1033;0;BOOLEAN">TRUE', "bool", True),
        ("<td>1 < 2 &lt;b&gt; &amp;nbsp;", "text", "1 < 2 <b> &nbsp;"),
        (typed("DateTime", "1899-12-31T13:05:00.000"), "time", "130500"),
        (typed("DateTime", "2024-02-01T13:05:00"), "timestamp", datetime.fromisoformat("2024-02-01 13:05Z")),
        (typed("Boolean", 0), "bool", False),
        (typed("Number", "12345678901234567890"), "text", "12345678901234567890"),
    ],
)
def test_cells(load_text, cell, kind, value):
    is_xml = cell.startswith("<Cell")
    content = f"<Workbook>{sheet(['v'], [cell])}</Workbook>" if is_xml else table("v", f"<tr>{cell}")
    assert load_text(content, {"v": kind}).values == [value]


def test_an_error_is_not_the_zero_that_libreoffice_writes_beside_it(load_text):
    page = table(HEADER, '<tr><td>a<td sdval="0" sdnum="1033;">#DIV/0!', '<tr><td>b<td sdval="5">###')
    loaded = load_text(page, TWO)
    assert (loaded.rows, list(loaded.rejected)) == ([("b", 5)], [2])


def test_errors_reject_their_rows_and_hidden_sheets_are_not_read(load_text):
    rows = [["id", "amount"], [typed("Error", "#N/A"), "1"], ["b", '<Cell ss:Formula="=1"/>'], ["c", "7"]]
    hidden = "<WorksheetOptions><Visible>SheetHidden</Visible></WorksheetOptions>"
    loaded = load_text(f"<Workbook>{sheet(*rows, behind=hidden)}{sheet(*rows, name='T')}</Workbook>", TWO)
    assert (loaded.rows, list(loaded.rejected)) == ([("c", 7)], [2, 3])


@pytest.mark.parametrize(
    ("declared", "encoding", "word"),
    [
        ("windows-1250", "cp1250", "Łódź"),
        ("iso-8859-1", "utf-8", "Łódź"),
        ("utf-8", "utf-16", "Łódź"),
        ("x", "cp1252", "Köln"),
    ],
)
def test_character_sets(load_text, declared, encoding, word):
    content = f'<meta charset="{declared}">' + table("v", word)
    assert load_text(content.encode(encoding), {"v": "text"}).values == [word]


REFUSED = {
    "entities Loadlight does not follow": '<!DOCTYPE Workbook [<!ENTITY e "x">]><Workbook>&e;',
    "XML, but no spreadsheet": '<?xml version="1.0"?><Document/>',
    "index 1 comes after 1": "<Workbook>" + sheet(["id", '<Cell ss:Index="1"/>']) + "</Workbook>",
    "16,384 columns": "<Workbook>" + sheet(['<Cell ss:Index="999999999999"/>']) + "</Workbook>",
    "5,000,000 rows": table("<tr><td rowspan=999999999>x"),
    "9,000 cells": table(*["<tr><td colspan=1000>x"] * 10),
    "50 tables inside": "<table><td>" * 60,
    "50 elements inside": "<Workbook>" + "<a>" * 60,
    "swallows cells": table(HEADER, '<tr><td class="a>x</td><td class="b">1</td>'),
    "no table, such as a login": "<!DOCTYPE html><title>Log in</title>",
    "such as s.htm": '<html><x:ExcelWorksheet><x:Name>A</x:Name><x:WorksheetSource HRef="a/s.htm"/>',
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals(load_text, monkeypatch, cause):
    monkeypatch.setattr(grid, "MAX_CELLS", 9000)
    with pytest.raises(MessageError, match=cause):
        load_text(REFUSED[cause], TWO)


THREE = {"day": "date", "name": "text", "amount": "int"}
FIRST = table("day name amount", "2024-01-02 Ann 1")


def test_a_table_that_differs_only_by_empty_cells_goes_on(load_text):
    loaded = load_text(FIRST + table("<tr><td>2024-01-03<td>Bob<td>5<td>&nbsp;"), THREE)
    assert ([row[2] for row in loaded.rows], loaded.said("W")) == ([1, 5], "")


@pytest.mark.parametrize(
    ("rows", "is_held"),
    [
        (["2024-01-03 Bob 5 paid"], True),
        (["2024-01-03 5", "2024-01-04 6"], True),
        (["Saldo 1", "Limit: 500"], False),
        (["bank rate", "ECB 4"], False),
        (["Imprint Contact"], False),
    ],
)
def test_a_table_of_another_width_holds_if_it_is_like_the_records(load_text, rows, is_held):
    loaded = load_text(FIRST + table(*rows), THREE)
    assert [each.value for message in loaded.log.kept for each in message.remedies] == ["1"] * is_held
    assert bool(loaded.said("W")) == is_held
    assert not load_text(FIRST + table(*rows), THREE, sheet="1").said("W")


def offered(loaded):
    return [each.value for message in loaded.log.kept for each in message.remedies]


@pytest.mark.parametrize(
    ("header", "remedies"), [("day name EUR", [["EUR"], "1"]), ("Tag Wer Betrag", ["1"])], ids=["one", "all"]
)
def test_a_table_with_another_header_holds(load_text, header, remedies):
    assert offered(load_text(FIRST + table(header, "2024-01-03 Bob 5"), THREE)) == remedies


def test_a_table_without_a_header_is_not_joined_under_a_heading_of_its_own(load_text):
    page = f"<html><p>Booked</p>{FIRST}<p>Pending</p>{table('2024-01-03 Bob 5')}</html>"
    held = load_text(page, THREE)
    assert (len(held.rows), offered(held)) == (1, [":continued", "1"])
    joined = load_text(page, THREE, sheet=":continued")
    assert ([row[2] for row in joined.rows], joined.said("W")) == ([1, 5], "")


def test_every_card_s_table_is_read_with_its_own_total(load_text):
    cards = {
        "Ann": ["2024-01-02 Rent 1", "2024-01-03 Fee 2", "<tr><td><td>Total<td>3"],
        "Bob": ["<tr><td colspan=3>No transactions found for this period."],
        "Cy": ["2024-01-04 Rent 7"],
    }
    page = (
        "<html>"
        + "".join(f"<h3>{n}</h3>{table('day name amount', *r)}" for n, r in cards.items())
        + "</html>"
    )
    with pytest.raises(MessageError) as refusal:
        load_text(page, THREE)
    loaded = load_text(page, THREE, sheet=refusal.value.message.remedies[0].value)
    assert ([row[2] for row in loaded.rows], loaded.rejected, loaded.said("W")) == ([1, 2, 7], {}, "")
    assert [name.rpartition("/")[2] for name in loaded.files] == ["1", "1", "3"]


@pytest.mark.parametrize("notice", ["No transactions found for this period.", "Keine Umsätze vorhanden"])
def test_a_notice_that_nothing_came_is_no_record(load_text, notice):
    for content in (table(HEADER, f"<tr><td colspan=2>{notice}"), f"id,amount\n{notice}\n"):
        loaded = load_text(content, TWO)
        assert (loaded.rows, loaded.rejected, loaded.said("W")) == ([], {}, "")
    assert load_text(f"id,amount\n{notice},5\n", TWO).rows == [(notice, 5)]
    assert load_text("id,amount\nNo data could be exported\n", TWO).rejected


def test_a_page_s_footer_is_no_record(load_text):
    fields = {"doc": "text", "day": "date", "name": "text", "amount": "int"}
    tables = [table("doc day name amount", "A 2024-01-02 Ann 1"), table("Printed 2024-01-31 Page 1")]
    loaded = load_text("".join(tables) + table("B 2024-01-03 Page 5"), fields)
    assert ([row[3] for row in loaded.rows], loaded.said("W")) == ([1, 5], "")
