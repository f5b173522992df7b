"""A field that joins a standard store's key doubles no rows."""

import pytest

from tests.admin.test_housekeeping import clean_up_after
from tests.loads.steps.safeguards.dropped.test_snapshot_keys import SNAPSHOT, holds, rows
from tests.support import layers
from tests.support.layers import csv, summary


def flow(*added, mode="full", store=None, amount="amount", **load):
    """The store's key is id and the added fields, of which region and year are new to it."""
    fields = {"id": "int", "amount": "int"} | {n: {"region": "char(2)", "year": "int"}[n] for n in added}
    rules = {"id": "id", "amount": amount} | {n: {"region": "region", "year": "2026"}[n] for n in added}
    content = layers.flow(
        inbound={"mode": mode} | load,
        store={"key": ["id", *added], "fields": fields} | (store or {}),
        to_store={"rules": rules},
    )
    content["transformations"]["to_summary"]["rules"]["region"] = "'XX'"
    return content


def stored(live):
    found = live.query("SELECT id || ' ' || region FROM sales ORDER BY 1")
    return [text.strip() for (text,) in found]


def test_earlier_rows_are_removed_as_the_load_replaces_them(live):
    live.apply(flow())
    live.run("inbound", rows(1, 2, 3, 4))
    live.run("outbound")
    live.apply(flow("region"))
    request = live.run("inbound", rows(1, 2))
    assert holds(request) == [("KEY", 1, 2)]
    assert len(request["holds"][0]["examples"]) == 2
    assert live.result("remedy", request["request"], 1)["light"] == "green"
    assert stored(live) == ["1 EU", "2 EU", "3", "4"]
    last = live.run("inbound", rows(3))
    assert (last["light"], stored(live)) == ("green", ["1 EU", "2 EU", "3 EU", "4"])
    live.ok("delete", last["request"], "--yes")
    assert stored(live) == ["1 EU", "2 EU", "3", "4"]
    assert (live.run("outbound")["light"], summary(live)) == ("green", {"XX": "10"})
    live.apply(flow("region", mode="snapshot", max_deleted_percent=25))  # Removed rows are not gone again.
    assert live.run("inbound", rows(1, 2) + "3,,3,\n4,,4,\n")["light"] == "green"


def test_setting_it_green_keeps_them_for_good(live):
    live.apply(flow())
    live.run("inbound", rows(1, 2))
    live.apply(flow("region"))
    live.decide(live.run("inbound", rows(1))["request"], "green")
    assert live.run("inbound", rows(1, 2))["light"] == "green"
    assert stored(live) == ["1", "1 EU", "2", "2 EU"]


def test_an_empty_field_that_was_written_under_the_longer_key_is_a_value(live):
    live.apply(flow())
    live.run("inbound", rows(1))
    live.apply(flow("region"))
    assert live.run("inbound", csv((1, "", 1), (1, "EU", 1), (2, "", 2)))["light"] == "green"
    clean_up_after(live, 31)
    assert live.run("inbound", rows(1, 2, region="US"))["light"] == "green"
    assert stored(live) == ["1", "1 EU", "1 US", "2", "2 US"]


def test_a_key_that_grows_twice_in_a_store_that_waits_for_activation(live):
    manual = {"activation": "manual"}
    live.apply(flow(store=manual))
    live.run("inbound", rows(1))
    live.apply(flow("region", store=manual))
    live.run("inbound", rows(2))
    live.apply(flow("region", "year", store=manual))
    request = live.run("inbound", rows(1, 2))
    assert holds(request) == [("KEY", 1, 2)]
    live.result("remedy", request["request"], 1)
    live.ok("activate", "sales")
    assert stored(live) == ["1 EU", "2 EU"]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [(SNAPSHOT, ["1 EU"]), ({"amount": {"formula": "amount", "aggregation": "sum"}}, ["1", "1 EU"])],
)
def test_a_snapshot_and_a_load_that_only_sums_are_not_held(live, settings, expected):
    live.apply(flow(**settings))
    live.run("inbound", rows(1))
    live.apply(flow("region", **settings))
    assert live.run("inbound", csv((1, "EU", 5)))["light"] == "green"
    assert stored(live) == expected
