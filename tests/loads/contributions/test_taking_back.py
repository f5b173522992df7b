"""A reversal takes back what was really booked."""

import sqlite3
from contextlib import closing

import pytest

from tests.support.documents import (
    AMOUNT,
    CUBE,
    JOURNAL,
    ROWS,
    fetch,
    flow,
    green,
    headers,
    items,
    start,
    totals,
)

SUMS = {"type": "standard", "key": ["region"], "fields": CUBE["fields"]}
COLLECTING = """
    def end_routine(result_package, ctx):
        return result_package.groupby("region", as_index=False).agg(amount=("amount", "sum"){})
"""


def doubled(target):
    return {"amount": {"formula": "amount * 2", "aggregation": "sum"} if target is SUMS else "amount * 2"}


@pytest.mark.parametrize("target", [CUBE, SUMS, JOURNAL], ids=lambda each: each["type"])
def test_a_change_after_a_corrected_rule_takes_back_the_old_rules_amount(live, target):
    start(live, target, doubled(target))
    live.apply(
        flow(target, {"amount": {"formula": "amount", "aggregation": "sum"}} if target is SUMS else {})
    )
    items(live, "2,1,100")
    items(live, "2,1,50")
    fetch(live)
    assert totals(live) == {"EU": 60, "US": 50}
    items(live, "1,1,,D", "1,2,,D")
    fetch(live)
    assert totals(live) == {"US": 50}
    assert target is JOURNAL or live.query("SELECT region FROM report") == [("US",)]


def test_a_routine_that_gives_another_amount_each_time_is_taken_back_exactly(live):
    routine = "import random\ndef rule(s, ctx):\n    return random.SystemRandom().randint(1, 10**6)"
    start(live, CUBE, {"amount": {"routine": routine}})
    before = totals(live)
    items(live, "2,1,,D")
    fetch(live)
    assert totals(live) == {"EU": before["EU"]}


def test_a_record_whose_target_key_changes_leaves_no_old_row(live):
    target = {
        "type": "standard",
        "key": ["doc", "pos", "size"],
        "fields": ROWS["fields"] | {"size": "char(1)"},
    }
    start(live, target, {"size": "IF(amount > 15, 'L', 'S')"})
    items(live, "1,1,16")
    fetch(live)
    assert live.query("SELECT pos, size FROM report WHERE doc = '1' ORDER BY 1") == [("1", "L"), ("2", "L")]


@pytest.mark.parametrize(("choice", "left"), [(None, {"EU": 20}), ("keep", {"EU": 20, "US": 70})])
def test_a_record_that_leaves_the_filter_leaves_the_target(live, choice, left):
    start(live, ROWS, load={"filter": {"amount": [{"option": "GT", "low": "15"}]}, "dropped_keys": choice})
    items(live, "2,1,1")
    fetch(live)
    assert totals(live) == left


def test_a_minimum_and_a_shared_row_are_worked_out_anew(live):
    target = SUMS | {"fields": SUMS["fields"] | {"least": AMOUNT}}
    rules = {"least": {"formula": "amount", "aggregation": "min"}}
    start(live, target, rules, {"duplicates": "last"})
    items(live, "1,1,25", "1,3,5")
    fetch(live)
    items(live, "1,3,,D")
    fetch(live)
    assert live.query("SELECT amount, least FROM report WHERE region = 'EU'") == [("20.00", "20.00")]


@pytest.mark.parametrize("record", ["", ', RECORD=("RECORD", "min")'])
def test_a_routine_that_collects_records_gives_the_totals_of_a_full_load(live, record):
    start(live, end_routine=COLLECTING.format(record))
    items(live, "1,2,25")
    fetch(live)
    assert totals(live) == {"EU": 35, "US": 70}
    headers(live, "2,EU")
    items(live, "1,1,,D")
    fetch(live)
    assert totals(live) == {"EU": 95}


