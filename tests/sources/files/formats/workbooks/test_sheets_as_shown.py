"""Workbooks give what the person sees: merged cells, number formats and hidden rows."""

import re
from datetime import date
from decimal import Decimal
from zipfile import ZipFile

import pytest

from etlcore.messages import MessageLog
from etlcore.sources.files.formats.catalog import format_of
from etlcore.sources.files.source_file import Look, SourceFile
from tests.sources.files.books import EVERY_FORMAT, xlsx
from tests.sources.files.formats.workbooks.test_other_workbooks import zipped
from tests.sources.files.loading import flow_with, load

in_every_format = pytest.mark.parametrize("save", EVERY_FORMAT)


@in_every_format
def test_a_merged_text_is_in_each_row_and_a_merged_figure_counts_once(tmp_path, save):
    rows = [
        ["Deliveries in March", "", "", "", ""],
        ["site", "carrier", "item", "remark", "freight"],
        [(7, "00000"), "Rail", "Bolts", "", 90],
        ["", "", "Nuts", "late", ""],
        ["", "", "", "", ""],
        [8, "", "Returned goods", "", 5],
        ["", "Road", "Pins", "", 6],
    ]
    path = save(tmp_path, rows, "A1:E1 A3:A5 B3:B5 E3:E5 C4:C5 C6:D6")
    loaded = load(path, dict.fromkeys(rows[1], "text") | {"freight": "dec(9,2)"})
    assert loaded.rows == [
        ("00007", "Rail", "Bolts", "", 90),
        ("00007", "Rail", "Nuts", "late", None),
        ("8", "", "Returned goods", "", 5),
        ("", "Road", "Pins", "", 6),
    ]
    assert "carrier is repeated in each row that its merged cell spans: 1 row" in loaded.said()
    assert not loaded.said("W")


@pytest.mark.parametrize(
    ("name", "kind", "cell", "expected"),
    [
        ("posted", "date", date(2031, 5, 4), [date(2031, 5, 4)] * 2),
        ("x", "numc(4)", 12, ["0012", "0012"]),
        ("x", "text", 12, ["12", "12"]),
        ("x", "text", (12, "#,##0.00"), ["12", ""]),
        ("fiscal_year", "int", 2031, [2031, 2031]),
        ("x", "int", (12, "0000"), [12, 12]),
        ("order_qty", "int", 12, [12, None]),
        ("x", "int", (12, "#,##0"), [12, None]),
        ("x", "dec(9,0)", "12", [12, None]),
    ],
)
def test_a_merged_number_is_repeated_where_it_names_something(tmp_path, name, kind, cell, expected):
    loaded = load(xlsx(tmp_path, [["item", name], ["a", cell], ["b"]], "B2:B3"), {"item": "text", name: kind})
    assert ([value for _, value in loaded.rows], loaded.said("W")) == (expected, "")


def test_a_merged_whole_number_that_may_be_a_code_or_a_figure_is_held(tmp_path):
    path = xlsx(tmp_path, [["item", "lot"], ["a", 12], ["b"]], "B2:B3")
    (held,) = (each for each in load(path, {"item": "text", "lot": "int"}).log.kept if each.kind.type == "W")
    settled = [load(path, {"item": "text", "lot": remedy.value}) for remedy in held.remedies]
    assert [(each.rows[1], each.said("W")) for each in settled] == [(("b", None), ""), (("b", "12"), "")]


def test_what_a_merged_cell_covers_is_not_read_and_said_if_it_differs(tmp_path):
    path = xlsx(tmp_path, [["item", "cost"], ["a", 5], ["b", 5], ["c", 9]], "B2:B4")
    loaded = load(path, {"item": "text", "cost": "int"})
    assert loaded.rows == [("a", 5), ("b", None), ("c", None)]
    assert 'hides are not read: 1 value. For example: "9" in row 4' in loaded.said()


@in_every_format
def test_a_header_may_be_merged_over_two_rows_and_columns(tmp_path, save):
    rows = [
        ["Report", "", "", "", ""],
        ["Site", "Actual", "", "Plan", ""],
        ["", "Q1", "Q2", "Q1", "Rest"],
        ["Linz", 1, 2, 3, 4],
    ]
    path = save(tmp_path, rows, "A1:E1 A2:A3 B2:C2 D2:E2")
    fields = {"site": "text", "actual_q1": "int", "q2": "int", "plan_q1": "int", "plan_rest": "int"}
    assert load(path, fields).rows == [("Linz", 1, 2, 3, 4)]
    assert load(path, {"site": "text", "plan": "int"}).rows == [("Linz", 3)]
    assert columns_of(path) == ["Site", "Actual Q1", "Q2", "Plan Q1", "Rest"]


def test_a_name_merged_across_columns_belongs_to_the_one_with_values(tmp_path):
    path = xlsx(tmp_path, [["item", "cost"], ["a", "", 5], ["item", "cost"], ["b", "", 6]], "B1:C1 B3:C3")
    loaded = load(path, {"item": "text", "cost": "int"})
    assert (loaded.rows, loaded.rejected) == ([("a", 5), ("b", 6)], {})
    assert "1 repeated header" in loaded.said()


