"""Files whose cells all read well, and that would still give a wrong sum or a needless rejection."""

import json
from decimal import Decimal

import pytest
import xlsxwriter

from etlcore.messages import MessageError, MessageLog
from tests.sources.files.books import xlsx
from tests.sources.files.loading import load
from tests.sources.files.loading import read as read_file

FIELDS = {"item": "text", "net": "dec(9,2)"}
SIDES = {"item": "text", "debit": "dec(9,2)", "credit": "dec(9,2)"}


def nets(loaded):
    return [str(row[-1]) for row in loaded.rows]


@pytest.mark.parametrize(
    ("results", "read"), [((0, 0), ["4.00", "0.00"]), ((8, 0), ["4.00", "8.00", "0.00"])]
)
def test_zeros_of_formulas_count_only_where_they_are_right(tmp_path, results, read):
    with xlsxwriter.Workbook(tmp_path / "items.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["item", "a", "b", "c"])
        sheet.write_column("B1", ["net", 4])
        sheet.write_formula("B3", "=B2*2", None, results[0])
        sheet.write_formula("B4", "=B2-4", None, results[1])
    loaded = load(tmp_path / "items.xlsx", FIELDS)
    assert nets(loaded) == read
    assert all("a formula with no result" in text for text in loaded.rejected.values())


def test_amounts_in_several_currencies_are_held_unless_a_field_tells_them_apart(load_text, tmp_path):
    content = "item;key;net\na;USD;$7.00\nb;EUR;2.50 €\n"
    assert "$ on line 2, € on line 3" in load_text(content, FIELDS, block=9).said("W")
    assert not load_text(content, {"key": "text", "net": {"type": "dec(9,2)", "currency": "key"}}).said("W")
    assert not load_text("item;net\na;$7.00\nb;2.50\nc;- €\n", FIELDS).said("W")
    rows = [list(FIELDS), ["a", (7, "[$£-809]0.00")], ["b", (2, "0.00 [$€-407]")], ["c", (3, "[$-407]0.00")]]
    assert "£ on line 2, € on line 3." in load(xlsx(tmp_path, rows), FIELDS).said("W")


def formatted(folder, *cells):
    return xlsx(folder, [list(FIELDS), *(["a", cell] for cell in cells)])


@pytest.mark.parametrize(
    ("first", "second", "is_held"),
    [
        ("0.00 [$€-407]", "[$CHF-807] 0.00", True),
        ('0.00 "USD"', r"0.00\ \E\U\R", True),
        ("[$R$-416]0.00", "$0.00", True),
        ("0.00 [$€-407]", "0.00 [$EUR]", False),
        ('0.00 "Fr."', "[$CHF] 0.00;[Red]-0.00", False),
        ('0.00 "net"', "0.00 €", False),
    ],
)
def test_formats_name_currencies_by_their_codes_too(tmp_path, first, second, is_held):
    assert bool(load(formatted(tmp_path, (7, first), (2, second)), FIELDS).said("W")) == is_held


@pytest.mark.parametrize("net", ["dec(9,2)", {"type": "dec(9,2)", "currency": "local_currency"}])
@pytest.mark.parametrize(
    ("one", "other", "is_held"),
    [("EUR", "EUR", True), ("", "", True), ("1.1", "1.2", True), ("USD", "EUR", False)],
)
def test_a_currency_field_must_tell_the_signs_apart(load_text, net, one, other, is_held):
    content = f"local_currency;net\n{one};$7.00\n{other};€2.50\n"
    assert bool(load_text(content, {"local_currency": "char(3)", "net": net}).said("W")) == is_held


DR, CR, BOTH = '""0.00" Dr"', '""0.00" Cr"', '0.00 "Cr";0.00 "Dr"'


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([(7, DR), (2, CR)], ["7.00", "-2.00"]),
        ([(7, r"0.00\ \H"), (2, '0.00 "S"')], ["-7.00", "2.00"]),
        ([(7, CR), (2, CR)], ["7.00", "2.00"]),
        ([(7, BOTH), (-2, BOTH)], ["7.00", "-2.00"]),
        ([(7, DR), (-2, CR)], ["7.00", "-2.00"]),
        ([(-7, DR), (2, CR)], ["-7.00", "2.00"]),
    ],
)
def test_a_format_may_hold_the_sign(tmp_path, cells, expected):
    loaded = load(formatted(tmp_path, *cells), FIELDS)
    assert (nets(loaded), loaded.said("W")) == (expected, "")


@pytest.mark.parametrize(("first", "second", "is_held"), [(DR, CR, False), (CR, DR, True)])
def test_a_side_keeps_its_sign_from_file_to_file(tmp_path, first, second, is_held):
    before, log = MessageLog(), MessageLog()
    list(read_file(formatted(tmp_path, (7, first)), FIELDS, before))
    log.earlier_habits = [before.habits]
    (table,) = read_file(formatted(tmp_path, (2, second)), FIELDS, log)
    assert (table["net"].to_pylist(), log.has("W")) == (["-2"], is_held)


