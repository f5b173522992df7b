"""Faults of a text file that show only beside its other lines, or beside the source's earlier files."""

import pytest
import xlsxwriter

from etlcore.messages import MessageLog
from tests.sources.files.formats.test_fixed_width import placed
from tests.sources.files.loading import read


@pytest.fixture
def warnings(tmp_path):
    """Of the last of these files, each read by a request of its own."""

    def of(contents, fields, **settings):
        earlier = []
        for content in contents:
            log, path = MessageLog(), tmp_path / "items.txt"
            log.earlier_habits = earlier
            path.write_text(content)
            list(read(path, fields, log, **settings))
            earlier = [log.habits, *earlier]
        return " ".join(message.text for message in log.kept if message.kind.type == "W")

    return of


def amounts(cells):
    return "item,net" + "".join(f"\nA{row},{cell}" for row, cell in enumerate(cells.split(" ")))


FIELDS = {"item": "text", "net": "dec(9,2)"}


@pytest.mark.parametrize(
    ("cells", "is_held"),
    [
        ("7.0 12.5 3.25 41", True),
        ("7.0 12.5 3.25 41.5", False),
        ("7 12.5 3.25 41.", True),
        ("7 12.5 3.25 41.0", True),
        ("7 12.5 3.25 41.50", False),
        ("7 12.5 3.25 41", False),
        ("7 12.5 3.25 41.5", False),
    ],
)
def test_a_last_amount_that_the_file_s_program_would_not_write_is_held(warnings, cells, is_held):
    assert ("may be cut off" in warnings([amounts(cells)], FIELDS)) == is_held


@pytest.mark.parametrize(
    ("kind", "cells", "may_go_on"),
    [
        ("dec(9,2)", "7 3.25 41", True),
        ("dec(9,2)", "7 3.25 41.5", True),
        ("dec(9,2)", "7 3.25 ", True),
        ("dec(9,2)", "41", True),
        ("dec(9,2)", "7 3.5 41.25", False),
        ("dec(9,2)", '7 3.25 "41"', False),
        ("int", "7 325 41", True),
        ("int", "2024 2023 2024", False),
        ("dec(9,2)", "7.00- 3.25 41.25", True),
        ("text", "410000 410010 410", True),
        ("text", "410000 410010 410020", False),
        ("text", "Rent Power Wat", True),
        ("text", "open closed open", False),
        ("text", "  ", False),
    ],
)
def test_a_missing_line_end_holds_if_earlier_files_had_one(warnings, kind, cells, may_go_on):
    fields, earlier, file = FIELDS | {"net": kind}, amounts("5 16"), amounts(cells)
    ended = [earlier + "\n"] * 3
    assert ("may be cut off" in warnings([*ended, file], fields)) == may_go_on
    for files in ([*ended, file + "\n"], [*ended[1:], file], [earlier, *ended, file]):
        assert not warnings(files, fields)


@pytest.mark.parametrize(("size", "is_held"), [(4096, True), (4095, False)])
def test_a_first_file_that_stops_at_the_end_of_a_block_is_held(warnings, size, is_held):
    start = "item,net\nA1,7\nA2,325\n"
    file = start + "A" * (size - len(start) - 3) + ",41"
    assert ("may be cut off" in warnings([file], FIELDS)) == is_held


@pytest.mark.parametrize(
    ("start", "fields", "last", "whole"),
    [
        ("item,net,balance\nA1,7.00,107.00\nA2,1.50,108.50\n", FIELDS, "A3,2.00,110.50", ""),
        ("item,net,text\nA1,7.00,Oil\nA2,1.50,Power\n", FIELDS, 'A3,2.00,"Rent"', "(2 rows)"),
        (
            "item    net   cc\nA1     7.00 4100\nA2    11.50 4200\n",
            placed(item=("text", "1-4"), net=("dec(9,2)", "5-11"), cc=("text", "13-18")),
            "A3     2.00 4300",
            "*** END OF REPORT ***",
        ),
    ],
)
def test_a_file_that_stops_anywhere_within_its_last_line_is_held(warnings, start, fields, last, whole):
    for length in range(1, len(last)):
        assert "may be cut off" in warnings([start] * 3 + [start + last[:length]], fields), length
    for end in (last, whole):
        assert not warnings([start] * 3 + [start + end], fields)


def test_a_report_that_stops_within_the_title_of_a_page_is_held(warnings):
    page = "Open items of the northern plants\nitem    net\nA1     7.00\nA2    11.50\n"
    fields = placed(item=("text", "1-4"), net=("dec(9,2)", "5-11"))
    assert "may be cut off" in warnings([page] * 3 + [page + page[:20]], fields)