def test_merged_labels_below_a_header_are_not_taken_for_a_part_of_it(tmp_path):
    path = xlsx(tmp_path, [["team", "name"], ["Red", "Ann"], ["", "Bo"]], "A2:A3")
    assert columns_of(path) == ["team", "name"]
    assert load(path, {"team": "text", "name": "text"}).rows == [("Red", "Ann"), ("Red", "Bo")]


@in_every_format
def test_a_code_is_read_as_its_format_shows_it_but_an_amount_is_not(tmp_path, save):
    codes = ("00000", "000-000", '"CC"0000', "#,##0.00", "General")
    path = save(tmp_path, [["v"], *([(42, code)] for code in codes), [(1234567, "000-000")]])
    assert load(path, {"v": "char(8)"}).values == ["00042", "000-042", "CC0042", "42", "42", "1234-567"]
    assert load(path, {"v": "int"}).values == [42] * 5 + [1234567]


def test_only_the_formats_of_codes_change_a_text(tmp_path):
    shown = {
        (5551234, "[<=9999999]###-####;(###) ###-####"): "555-1234",
        (2125551234, "[<=9999999]###-####;(###) ###-####"): "(212) 555-1234",
        (10203, r"00\.00\.00"): "01.02.03",
        (7, "[Blue]000_)"): "007",
        (7, '"K-"0'): "K-7",
        (4.5, "00000"): "4.5",
        (-4, "00000"): "-4",
        (0.19, "0%"): "0.19",
        (47, '"EUR "0'): "47",
        (47, '0" kg"'): "47",
        (47, "[$€-407]00"): "47",
        (4711, r"#\ ##0"): "4711",
        (4711, "#,##0"): "4711",
        (47, "@"): "47",
        (47484, "dd.mm.yyyy"): "2030-01-01",
    }
    assert load(xlsx(tmp_path, [["v"], *([cell] for cell in shown)]), {"v": "text"}).values == [
        *shown.values()
    ]


def test_cells_that_do_not_say_where_they_stand_follow_each_other(tmp_path):
    with ZipFile(xlsx(tmp_path, [["a", "b"], [1, (2, "000")]])) as archive:
        parts = {name: re.sub(rb' r="\w+"', b"", archive.read(name)) for name in archive.namelist()}
    assert load(zipped(tmp_path / "bare.xlsx", parts), {"a": "text", "b": "text"}).rows == [("1", "002")]


@in_every_format
def test_hidden_rows_are_read_and_counted(tmp_path, save):
    loaded = load(save(tmp_path, [["v"], [1], [20], [""], [4]], hidden=(3, 4)), {"v": "int"})
    assert (loaded.values, loaded.said("W")) == ([1, 20, 4], "")
    assert "filters out are read too: 1 row. For example: row 3 of items" in loaded.said()


def test_a_percentage_is_its_fraction_and_is_not_rounded_away(tmp_path):
    path = xlsx(tmp_path, [["v"], [(0.195, "0.0%")]])
    loaded = load(path, {"v": "dec(5,3)"})
    assert (loaded.values, "19.5% is 0.195" in loaded.said()) == ([Decimal("0.195")], True)
    assert list(load(path, {"v": "int"}).rejected) == [2]


@pytest.mark.parametrize("kind", ["text", "numc(20)", "int"])
def test_a_long_code_that_has_lost_digits_rejects_its_record(tmp_path, kind):
    whole = [[400638133393123], [4006380000000]]
    loaded = load(xlsx(tmp_path, [["v"], [4.00638e17], [4006381333931230], *whole]), {"v": kind})
    assert ([[int(value)] for value in loaded.values], list(loaded.rejected)) == (whole, [2, 3])
    assert "keeps only 15 digits" in loaded.rejected[3]
    rounded = load(xlsx(tmp_path, [["v"], [(4.00638e12, "0.00E+00")]]), {"v": kind})
    assert "digits were lost" in rounded.rejected[2]


def test_a_huge_figure_and_sixteen_digits_that_a_program_wrote_are_read(tmp_path):
    assert load(xlsx(tmp_path, [["v"], [6e23]]), {"v": "float"}).values == [6e23]
    exact = [1234567890123456, 1234567890123450]
    assert load(xlsx(tmp_path, [["v"], exact[:1], exact[1:]]), {"v": "int"}).values == exact


def test_the_formats_tell_the_wizard_what_a_column_holds(tmp_path):
    codes = {"a": "#,##0.00", "b": "0000", "c": "0.0%", "d": '#,##0 "€"', "e": "#,##0", "f": "0"}
    file = source_file(xlsx(tmp_path, [[*codes], [(4000, code) for code in codes.values()]]), codes)
    assert next(format_of(file).read(file)).looks() == {
        "a": Look("amount", 2),
        "b": Look("code"),
        "c": Look("percentage", 3),
        "d": Look("amount"),
        "e": Look("quantity"),
    }


def source_file(path, names=(), **settings):
    flow = flow_with(path, dict.fromkeys(names, "text"), **settings)
    return SourceFile(path, flow.sources["items"], flow.structure("items"), MessageLog())


def columns_of(path, **settings):
    file = source_file(path, **settings)
    return format_of(file).columns(file)
