"""Rows that DELETE_FLAG() has kept are neither drift nor keys that have vanished."""

import json

import pytest

from tests.loads.steps.safeguards.repeats.test_repeats import expire_results, holds
from tests.support import layers

ROWS = [(1, "EU", 10), (2, "US", 20), (3, "US", 30)]


def flagging(kind="standard", field="char(1)", rule="DELETE_FLAG()", aggregation="overwrite", **load):
    store = {"type": kind, "fields": layers.FIELDS | {"flag": field}}
    content = layers.flow(second=store | ({"key": ["id"]} if kind == "standard" else {}), outbound=load)
    rules = {"flag": rule, "amount": {"formula": "amount", "aggregation": aggregation}}
    content["transformations"]["to_summary"]["rules"] |= rules
    return content


def flag_the_second(live, content):
    live.apply(content)
    for rows in (ROWS, [(2, "", "", "D")]):
        assert live.run("inbound", layers.csv(*rows))["light"] == live.run("outbound")["light"] == "green"


def differing(live):
    return [
        each["key"]["id"]
        for each in json.loads(live.command("verify", "outbound", "--json").stdout)["differences"]
    ]


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"mode": "snapshot", "field": "bool"},
        {"aggregation": "sum"},
        {"kind": "append"},
        {"field": "char(10)", "rule": "IF(DELETE_FLAG() = 'D', DATE_FORMAT(TODAY(), 'DD.MM.YYYY'), '')"},
    ],
    ids=str,
)
def test_verify_finds_no_difference_in_a_flagged_row(live, settings):
    flag_the_second(live, flagging(**settings))
    assert live.query("SELECT DISTINCT id FROM summary WHERE flag::VARCHAR NOT IN ('', 'false')") == [("2",)]
    assert differing(live) == []


def test_verify_still_finds_a_row_that_should_have_been_flagged(live):
    flag_the_second(live, content := flagging())
    content["loads"]["outbound"]["filter"] = {"region": [{"low": "EU"}]}
    live.apply(content)
    assert differing(live) == ["3"]


@pytest.mark.parametrize(("mode", "is_expired"), [("delta", False), ("delta", True), ("snapshot", False)])
def test_an_init_asks_only_about_keys_that_are_not_flagged_yet(live, mode, is_expired):
    flag_the_second(live, flagging(mode=mode))
    if is_expired:
        expire_results()
    live.apply(flagging())
    if mode == "delta":
        live.ok("pointer", "outbound", "--reset", "--yes")
    assert live.run("outbound")["light"] == "green"
    live.run("inbound", layers.csv((3, "", "", "D")))
    live.ok("pointer", "outbound", "--reset", "--yes")
    request = live.run("outbound")
    assert (holds(request), request["holds"][0]["count"]) == ([("SNAPSHOT", 6)], 1)
    live.result("remedy", request["request"], 1)
    assert live.query("SELECT id, flag FROM summary ORDER BY id") == [("1", ""), ("2", "D"), ("3", "D")]