def test_the_last_page_that_is_read_must_not_link_to_another(saved):
    def page(link):
        return json.dumps({"value": [{"item": "a", "net": 1}], "@odata.nextLink": link})

    pattern = saved(page("p2"), "page1.json").with_name("page*.json")
    assert "page1.json: This is the last page" in load(pattern, FIELDS).said("W")
    saved(page("p3") + json.dumps(json.loads(page(None)), indent=1), "page2.json")
    loaded = load(pattern, FIELDS)
    assert (len(loaded.rows), loaded.said("W")) == (3, "")


@pytest.mark.parametrize("block", [9, 4096])
@pytest.mark.parametrize(
    ("second", "end", "is_held"),
    [
        ("8,20", "6", True),
        ("8,20", "61,5", True),
        ("8,20", "6\n", False),
        ("8,20", "61,50", False),
        ("8,2", "6", False),
        ("8,21", "6", False),
    ],
)
def test_a_last_amount_that_lacks_its_decimals_and_its_line_end_is_held(
    load_text, second, end, is_held, block
):
    loaded = load_text(f"item;net\na;3,75\nb;{second}\nc;19,99\nd;{end}", FIELDS, block=block)
    assert ("may be cut off" in loaded.said("W")) == is_held


def test_the_accounting_format_shows_zero_as_a_dash(load_cells):
    assert load_cells("dec(9,2)", "-$2.50", " $ -   ", "- €", "£-").values == [Decimal("-2.5"), 0, 0, 0]


@pytest.mark.parametrize("fields", [SIDES, dict.fromkeys(SIDES, "text"), {"debit": "int"}])
def test_a_repeated_header_in_another_order_stops_the_file(load_text, tmp_path, fields):
    rows = [["Item", "Debit", "Credit"], ["a", "4", "0"], ["Item", "Credit", "Debit"], ["b", "9", "0"]]
    with pytest.raises(MessageError, match='"Credit" stands where "debit" did'):
        load_text("".join(";".join(row) + "\n" for row in rows), fields)
    with pytest.raises(MessageError, match="another order"):
        load(xlsx(tmp_path, rows), fields)


def test_a_record_may_have_a_columns_name(load_text):
    assert len(load_text("item;kind\nkind;a\nitem;item\n", {"item": "text", "kind": "text"}).rows) == 2


def test_rules_under_the_amounts_are_passed_over(load_text):
    loaded = load_text("item;net\na;3.10\nb;4.25\nc;9.00\n;-----\nTotal;16.35\n;=====\n", FIELDS)
    assert (nets(loaded), loaded.rejected, loaded.said("W")) == (["3.10", "4.25", "9.00"], {}, "")
    assert list(load_text("item;net\na;-----\nb;4.25\n", FIELDS).rejected) == [2]


def test_asterisks_in_the_margin_of_a_list_mark_totals(load_text):
    content = (
        "\titem\tnet\n\n\ta\t3,10\n\tb\t4,25\n*\t\t7,35\n\tc\t9,00\n\td\t1,00\n*\t\t10,00\n**\t\t17,35\n"
    )
    loaded = load_text(content, FIELDS)
    assert (nets(loaded), loaded.rejected, loaded.said("W")) == (["3.10", "4.25", "9.00", "1.00"], {}, "")


@pytest.mark.parametrize("mode", ["auto", "manual"])
def test_a_zero_that_was_never_calculated_is_found_beside_true_results(tmp_path, mode):
    formulas = [
        ("=B2*2", 8),
        ("=B2*3", 0),
        ("=ROUND(SUM($B$2:B3)/3,2)-4", 0),  # True.
        ("=B4+B5", 0),
        ("=VLOOKUP(A7,D:E,2,0)", 0),
        ("=IF(B2>5,1,0)", 0),  # True.
        ("=IF(B3>5,1,0)", 1),
    ]
    with xlsxwriter.Workbook(tmp_path / "items.xlsx") as book:
        book.set_calc_mode(mode)
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["item", *"abcdefgh"])
        sheet.write_column("B1", ["net", 4])
        for row, (formula, result) in enumerate(formulas, 2):
            sheet.write_formula(row, 1, formula, None, result)
    loaded = load(tmp_path / "items.xlsx", FIELDS)
    assert (nets(loaded), list(loaded.rejected)) == (["4.00", "8.00", "0.00", "0.00", "0.00", "1.00"], [4, 6])
    assert "may never have been calculated: 1 cell. For example: row 7" in loaded.said("W")
