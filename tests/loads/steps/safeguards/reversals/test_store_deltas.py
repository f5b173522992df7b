"""What a delta from a standard store takes back."""

import sqlite3

import pytest

from tests.support import layers, orders
from tests.support.layers import csv, summary

BY_REGION = {"type": "standard", "key": ["region"], "fields": {"region": "char(2)", "amount": "dec(15,2)"}}
FIRST = [(1, "EU", 10), (2, "US", 20), (3, "EU", 30)]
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


def test_a_rule_that_needs_a_cubes_totals_is_held_once_the_differences_give_another_sum(live):
    started(live, flow("ABS(amount)", store={"type": "cube", "key": ["id", "region"]}))
    assert delta(live, (1, "EU", 1), (4, "US", -4))["state"] == "published"
    request = delta(live, (1, "EU", -11))
    assert holds(request) == [("WATCH", 11, 'region "EU" would be off by 22.00')]
    assert (remedied(live, request)["state"], summary(live)) == ("published", {"EU": "30", "US": "24"})


def test_a_reload_deletes_nothing_if_another_loads_requests_would_go_too(live):
    content = flow("ABS(amount)", store={"type": "cube", "key": ["id", "region"]})
    content["stores"]["copy"] = content["stores"]["summary"]
    rules = {"region": "region", "amount": "amount"}
    content["transformations"]["to_copy"] = {"source": "summary", "target": "copy", "rules": rules}
    content["loads"]["onward"] = {"transformation": "to_copy", "mode": "delta"}
    started(live, content, FIRST[:1])
    other = live.run("onward")["request"]
    held = delta(live, (1, "EU", -11))["request"]
    assert f"equest {other}" in live.refused("remedy", held, 1).split("go with it:")[1]
    assert [live.show(number)["light"] for number in (held, other)] == ["yellow", "green"]
    assert summary(live) == {"EU": "10"}


def test_a_routine_that_does_not_take_its_amount_back_is_held(live):
    absolute = orders.start_routine("return source_package.assign(amount=source_package.amount.abs())")
    started(live, flow(onward={"start_routine": absolute}))
    assert delta(live, (4, "US", -1))["state"] == "published"
    request = delta(live, (1, "EU", 25))
    assert holds(request) == [
        ("WATCH", 5, 'region "EU" got 10.00 from a record, and gets 10.00 from its reversal')
    ]
    assert (remedied(live, request)["state"], summary(live)) == ("published", {"EU": "55", "US": "21"})


def test_an_extreme_is_held_only_once_no_record_has_it(live):
    content = flow({"constant": "1", "aggregation": "sum"}, second=BY_REGION, outbound={"package_size": 1})
    content["stores"]["summary"]["fields"] = BY_REGION["fields"] | {"min": "dec(15,2)", "max": "dec(15,2)"}
    extremes = {how: {"formula": "amount", "aggregation": how} for how in ("min", "max")}
    content["transformations"]["to_summary"]["rules"] |= extremes
    started(live, content, [*FIRST, (4, "EU", 30)])
    assert delta(live, (3, "EU", 15))["state"] == "published"
    request = delta(live, (4, "EU", 16), (2, "US", 21))
    assert holds(request) == [("WATCH", 7, 'region "EU" keeps max "30.00"', 'region "US" keeps min "20.00"')]
    assert remedied(live, request)["state"] == "published"
    rows = live.query("FROM summary ORDER BY region")
    assert rows == [("EU", "3.00", "10.00", "16.00"), ("US", "1.00", "21.00", "21.00")]


def test_a_row_stays_green_until_its_last_record_leaves_even_before_activation(live):
    content = flow(second=BY_REGION | {"fields": {"region": "char(2)"}, "activation": "manual"})
    content["transformations"]["to_summary"]["rules"] = {"region": "LEFT(1, region)"}
    live.apply(content)
    assert delta(live, (1, "EU", 1), (2, "EX", 1))["light"] == "green"
    assert delta(live, (1, "UK", 1))["light"] == "green"
    assert holds(delta(live, (2, "UK", 1))) == [("WATCH", 6, 'region "E"')]


def test_a_record_that_moves_leaves_no_row_behind(live):
    started(live, flow(second=BY_REGION), FIRST[:2])
    assert delta(live, (1, "EU", 11), (2, "", "", "D"), (5, "CH", 5))["state"] == "published"
    request = delta(live, (1, "UK", 11))
    assert holds(request) == [("WATCH", 6, 'region "EU"')]
    assert (remedied(live, request)["state"], summary(live)) == ("published", {"UK": "11", "CH": "5"})
    assert (delta(live, (5, "FR", 5))["state"], summary(live)) == ("published", {"UK": "11", "FR": "5"})


def test_records_of_different_requests_overwrite_each_other_only_if_the_last_may_win(live):
    started(live, flow(second=BY_REGION), FIRST[:2])
    request = delta(live, (3, "EU", 30))
    assert holds(request) == [
        ("MERGE", 2, 'region "EU" gets amount "10.00" from id "1", and "30.00" from id "3"')
    ]
    assert request["remedies"][0].startswith("Add up amount, delete")
    assert live.result("remedy", request["request"], 2)["state"] == "published"
    assert summary(live) == {"EU": "30", "US": "20"}
    assert delta(live, (4, "EU", 40))["state"] == "published"
    assert delta(live, (1, "CH", 10))["state"] == "published"

    request = delta(live, (4, "UK", 40))
    assert holds(request) == [("WATCH", 7, 'region "EU" keeps amount "40.00"')]
    assert (remedied(live, request)["state"], summary(live)["EU"]) == ("published", "30")


def test_a_deletion_does_not_remove_a_row_that_another_record_fills(live):
    started(live, flow(second=BY_REGION), [(1, "EU", 10), (3, "EU", 10)])
    request = delta(live, (3, "", "", "D"))
    assert holds(request) == [("WATCH", 8, 'region "EU", which id "1" still fills')]
    assert (remedied(live, request)["state"], summary(live)) == ("published", {"EU": "10"})


def test_a_rejected_change_leaves_its_row_as_it_is(live):
    rule = "IF(amount = 13, SKIP_RECORD_AS_ERROR(), amount)"
    started(live, flow(rule, second=BY_REGION, outbound={"on_error": "continue"}), FIRST[:2])
    assert (delta(live, (1, "EU", 13))["state"], summary(live)) == ("published", {"EU": "10", "US": "20"})


def test_a_table_is_watched_like_a_store(live):
    content = flow(second=BY_REGION)
    table = content["stores"].pop("summary") | {"type": "sql", "connection": "out", "table": "summary"}
    content |= {"connections": {"out": "sqlite:///out.db"}, "destinations": {"summary": table}}
    started(live, content, FIRST[:2])
    request = delta(live, (2, "UK", 20))
    assert holds(request) == [("WATCH", 6, 'region "US"')]
    assert remedied(live, request)["state"] == "published"
    request = delta(live, (3, "EU", 30))
    assert [hold[:2] for hold in holds(request)] == [("MERGE", 2)]
    assert remedied(live, request)["state"] == "published"
    rows = sqlite3.connect(live.folder / "out.db").execute("SELECT region, 0 + amount FROM summary")
    assert dict(rows) == {"EU": 30, "UK": 20}
