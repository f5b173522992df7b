"""What a delta from a standard store takes back."""

import sqlite3

import pytest

from tests.support import layers, orders
from tests.support.layers import csv, summary

BY_REGION = {"type": "standard", "key": ["region"], "fields": {"region": "char(2)", "amount": "dec(15,2)"}}
FIRST = [(1, "EU", 10), (2, "US", 20), (3, "EU", 30)]
LARGEST = """
def end_routine(result_package, ctx):
    return result_package.groupby("region", as_index=False).amount.max()
"""
COUNTING = """
def rule(source_fields, ctx):
    return -1 if source_fields.RECORDMODE in ("X", "R") else 1
"""


def flow(amount="amount", region="region", **settings):
    content = layers.flow(**settings)
    content["transformations"]["to_summary"]["rules"] |= {"amount": amount, "region": region}
    return content


def delta(live, *rows):
    live.run("inbound", csv(*rows))
    return live.run("outbound")


def started(live, content, rows=FIRST):
    live.apply(content)
    assert delta(live, *rows)["state"] == "published"


def holds(request):
    return [(hold["id"], hold["number"], *hold["examples"]) for hold in request["holds"]]


def remedied(live, request):
    return live.result("remedy", request["request"], 1)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (flow("ABS(amount)"), {"EU": "25", "US": "7"}),
        (flow("IF(amount > 0, amount, 0)"), {"EU": "25"}),
        (flow({"constant": "1"}), {"EU": "1", "US": "1"}),
        (flow(region="IF(amount > 0, 'S', 'H')"), {"S": "25", "H": "-7"}),
        (flow({"routine": COUNTING}), {"EU": "1", "US": "1"}),
        (
            flow("1", onward={"start_routine": orders.start_routine("return source_package")}),
            {"EU": "1", "US": "1"},
        ),
    ],
    ids=["ABS", "IF", "a count", "a key by sign", "a routine that minds the mode", "one that does not"],
)
def test_a_sum_loses_what_a_record_gave_it(live, content, expected):
    started(live, content)
    request = delta(live, (1, "EU", 25), (2, "US", -7), (3, "", "", "D"))
    assert (request["state"], summary(live)) == ("published", expected)


@pytest.mark.parametrize(("amount", "expected"), [("1", "1"), ("ABS(amount)", "25")])
def test_so_does_a_sum_behind_the_images_in_an_append_store(live, amount, expected):
    started(live, flow(amount, store={"type": "append", "key": []}), [(1, "EU", 10)])
    request = delta(live, (1, "EU", -10, "X"), (1, "EU", 25))
    assert (request["state"], summary(live)) == ("published", {"EU": expected})


def test_the_rules_get_a_cubes_totals(live):
    started(live, flow("ABS(amount)", store={"type": "cube", "key": ["id", "region"]}))
    request = delta(live, (1, "EU", -11), (4, "US", -4))
    assert (request["state"], summary(live)) == ("published", {"EU": "31", "US": "24"})


def test_a_reload_deletes_nothing_if_another_loads_requests_would_go_too(live):
    content = flow(store={"type": "append", "key": []}, onward={"end_routine": LARGEST})
    content["stores"]["copy"] = content["stores"]["summary"]
    rules = {"region": "region", "amount": "amount"}
    content["transformations"]["to_copy"] = {"source": "summary", "target": "copy", "rules": rules}
    content["loads"]["onward"] = {"transformation": "to_copy", "mode": "delta"}
    started(live, content, FIRST[:1])
    other = live.run("onward")["request"]
    held = delta(live, (2, "EU", 5))["request"]
    assert f"equest {other}" in live.refused("remedy", held, 1).split("go with it:")[1]
    assert [live.show(number)["light"] for number in (held, other)] == ["yellow", "green"]
    assert summary(live) == {"EU": "10"}


def test_a_row_stays_until_its_last_record_leaves_even_before_activation(live):
    content = flow(second=BY_REGION | {"fields": {"region": "char(2)"}, "activation": "manual"})
    content["transformations"]["to_summary"]["rules"] = {"region": "LEFT(1, region)"}
    live.apply(content)
    assert delta(live, (1, "EU", 1), (2, "EX", 1))["light"] == "green"
    assert delta(live, (1, "UK", 1))["light"] == "green"
    live.ok("activate", "summary")
    assert live.query("FROM summary ORDER BY 1") == [("E",), ("U",)]
    assert [delta(live, (2, region, 1))["light"] for region in ("FR", "UK")] == ["green", "green"]
    live.ok("activate", "summary")
    assert live.query("FROM summary") == [("U",)]


def test_records_of_different_requests_overwrite_each_other_only_if_the_last_may_win(live):
    started(live, flow(second=BY_REGION), FIRST[:2])
    request = delta(live, (3, "EU", 30))
    assert holds(request) == [("MERGE", 2, 'region "EU"')]
    assert request["remedies"][0].startswith("Add up amount, delete")
    assert live.result("remedy", request["request"], 2)["state"] == "published"
    assert summary(live) == {"EU": "30", "US": "20"}
    assert delta(live, (4, "EU", 40))["state"] == "published"
    assert delta(live, (1, "CH", 10))["state"] == "published"
    assert delta(live, (4, "UK", 40))["state"] == "published"
    assert summary(live) == {"EU": "30", "US": "20", "CH": "10", "UK": "40"}


def test_a_deletion_does_not_remove_a_row_that_another_record_fills(live):
    started(live, flow(second=BY_REGION), [(1, "EU", 10), (3, "EU", 10)])
    request = delta(live, (3, "", "", "D"))
    assert (request["state"], summary(live)) == ("published", {"EU": "10"})


def test_a_rejected_change_leaves_its_row_as_it_is(live):
    rule = "IF(amount = 13, SKIP_RECORD_AS_ERROR(), amount)"
    started(live, flow(rule, second=BY_REGION, outbound={"on_error": "continue"}), FIRST[:2])
    assert (delta(live, (1, "EU", 13))["state"], summary(live)) == ("published", {"EU": "10", "US": "20"})


def test_a_table_loses_old_rows_like_a_store_and_those_of_a_deleted_request_too(live):
    content = flow(second=BY_REGION)
    table = content["stores"].pop("summary") | {"type": "sql", "connection": "out", "table": "summary"}
    content |= {"connections": {"out": "sqlite:///out.db"}, "destinations": {"summary": table}}
    started(live, content, FIRST[:2])
    live.ok("delete", delta(live, (2, "CH", 20), (5, "FR", 5))["request"], "--yes")
    assert delta(live, (2, "UK", 20), (5, "", "", "D"))["state"] == "published"
    request = delta(live, (3, "EU", 30))
    assert [hold[:2] for hold in holds(request)] == [("MERGE", 2)]
    assert remedied(live, request)["state"] == "published"
    rows = sqlite3.connect(live.folder / "out.db").execute("SELECT region, 0 + amount FROM summary")
    assert dict(rows) == {"EU": 30, "UK": 20}
