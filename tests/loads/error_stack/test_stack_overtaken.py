"""While an entry waits, its source may lose the row, move it out of the filter, or send it again."""

import sqlite3
from contextlib import closing

import pytest

from tests.support.stacks import FIELDS, OVERWRITING, SUMMING, book, csv, flow, repost, waiting, warnings

pytestmark = pytest.mark.slow

TRIGGERS = {"type": "trigger", "read_deleted": True}


@pytest.fixture
def table(live, tmp_path):
    def execute(sql):
        with closing(sqlite3.connect(tmp_path / "other.db")) as database, database:
            database.execute(sql)

    def define(delta=TRIGGERS, rules=OVERWRITING, key=("id",), **load):
        content = flow(rules, repeats="hold", **load)
        content["connections"] = {"other": {"url": f"sqlite:///{tmp_path / 'other.db'}"}}
        source = {
            "type": "sql",
            "connection": "other",
            "table": "postings",
            "key": list(key),
            "fields": FIELDS,
        }
        live.apply(content | {"sources": {"postings": source | {"delta": delta}}})
        assert live.run("post")["light"] == "green"
        return execute

    execute("CREATE TABLE postings (id INTEGER PRIMARY KEY, day INTEGER, amount TEXT)")
    execute("INSERT INTO postings VALUES (1, 1, '10'), (2, 1, 'bad'), (3, 1, 'bad')")
    return define


def test_an_init_supersedes_the_entries_that_it_does_not_meet_again(live, table):
    table()("DELETE FROM postings WHERE id = 2")
    live.ok("errors", "post", "--all", "--set", "amount=20")
    live.ok("pointer", "post", "--reset", "--yes")
    init = live.run("post")
    assert (init["light"], waiting(live)) == ("green", [("3", "20")])
    assert (repost(live)["light"], book(live)) == ("green", [(1, 10), (3, 20)])
    live.ok("delete", init["request"], "--yes")
    assert waiting(live) == [("2", "20"), ("3", "20")]


def test_an_init_that_keeps_lost_rows_keeps_their_entries_too(live, table):
    table()("DELETE FROM postings")
    live.ok("pointer", "post", "--reset", "--yes")
    live.decide(live.run("post")["request"], "green")
    assert (repost(live, 20)["light"], book(live)) == ("green", [(1, 10), (2, 20), (3, 20)])


@pytest.mark.parametrize("delta", [TRIGGERS, {"type": "number", "field": "day"}])
def test_a_row_that_leaves_the_filter_takes_its_entry_along(live, table, delta):
    execute = table(delta, filter={"day": [{"sign": "I", "option": "LT", "low": "5"}]})
    execute("UPDATE postings SET day = 5, amount = '20' WHERE id = 2")
    assert (live.run("post")["light"], waiting(live)) == ("green", [("3", "bad")])
    assert (repost(live, 30)["light"], book(live)) == ("green", [(1, 10), (3, 30)])


def test_without_a_key_of_the_source_it_is_asked_whether_that_is_the_same_row(live, table):
    early = {"day": [{"sign": "I", "option": "LT", "low": "5"}]}
    table({"type": "number", "field": "day"}, key=(), filter=early)(
        "UPDATE postings SET day = 5 WHERE id = 2"
    )
    held = live.run("post")
    assert warnings(held) == [("STACK", 13)]
    assert (live.result("remedy", held["request"], 1)["light"], waiting(live)) == ("green", [("3", "bad")])


def test_a_snapshot_of_one_file_leaves_the_entries_of_the_others(live):
    (live.folder / "in").mkdir()
    live.apply(flow(mode="snapshot", source={"path": "in/*.csv"}))
    live.write("in/eu.csv", csv((1, 1, 10), (2, 1, "bad")))
    live.write("in/us.csv", csv((3, 1, 30), (4, 1, "bad")))
    live.decide(live.run("post")["request"], "green")
    live.write("in/eu.csv", csv((1, 1, 11)))
    live.decide(live.run("post", live.folder / "in/eu.csv")["request"], "green")
    assert (repost(live, 40)["light"], book(live)) == ("green", [(1, 11), (3, 30), (4, 40)])


def remedied(live, request):
    assert warnings(request) == [("STACK", 9)]
    live.ok("remedy", request["request"], 1)
    return live.show(request["request"])


def test_an_entry_that_was_delivered_again_is_not_added_twice(live):
    live.apply(flow(SUMMING, "full", repeats="hold"))
    live.run("post", csv((1, 1, 10), (2, 1, 20), (4, 1, "bad"), (4, 1, "bad"), (5, 1, "bad")))
    again = live.run("post", csv((4, 1, "40.0")))["request"]
    held = repost(live, 40)
    [example] = held["holds"][0]["examples"]
    assert example.endswith(f"came again in request {again}")
    assert remedied(live, held)["light"] == "green"
    assert (book(live), waiting(live)) == ([(1, 10), (2, 20), (4, 80), (5, 40)], [])


def test_equal_records_of_earlier_requests_and_other_records_of_later_ones_hold_no_repost(live):
    live.apply(flow(SUMMING, repeats="hold"))
    live.run("post", csv((4, 1, 40), (1, 1, 1), (2, 1, 2)))
    live.run("post", csv((4, 1, "bad"), (3, 1, 3)))
    live.run("post", csv((4, 2, 40)))
    assert (repost(live, 40)["light"], book(live)[-1]) == ("green", (4, 120))


def test_a_tables_row_that_was_corrected_there_is_not_added_twice(live, table):
    execute = table({"type": "number", "field": "day", "upper": 0, "image": "additive"}, SUMMING)
    execute("UPDATE postings SET day = 2, amount = '25' WHERE id IN (2, 3)")
    assert live.run("post")["light"] == "green"
    assert remedied(live, repost(live, 20))["light"] == "green"
    assert (book(live), waiting(live)) == ([(1, 10), (2, 25), (3, 25)], [])
