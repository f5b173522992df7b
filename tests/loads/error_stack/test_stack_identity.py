"""An entry is one source record of one route, with the definitions that it was read with."""

import sqlite3
from contextlib import closing

import pytest
import xlsxwriter

from etlapp.loads.requests.objects import renaming
from etlapp.modeling import catalog
from tests.support.stacks import FIELDS, OVERWRITING, SUM, SUMMING, book, csv, entries, flow, repost, waiting

pytestmark = pytest.mark.slow

WITH_MODE = FIELDS | {"mode": "char(1)"}


class Table:
    """A table of postings, whose rows a delta reads again for the next hundred numbers."""

    def __init__(self, live, path, id_type="int"):
        self.path, fields = path, FIELDS | {"id": id_type}
        self("CREATE TABLE postings (id, day INTEGER, amount TEXT)")
        content = flow(store={"fields": fields}) | {"connections": {"other": {"url": f"sqlite:///{path}"}}}
        source = {"type": "sql", "connection": "other", "table": "postings", "key": ["id"], "fields": fields}
        content["sources"]["postings"] = source | {"delta": {"type": "number", "field": "day"}}
        live.apply(content)
        self.content = content

    def __call__(self, sql):
        with closing(sqlite3.connect(self.path)) as database, database:
            database.execute(sql)


def test_a_damaged_row_stays_until_it_is_corrected_by_itself(live):
    live.apply(flow(source={"record_mode": "", "fields": FIELDS}))
    live.run("post", "id,day,amount\n3,x,3.00\n4,7,1,250.00\n")
    assert "1 damaged row stays" in live.ok("errors", "post", "--all", "--set", "day=8")
    assert (repost(live)["records"]["rejected"], book(live)) == (1, [(3, 3)])
    [entry] = entries(live)
    assert entry["unconfirmed"]
    assert 'day="8" amount="1250.00"' in live.ok("errors", "post", entry["id"], "--set", "amount=1250.00")
    assert (repost(live)["records"]["rejected"], book(live)) == (0, [(3, 3), (4, 1250)])


def test_an_error_cell_is_mended_by_a_correction_of_that_cell_alone(live, tmp_path):
    fields = FIELDS | {"day": "char(9)"}
    live.apply(flow(source={"record_mode": "", "fields": fields}, store={"fields": fields}))
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        for number, row in enumerate([list(FIELDS), (1, "Monday", 1), (2, "", 2), (3, "", 3)]):
            sheet.write_row(number, 0, row)
        for cell in ("B3", "B4"):
            sheet.write_formula(cell, "=NA()", None, "#N/A")
    live.run("post", tmp_path / "book.xlsx")
    live.ok("errors", "post", "--all", "--set", "amount=5")
    assert repost(live)["records"]["rejected"] == 2
    live.ok("errors", "post", "--all", "--set", "day=Friday")
    assert (repost(live)["records"]["rejected"], book(live)) == (0, [(1, 1), (2, 5), (3, 5)])


def test_a_mended_file_supersedes_a_damaged_row_only_on_its_line(live):
    live.apply(flow(mode="full"))
    live.run("post", csv((1, 1, 1), (2, 1, 1, "250.00", "")))
    live.run("post", csv((2, 1, 7)))
    assert len(entries(live)) == 1
    live.run("post", csv((1, 1, 1), (2, 1, 1250)))
    assert entries(live) == []


@pytest.mark.parametrize("renamed", [{"type": "int", "column": "day"}, "int"], ids=["by column", "by rule"])
def test_a_renamed_field_keeps_its_value(live, renamed):
    live.apply(flow())
    live.run("post", csv((1, 17, "bad")))
    fields = {"id": "int", "posted": renamed, "amount": "dec(15,2)", "mode": "char(1)"}
    live.apply(flow(OVERWRITING | {"day": "posted"}, source={"fields": fields}))
    assert live.query("SELECT posted FROM post__errors") == [("17",)]
    live.ok("errors", "post", "--where", "posted=17", "--set", "amount=5")
    assert (repost(live)["light"], book(live, columns="id, day, amount::INT")) == ("green", [(1, 17, 5)])


