"""A workbook that gains a sheet each month, and one that keeps a plan beside its actuals."""

import xlsxwriter


def start(live, **settings):
    fields = {"item": "text", "site": "text", "net": "int"}
    live.apply(
        {
            "sources": {"items": {"type": "file", "fields": fields, **settings}},
            "stores": {"costs": {"type": "standard", "key": ["item"], "fields": fields}},
            "transformations": {"t": {"source": "items", "target": "costs", "rules": {n: n for n in fields}}},
            "loads": {"l": {"transformation": "t"}},
        }
    )


def run(live, path, renamed="", **nets):
    with xlsxwriter.Workbook(path) as book:
        for name, net in nets.items():
            sheet = book.add_worksheet(name)
            sheet.write_row(0, 0, ["item", "site", "net EUR" if name == renamed else "net"])
            sheet.write_row(1, 0, ["a", "Linz", net])
    return live.result("run", "l", "--file", path)


def test_a_new_sheet_is_held_until_the_last_one_is_always_read(live, tmp_path):
    start(live, sheet="Feb")
    path = tmp_path / "items.xlsx"
    assert run(live, path, Jan=1, Feb=2)["light"] == "green"
    held = run(live, path, Jan=1, Feb=2, Mar=3)
    assert (held["light"], live.result("remedy", held["request"], 1)["light"]) == ("yellow", "green")
    assert live.query("SELECT net FROM costs") == [("3",)]
    assert run(live, path, Jan=1, Feb=2, Mar=3, Apr=4)["light"] == "green"
    assert run(live, path, "May", Jan=1, Feb=2, Mar=3, Apr=4, May=5)["light"] == "yellow"
    assert live.query("SELECT net FROM costs") == [("4",)]


def test_a_lasting_sheet_holds_only_the_first_request_in_which_it_alone_has_changed(live, tmp_path):
    start(live, sheet="Actual")
    path = tmp_path / "items.xlsx"
    assert run(live, path, Actual=1, Plan=7)["light"] == "green"
    held = run(live, path, Actual=1, Plan=8)
    assert (held["light"], live.decide(held["request"], "green")["light"]) == ("yellow", "green")
    assert [run(live, path, Actual=2, Plan=plan)["light"] for plan in (8, 9)] == ["green", "green"]


def test_rows_that_go_on_in_a_sheet_without_a_header_are_held_and_then_read(live, tmp_path):
    start(live)
    with xlsxwriter.Workbook(tmp_path / "items.xlsx") as book:
        sheets = {
            "Data": [["item", "site", "net"], ["a", "Linz", 1]],
            "More": [["b", "Graz", 2]],
            "Summary": [["Sites", 2], ["Total", 3]],
        }
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    held = live.result("run", "l", "--file", tmp_path / "items.xlsx")
    assert (held["light"], live.result("remedy", held["request"], 1)["light"]) == ("yellow", "green")
    assert live.query("SELECT item, net FROM costs ORDER BY 1") == [("a", "1"), ("b", "2")]