@pytest.mark.parametrize(("others", "is_held"), [(1, False), (3, True)])
def test_several_files_of_the_same_request_count_too(tmp_path, others, is_held):
    for number in range(others + 1):
        (tmp_path / f"{number}.csv").write_text(amounts("7 41") + "\n" * (number < others))
    list(read(tmp_path / "*.csv", FIELDS, log := MessageLog()))
    assert log.has("W") == is_held


STOCK = placed(n=("int", "1-6"), name=("text", "7-26"))
CODED = placed(name=("text", "1-5"), unit=("text", "6-8"), note=("text", "9-20"))
GAPPED = placed(n=("int", "1-6"), name=("text", "8-26"))


@pytest.mark.parametrize(
    ("fields", "january", "february", "sign"),
    [
        (STOCK, "000120Tea\n004500Oil\n", "0000125Tea\n0004501Nuts\n", 'stand at 8-27, which gives "Tea"'),
        (STOCK, "000120Tea\n004500Oil\n", "0001253M tape\n004501Nuts\n000007Oil\n", ""),
        (STOCK, "0001201234\n0045001235\n", "000120A234\n004500A235\n", ""),
        (STOCK, "000120Tea\n004500Oil\n", "000125  Tea\n004501  Nuts\n", ""),
        (CODED, "Tea  EURnew\nOil  USD\n", "Gas     EURold\nOil     USD\n", "stand at 9-11"),
        (CODED, "Tea  EURnew\nOil     old\n", "Gas     new\nOil     gone\n", ""),
        (GAPPED, "000120 Tea\n004500 Oil\n", "0000125\n", "its digits go on"),
        (GAPPED, "0001201Tea\n0045000Oil\n", "0001251Gas\n", ""),
    ],
)
def test_columns_that_have_moved_since_the_last_file_are_held(warnings, fields, january, february, sign):
    said = warnings([january, february], fields, header=False)
    assert sign in said if sign else not said


def report(title="", units="", note=""):
    lines = title, "item,net", units, "Rent,1200.50", "Power,310.25", "Water,88.10", note
    return "".join(f"{line}\n" for line in lines if line)


@pytest.mark.parametrize(
    ("february", "scale"),
    [
        (report("Costs in EUR thousands"), "thousands"),
        (report("Kosten 2026 (TEUR)"), "thousands"),
        (report("Costs in £'000"), "thousands"),
        (report(units=",kEUR"), "thousands"),
        (report(note="* All figures in millions"), "millions"),
        (report("Costs ($m)"), "millions"),
        (report("Costs of Thousand Oaks"), None),
        (report("Opening balance CHF 12'000.00"), None),
        (report(), None),
    ],
)
def test_a_file_in_another_scale_is_held_once(warnings, february, scale):
    january = report("Costs in EUR")
    for files in ([january, february], [february, january]):
        said = warnings(files, FIELDS)
        assert f"are in {scale}" in said if scale else not said
    assert not warnings([january, february, february], FIELDS)


@pytest.mark.parametrize("settings", [{}, {"header_row": 2}])
def test_the_title_of_a_workbook_tells_its_scale(tmp_path, settings):
    log, path = MessageLog(), tmp_path / "costs.xlsx"
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([["EUR thousands"], ["item", "net"], ["Rent", 12], ["Power", 3]]):
            sheet.write_row(number, 0, row)
    list(read(path, FIELDS, log, **settings))
    assert log.habits.scales == ["thousands"]


@pytest.mark.parametrize(
    ("column", "months", "is_held"),
    [
        ("Currency", ["5,EUR 6,EUR", "5,EUR 6,USD"], True),
        ("Währung", ["5,EUR 6,EUR", "5,CHF 6,CHF"], True),
        ("S/H", ["5,S 6,S", "5,S 6,H"], True),
        ("Currency", ["5,EUR 6,EUR", "5,EUR 6,"], False),
        ("Currency", ["5,EUR 6,USD", "5,CHF 6,USD"], False),
        ("Currency", ["5,EUR 6,EUR", "5,USD 6,USD", "5,EUR 6,EUR", "5,USD 6,EUR"], False),
        ("S/H", ["5,S 6,S", "5,S -6,H"], False),
        ("Valuta", ["5,02.01.26 6,02.01.26", "5,03.02.26 6,03.02.26"], False),
        ("Credit limit", ["5,100 6,100", "5,100 6,200"], False),
    ],
)
def test_an_unread_column_that_starts_to_vary_is_held_once(warnings, column, months, is_held):
    files = [f"item,net,{column}\n" + "".join(f"A,{row}\n" for row in month.split()) for month in months]
    assert ("No field reads the column" in warnings(files, FIELDS)) == is_held
