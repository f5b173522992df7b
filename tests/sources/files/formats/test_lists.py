from decimal import Decimal

import pytest

FIELDS = {"Item": "char(4)", "Amount": "dec(9,2)", "Text": "text"}
ROWS = [("0042", Decimal("-1234.50"), '"A" | 5"'), ("0043", Decimal(7), ""), ("0044", Decimal(8), '"open')]

FRAMED = """\
06.06.2025   Dynamic List Display   1
-------------------------
|Item|   Amount|Text    |
|-----------------------|
|0042|1.234,50-|"A" | 5"|
|0043|    7,00 |        |
-------------------------
\f06.06.2025   Dynamic List Display   2
-------------------------
|Item|   Amount|Text    |
|-----------------------|
|0044|    8,00 |"open   |
-------------------------
"""
TABBED = """\
06.06.2025\t\tDynamic List Display\t1

\tItem\t   Amount\tText

\t0042\t1.234,50-\t"A" | 5"
\t0043\t    7,00

06.06.2025\t\tDynamic List Display\t2

\tItem\t   Amount\tText

\t0044\t    8,00\t"open
3 entries
"""


@pytest.mark.parametrize("content", [FRAMED, TABBED], ids=["framed", "tabbed"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_list_download_gives_its_rows_and_counts_what_else_it_holds(load_text, content, encoding):
    loaded = load_text(content.replace("\n", "\r\n").encode(encoding), FIELDS)
    assert (loaded.rows, loaded.lines, loaded.rejected) == (ROWS, [5, 6, 12], {})
    assert "1 repeated header (first on line 10)" in loaded.said()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (FRAMED + "|0045|    9,\n", "Too few cells"),
        (TABBED + "x\t\t1.219,50-\n", "Outside the list"),
        (TABBED + "\t0045\t9,00\tx\ty\n", "Too many cells"),
    ],
)
def test_a_line_that_is_neither_record_nor_decoration_is_rejected(load_text, content, cause):
    loaded = load_text(content, FIELDS)
    assert loaded.rows == ROWS
    assert loaded.rejected[14].startswith(cause)


def test_a_ruled_list_needs_no_frame(load_text):
    loaded = load_text(" Item | Amount | Text\n------+--------+-----\n 0043 | 7 |\n", FIELDS)
    assert loaded.rows == [ROWS[1]]


def test_the_asterisks_of_a_list_mark_its_total(load_text):
    loaded = load_text(FRAMED + "|*   |1.219,50-|        |\n", FIELDS)
    assert (loaded.rows, loaded.rejected) == (ROWS, {})
    assert "(Amount -1,219.50) is left out, and agrees" in loaded.said()


def test_the_footer_of_a_list_with_no_margin_is_no_record(load_text):
    loaded = load_text("a | b\n---+---\nx | y\n(1 row)\n", {"a": "text", "b": "text"})
    assert (loaded.rows, list(loaded.rejected)) == ([("x", "y")], [])


def test_a_page_title_inside_the_margin_is_no_record(load_text):
    page = "\tStock list\tPage {}\n\n\ta\tb\n\n\tx\n"
    assert load_text(page.format(9) + page.format(10), {"a": "text", "b": "text"}).rows == [("x", "")] * 2


def test_a_framed_row_may_end_early(load_text):
    assert load_text(FRAMED.replace("7,00 |        |", "7,00 |"), FIELDS).rows == ROWS
