"""A record in a later file that the filter of a delta drops."""

import json

import pytest

from tests.admin.test_housekeeping import clean_up_after
from tests.loads.steps.safeguards.dropped.test_snapshot_keys import holds
from tests.support import layers
from tests.support.layers import csv, sales


def is_verified(live, load):
    return json.loads(live.ok("verify", load, "--json"))["ok"]


def only(value, field="region", **settings):
    flow = layers.flow(inbound={"filter": {field: [{"low": value}]}} | settings)
    flow["sources"]["file"]["record_mode"] = ""
    return flow


def deliver(live, name, *rows):
    (live.folder / "in").mkdir(exist_ok=True)
    live.write(f"in/{name}.csv", csv(*rows))
    return live.run("inbound")


def remedy(live, request, number):
    live.command("remedy", str(request["request"]), str(number))
    return live.wait_for(request["request"])


def test_a_record_that_leaves_the_filter_in_a_later_file_is_held_and_then_always_removed(live):
    live.apply(only("EU"))
    deliver(live, 1, (1, "EU", 10), (2, "EU", 20), (3, "EU", 30))
    held = deliver(live, 2, (1, "US", 10), (9, "US", 90))
    assert (holds(held), held["holds"][0]["examples"]) == ([("WATCH", 1, 1)], ['id "1"'])
    assert (remedy(live, held, 2)["light"], sales(live)) == ("green", {"2": "20", "3": "30"})
    live.write("in/4.csv", csv((4, "EU", 40)))
    assert deliver(live, 5, (2, "US", 20), (4, "US", 40))["light"] == "green"
    clean_up_after(live, 200)
    assert (sales(live), is_verified(live, "inbound")) == ({"3": "30"}, True)
    deliver(live, 7, (3, "EU", 31))
    assert holds(deliver(live, 6, (3, "US", 30))) == [("WATCH", 1, 1), ("DELTA", 9, 1)]  # An older version.


def test_lines_of_another_kind_with_the_same_key_remove_nothing(live):
    live.apply(only("EU", on_error="continue", package_size=1))
    deliver(live, 1, (1, "EU", 10), (2, "EU", 20))
    assert deliver(live, 2, (1, "EU", 11), (1, "US", 1), (2, "EU", "bad"), (2, "US", 2))["light"] == "green"
    assert remedy(live, deliver(live, 3, (1, "US", 3)), 3)["light"] == "green"
    assert (deliver(live, 4, (1, "US", 4))["light"], sales(live)) == ("green", {"1": "11", "2": "20"})


@pytest.mark.parametrize(("field", "old", "new"), [("region", "EU", "US"), ("id", "1", "2")])
def test_an_init_after_a_change_of_the_filter_offers_to_remove_the_rows_outside_it(live, field, old, new):
    live.apply(only(old, field))
    deliver(live, 1, (1, "EU", 10), (2, "US", 20))
    live.apply(only(new, field))
    held = remedy(live, live.run("inbound"), 1)
    assert holds(held) == [("WATCH", 1, 1)]
    assert (remedy(live, held, 1)["light"], sales(live)) == ("green", {"2": "20"})


@pytest.mark.parametrize(("how", "together"), [("hold", False), ("remove", True), ("keep", False)])
def test_a_repost_does_not_bring_back_a_record_that_a_later_file_has_dropped(live, how, together):
    live.apply(only("EU", on_error="continue", dropped_keys=how))
    (live.folder / "in").mkdir()
    live.write("in/1.csv", csv((3, "US", 3), *((key, "EU", "bad") for key in (1, 2, 3, 4)), (3, "US", 3)))
    if not together:
        live.run("inbound")
    assert deliver(live, 2, (1, "US", 1), (2, "US", 2))["light"] == "green"
    deliver(live, 3, (2, "EU", 22))
    live.ok("errors", "inbound", "--where", "amount=bad", "--set", "amount=5")
    repost = live.result("repost", "inbound")
    if how == "hold":
        assert (holds(repost), repost["holds"][0]["examples"]) == ([("WATCH", 1, 1)], ['id "1"'])
        repost = remedy(live, repost, 1)
    kept = {"keep": {"1": "5", "3": "5"}, "hold": {"3": "5"}, "remove": {}}[how]
    assert (repost["light"], sales(live)) == ("green", kept | {"2": "22", "4": "5"})
    assert is_verified(live, "inbound")


def test_nor_does_a_repost_into_an_append_store(live):
    flow = only("EU", on_error="continue", dropped_keys="remove")
    flow["stores"]["summary"] = dict(flow["stores"]["sales"])
    flow["stores"]["sales"]["type"] = "append"
    flow["transformations"]["to_summary"]["rules"] = layers.RULES
    live.apply(flow)
    deliver(live, 1, (1, "EU", "bad"), (2, "EU", "bad"), (3, "EU", 3))
    deliver(live, 2, (1, "US", 1), (4, "EU", 4))
    live.run("outbound")
    live.ok("errors", "inbound", "--where", "amount=bad", "--set", "amount=5")
    assert live.result("repost", "inbound")["light"] == "green"
    assert (live.run("outbound")["light"], sales(live, "summary")) == (
        "green",
        {"2": "5", "3": "3", "4": "4"},
    )
