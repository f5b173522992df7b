"""A full load runs again after a row has left its filter."""

import pytest

from tests.loads.steps.safeguards.appended.test_inbound_layer import (
    EU,
    STANDARD,
    execute,
    from_table,
    holds,
    layers,
)
from tests.loads.steps.safeguards.dropped.test_dropped_keys import deliver, is_verified, only
from tests.support.layers import csv, flow, sales
from tests.support.stacks import repost

FULL = {"mode": "full"}
ROUTINE = {"start_routine": {"sql": "SELECT * FROM source_package WHERE region = 'EU'"}}


def left(*keys):
    return [("WATCH", 1, [f'id "{key}"' for key in keys])]


def onward(live, *rows):
    live.run("inbound", csv(*rows))
    return live.run("outbound")


@pytest.mark.parametrize("by_routine", [False, True])
def test_from_a_store_the_row_is_held_and_then_always_removed(live, by_routine):
    content = flow(second=STANDARD, outbound=FULL | ({} if by_routine else EU))
    content["transformations"]["to_summary"] |= ROUTINE if by_routine else {}
    live.apply(content)
    onward(live, (1, "EU", 1), (2, "EU", 2), (3, "EU", 3), (9, "US", 9))
    assert onward(live, (3, "", "", "D"), (9, "US", 8))["light"] == "green"
    request = onward(live, (1, "US", 1))
    assert holds(request) == left(1)
    assert live.result("remedy", request["request"], 2)["light"] == "green"
    assert sales(live, "summary") == {"2": "2", "3": "3"}
    assert (onward(live, (3, "US", 3))["light"], sales(live, "summary")) == ("green", {"2": "2"})
    assert is_verified(live, "outbound")


def test_a_filter_that_changes_between_runs_stays_green(live):
    for region, rows in (
        ("EU", [(1, "EU", 1), (2, "US", 2)]),
        ("US", [(1, "US", 5)]),
        ("EU", [(3, "EU", 3)]),
    ):
        live.apply(flow(second=STANDARD, outbound=FULL | {"filter": {"region": [{"low": region}]}}))
        assert onward(live, *rows)["light"] == "green"
    assert sales(live, "summary") == {"1": "5", "2": "2", "3": "3"}


def test_from_a_table(live):
    from_table(live, flow(inbound=FULL | EU), "(1, 'EU', '10'), (2, 'EU', '20'), (3, 'US', 'bad')")
    assert [live.run("inbound")["light"] for _ in range(2)] == ["green", "green"]
    execute(live, "UPDATE t SET region = 'US' WHERE id = 1")
    request = live.run("inbound")
    assert holds(request) == left(1)
    assert (live.result("remedy", request["request"], 1)["light"], sales(live)) == ("green", {"2": "20"})
    assert is_verified(live, "inbound")


def test_from_a_file_only_the_rows_that_were_kept_are_not_asked_about_again(live):
    live.apply(only("EU", **FULL))
    live.run("inbound", csv((1, "EU", 1), (2, "EU", 2)))
    request = live.run("inbound", csv((1, "US", 1)))
    assert holds(request) == left(1)
    live.decide(request["request"], "green")
    assert live.run("inbound", csv((1, "US", 1), (3, "EU", 3)))["light"] == "green"
    assert holds(live.run("inbound", csv((1, "US", 1), (2, "US", 2)))) == left(2)


def test_a_later_file_of_the_same_run_has_the_newer_version(live):
    live.apply(only("EU", **FULL))
    deliver(live, 1, (1, "EU", 1), (2, "EU", 2), (2, "US", 2))
    request = deliver(live, 2, (1, "US", 1))
    assert holds(request) == left(1)
    assert (live.result("remedy", request["request"], 1)["light"], sales(live)) == ("green", {"2": "2"})
    assert is_verified(live, "inbound")


def test_a_repost_does_not_bring_the_row_back(live):
    live.apply(only("EU", on_error="continue", dropped_keys="remove", **FULL))
    live.run("inbound", csv((1, "EU", "bad"), (2, "EU", "bad")))
    live.run("inbound", csv((1, "US", 1)))
    assert (repost(live, 5, "inbound")["light"], sales(live)) == ("green", {"2": "5"})


def test_into_an_append_store_that_a_target_is_overwritten_from(live):
    live.apply(layers(inbound=FULL | EU | {"repeats": "allow"}))
    live.run("inbound", csv((1, "EU", 1), (2, "EU", 2)))
    request = live.run("inbound", csv((1, "US", 1), (2, "EU", 3)))
    assert holds(request) == left(1)
    live.result("remedy", request["request"], 1)
    assert (live.run("outbound")["light"], sales(live, "summary")) == ("green", {"2": "3"})