def test_a_field_that_may_have_replaced_another_must_be_given_a_value(live):
    live.apply(flow())
    live.run("post", csv((1, "x", 5)))
    fields = {"id": "int", "day": "int", "cents": "int", "mode": "char(1)"}
    live.apply(flow(OVERWRITING | {"amount": "cents / 100"}, source={"fields": fields}))
    live.ok("errors", "post", "--all", "--set", "day=1")
    refusal = live.refused("repost", "post")
    assert ("no value for cents" in refusal, "read with amount" in refusal) == (True, True)
    live.ok("errors", "post", "--where", "cents=", "--set", "cents=500")
    assert (repost(live)["light"], book(live)) == ("green", [(1, 5)])


@pytest.mark.parametrize("is_key", [True, False])
def test_a_new_field_may_stay_empty_only_outside_the_key(live, is_key):
    live.apply(flow())
    live.run("post", csv((1, 1, "bad"), (2, 1, 2)))
    store = {"fields": FIELDS | {"plant": "int"}, "key": ["id", "plant"] if is_key else ["id"]}
    live.apply(
        flow(OVERWRITING | {"plant": "plant"}, store=store, source={"fields": WITH_MODE | {"plant": "int"}})
    )
    live.ok("errors", "post", "--all", "--set", "amount=5")
    if is_key:
        assert "no value for plant" in live.refused("repost", "post")
        live.ok("errors", "post", "--all", "--set", "plant=9")
    assert repost(live)["light"] == "green"
    assert book(live, columns="id, plant, amount::INT") == [(1, 9 if is_key else None, 5), (2, None, 2)]


def test_entries_outlive_removed_and_retyped_fields_and_renamed_objects(live):
    live.apply(flow())
    live.run("post", csv((1, 1, "bad"), (2, 1, "2.50"), (3, 1, "bad"), (4, "x", 4)))
    fields = {"id": "int", "amount": "dec(20,2)", "mode": "char(1)"}
    live.apply(flow({"id": "id", "amount": "amount"}, source={"fields": fields}))
    for kind, name in (("sources", "postings"), ("stores", "book"), ("loads", "post")):
        renaming.rename(catalog.find(kind, name), f"new_{name}", "tester")
    assert repost(live, 5, "new_post")["records"]["written"] == 3
    assert live.query("SELECT sum(amount) FROM new_book") == [("16.50",)]


def test_entries_of_an_earlier_target_are_set_aside_until_it_is_back(live):
    content, file = flow(SUMMING), csv((1, 1, "bad"))
    live.apply(content)
    live.run("post", file)
    elsewhere = flow(SUMMING)
    elsewhere["stores"]["other"] = content["stores"]["book"]
    elsewhere["transformations"]["to_book"]["target"] = "other"
    live.apply(elsewhere)
    assert "set aside" in live.refused("repost", "post")
    live.run("post", file)
    live.ok("errors", "post", "--all", "--set", "amount=500")
    assert (repost(live)["light"], book(live, "other"), book(live)) == ("green", [(1, 500)], [])
    assert "--aside lists them" in live.ok("errors", "post")
    live.apply(content)
    assert (repost(live, 500)["light"], book(live, "other"), book(live)) == ("green", [(1, 500)], [(1, 500)])


def test_entries_of_an_earlier_source_make_no_row_and_can_be_discarded(live):
    live.apply(flow(SUMMING))
    live.run("post", csv((1, 1, "bad")))
    content = flow({"id": "account", "amount": SUM})
    content["sources"]["bank"] = {"type": "file", "fields": {"account": "int", "amount": "dec(15,2)"}}
    content["transformations"]["to_book"]["source"] = "bank"
    live.apply(content)
    live.run("post", "account,amount\n7,bad\n")
    live.ok("errors", "post", "--all", "--set", "amount=500")
    assert (repost(live)["light"], book(live)) == ("green", [(7, 500)])
    assert [entry["values"]["id"] for entry in entries(live, "post", "--aside")] == ["1"]
    live.ok("errors", "post", "--aside", "--all", "--discard", "--reason", "The old feed")
    assert entries(live, "post", "--aside") == []