@pytest.mark.parametrize("key", [["doc"], []])
def test_a_share_of_a_documents_total_follows_the_other_items(live, key):
    routine = """
        def end_routine(result_package, ctx):
            result_package["amount"] = result_package.groupby("doc")["amount"].transform("sum")
            return result_package
    """
    live.apply(flow(ROWS, load={"semantic_key": key}, end_routine=routine))
    items(live, "1,1,10", "2,1,70")
    fetch(live)
    items(live, "1,2,20")
    assert fetch(live)["records"]["read"] == (2 if key else 3)
    assert live.query("SELECT amount::INT FROM report ORDER BY doc, pos") == [("30",), ("30",), ("70",)]
    items(live, "1,1,,D")
    fetch(live)
    assert live.query("SELECT amount::INT FROM report ORDER BY doc, pos") == [("20",), ("70",)]


def test_deleting_a_delta_brings_the_earlier_contributions_back(live):
    start(live)
    items(live, "2,1,100")
    live.ok("delete", fetch(live)["request"])
    live.apply(flow(CUBE, doubled(CUBE)))
    fetch(live)
    assert totals(live) == {"EU": 30, "US": 200}


def test_a_delta_from_a_cube_fills_a_table_with_the_new_totals(live):
    definitions, file = flow(), live.folder / "out.db"
    definitions["connections"] = {"out": {"url": f"sqlite:///{file}"}}
    table = {
        "type": "sql",
        "connection": "out",
        "table": "totals",
        "key": ["region"],
        "fields": CUBE["fields"],
    }
    definitions["destinations"]["table"] = table
    rules = {name: name for name in CUBE["fields"]}
    definitions["transformations"]["send"] = {"source": "report", "target": "table", "rules": rules}
    definitions["loads"]["send"] = {"transformation": "send", "mode": "delta"}
    start(live, definitions)
    green(live.run("send"))
    items(live, "1,1,15")
    headers(live, "2,AP")
    fetch(live)
    green(live.run("send"))
    with closing(sqlite3.connect(file)) as database:
        assert {region: float(total) for region, total in database.execute("SELECT * FROM totals")} == {
            "EU": 35,
            "AP": 70,
        }


def test_a_group_stays_together_although_its_records_came_with_different_requests(live):
    routine = """
        def end_routine(result_package, ctx):
            result_package["amount"] = result_package.groupby("doc")["amount"].transform("sum")
            result_package["number"] = ctx.request
            return result_package
    """
    target = ROWS | {"fields": ROWS["fields"] | {"number": "int"}}
    first = start(live, target, {"number": "0"}, {"semantic_key": ["doc"]}, end_routine=routine)["request"]
    items(live, "1,3,5")
    second = fetch(live)["request"]
    headers(live, "1,AP", "2,AP")
    fetch(live)
    rows = live.query("SELECT DISTINCT doc, region, amount::INT, number FROM report ORDER BY doc")
    assert rows == [("1", "AP", "35", str(second)), ("2", "AP", "70", str(first))]


def test_a_rejected_state_that_a_later_one_replaces_does_not_wait_for_a_repost(live):
    start(
        live, JOURNAL, {"amount": "IF(amount = 13, SKIP_RECORD_AS_ERROR(), amount)"}, {"on_error": "continue"}
    )
    items(live, "2,1,13")
    items(live, "2,1,14")
    fetch(live)
    assert (totals(live), live.query("FROM onward__errors")) == ({"EU": 30, "US": 14}, [])


def test_rows_of_merged_records_are_not_removed(live):
    start(live, end_routine=COLLECTING.format(""))
    refused = live.result("remove", "report", "--where", "region=EU", "--reason", "Not ours", "--yes")
    assert "Remove the records from items" in refused["messages"][0]["text"]
    assert totals(live) == {"EU": 30, "US": 70}


def test_a_row_is_flagged_when_its_record_is_deleted_or_dropped_and_cleared_when_it_returns(live):
    target = ROWS | {"fields": ROWS["fields"] | {"gone": "char(1)"}}
    start(live, target, {"gone": "DELETE_FLAG()"}, {"filter": {"amount": [{"option": "GT", "low": "5"}]}})
    flags = "SELECT coalesce(gone, ''), amount::INT FROM report ORDER BY doc, pos"
    items(live, "1,1,,D", "1,2,1")
    fetch(live)
    assert live.query(flags) == [("D", "10"), ("D", "20"), ("", "70")]
    items(live, "1,1,11")
    headers(live, "1,AP")
    fetch(live)
    assert live.query(flags) == [("", "11"), ("D", "20"), ("", "70")]