def test_a_generic_delta_keeps_one_entry_for_a_source_key(live, tmp_path):
    table = Table(live, tmp_path / "other.db")
    table("INSERT INTO postings VALUES (1, 1, 'bad'), (2, 2, 'worse'), (3, 3, 'worst')")
    live.run("post")
    first = entries(live)[0]["id"]
    live.ok("errors", "post", first, "--set", "amount=10")
    live.run("post")
    table("UPDATE postings SET day = 4, amount = 'still bad' WHERE id = 2")
    table("UPDATE postings SET day = 5, amount = '30' WHERE id = 3")
    live.run("post")
    assert (waiting(live), entries(live)[0]["id"]) == ([("1", "10"), ("2", "still bad")], first)
    assert (repost(live)["records"]["written"], book(live)) == (1, [(1, 10), (3, 30)])
    live.ok("verify", "post")


def test_a_full_load_meets_its_entry_again_until_that_request_is_deleted(live):
    live.apply(flow(mode="full"))
    first = live.run("post", csv((1, 1, "bad")))["request"]
    live.ok("errors", "post", "--all", "--set", "amount=10")
    second = live.run("post", csv((2, 1, 2), (1, 1, "bad")))["request"]
    [entry] = entries(live)
    assert (entry["request"], entry["line"], entry["values"]["amount"]) == (second, 3, "10")
    assert (repost(live)["light"], book(live)) == ("green", [(1, 10), (2, 2)])
    live.ok("delete", second, "--yes")
    assert entries(live) == [entry | {"request": first, "file": "input-1.csv", "line": 2}]
    assert (repost(live)["light"], book(live)) == ("green", [(1, 10)])


def test_equal_bad_rows_are_as_many_postings(live):
    live.apply(flow(SUMMING, "full"))
    live.run("post", csv((1, 1, "bad"), (1, 1, "bad")))
    live.run("post", csv((1, 1, "bad"), (2, 1, 2)))
    assert (repost(live, 100)["records"]["written"], book(live)) == (3, [(1, 300), (2, 2)])


def test_a_databases_text_is_reposted_as_the_load_reads_it(live, tmp_path):
    table, name = Table(live, tmp_path / "other.db", "char(9)"), "Jose\N{COMBINING ACUTE ACCENT}"
    table(f"INSERT INTO postings VALUES ('{name}', 1, '1')")
    live.run("post")
    table("UPDATE postings SET day = 2, amount = '1,250'")
    live.run("post")
    assert repost(live)["records"]["rejected"] == 1
    live.ok("errors", "post", "--all", "--set", "amount=1250")
    repost(live)
    assert live.query("SELECT id, amount::INT FROM book") == [(name, "1250")]


def test_data_that_only_waits_in_the_stack_is_not_added_twice(live):
    live.apply(flow(SUMMING, "full", repeats="hold"))
    file = csv((1, 1, "bad"), (2, 1, "bad"))
    assert [live.run("post", file)["light"] for _ in range(2)] == ["green", "green"]
    assert (repost(live, 5)["records"]["written"], book(live)) == (2, [(1, 5), (2, 5)])
    assert live.run("post", file)["light"] == "yellow"


def test_a_full_load_is_held_while_the_same_rows_wait_to_be_added(live, tmp_path):
    table = Table(live, tmp_path / "other.db")
    content = table.content | {"transformations": flow(SUMMING)["transformations"]}
    live.apply(content | {"loads": flow(mode="full", repeats="hold")["loads"]})
    table("INSERT INTO postings VALUES (1, 1, 'bad')")
    live.run("post")
    table("UPDATE postings SET amount = '500'")
    held = live.run("post")
    assert (held["light"], "stacked 1 record" in held["holds"][0]["examples"][0]) == ("yellow", True)
