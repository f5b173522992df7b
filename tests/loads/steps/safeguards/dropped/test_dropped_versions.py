"""The dropped record of a key stands in the same file or read, or has been through the error stack."""

import pytest

from tests.loads.steps.safeguards.appended.test_inbound_layer import (
    EU,
    STANDARD,
    execute,
    from_table,
    holds,
    layers,
)
from tests.loads.steps.safeguards.dropped.test_dropped_keys import deliver, is_verified, only, remedy
from tests.loads.steps.safeguards.dropped.test_full_reruns import left, onward
from tests.support.layers import FIELDS, csv, flow, sales
from tests.support.orders import start_routine
from tests.support.stacks import repost

LENIENT = {"on_error": "continue"}
REMOVING = {"dropped_keys": "remove"}


def test_a_corrected_record_that_is_dropped_takes_its_row_unless_that_is_newer_or_of_another_kind(live):
    live.apply(only("EU", **LENIENT))
    deliver(live, 1, (1, "EU", 1), (2, "EU", 2), (3, "EU", 3))
    deliver(live, 2, (1, "US", "bad"), (2, "US", "bad"), (3, "EU", 4), (3, "US", "bad"), (9, "US", "bad"))
    deliver(live, 3, (2, "EU", 22))
    held = repost(live, 5, "inbound")
    assert holds(held) == left(1)
    assert (remedy(live, held, 1)["light"], sales(live)) == ("green", {"2": "22", "3": "4"})
    assert is_verified(live, "inbound")


def test_a_tables_state_that_is_corrected_out_of_the_filter(live):
    from_table(live, flow(inbound=EU | LENIENT | REMOVING))
    live.run("inbound")
    execute(live, "UPDATE t SET region = 'USA' WHERE id = 1")
    live.run("inbound")
    live.ok("errors", "inbound", "--where", "id=1", "--set", "region=US")
    assert (repost(live, load="inbound")["light"], sales(live)) == ("green", {"2": "20"})


@pytest.mark.parametrize("make", [flow, layers])
def test_a_stores_record_that_is_corrected_out_of_the_filter(live, make):
    narrow = STANDARD | {"fields": FIELDS | {"amount": "dec(3,2)"}}
    live.apply(make(second=narrow, outbound=EU | LENIENT))
    onward(live, (1, "EU", 1), (2, "EU", 2))
    assert onward(live, (1, "EU", 100))["records"]["rejected"] == 1
    live.ok("errors", "outbound", "--where", "id=1", "--set", "region=US")
    request = repost(live, load="outbound")
    if make is layers:
        assert holds(request) == left(1)
        request = remedy(live, request, 1)
    assert (request["light"], sales(live, "summary")) == ("green", {"2": "2"})


def test_a_corrected_record_that_is_dropped_before_an_append_store(live):
    live.apply(layers(inbound=EU | LENIENT | REMOVING))
    onward(live, (1, "EU", 1), (2, "EU", 2))
    onward(live, (1, "US", "bad"))
    assert repost(live, 5, "inbound")["light"] == "green"
    assert (live.run("outbound")["light"], sales(live, "summary")) == ("green", {"2": "2"})


def test_a_full_loads_record_outside_the_filter_is_reposted_or_discarded(live):
    live.apply(only("EU", mode="full", **LENIENT, **REMOVING))
    live.run("inbound", csv((1, "EU", 1), (2, "EU", 2), (3, "EU", 3)))
    content = csv((1, "US", "bad"), (2, "US", "worse"), (3, "EU", "worse"))
    live.run("inbound", content)
    live.ok("errors", "inbound", "--where", "amount=worse", "--discard", "--reason", "Unreadable")
    assert (repost(live, 5, "inbound")["light"], sales(live)) == ("green", {"2": "2", "3": "3"})
    assert (live.run("inbound", content)["light"], sales(live)) == ("green", {"3": "3"})


@pytest.mark.parametrize("mode", ["delta", "full", "snapshot"])
def test_the_later_version_within_one_file_counts(live, mode):
    live.apply(only("EU", mode=mode, **REMOVING))
    request = deliver(live, 1, (1, "EU", 1), (1, "US", 1), (2, "US", 2), (2, "EU", 2))
    assert (request["light"], sales(live)) == ("green", {"2": "2"})
    assert is_verified(live, "inbound")


def test_lines_with_a_record_mode_are_versions(live):
    live.apply(flow(inbound=EU))
    assert holds(deliver(live, 1, (1, "EU", 1, "N"), (1, "US", 1))) == left(1)


def test_they_are_versions_behind_an_append_store_too(live):
    live.apply(layers(outbound=EU))
    assert holds(onward(live, (1, "EU", 1, "N"), (1, "US", 1))) == left(1)


def test_a_table_of_events_whose_earlier_event_is_read_too(live):
    execute(live, "CREATE TABLE t (n INTEGER PRIMARY KEY, id INTEGER, region TEXT, amount TEXT)")
    execute(live, "INSERT INTO t VALUES (1, 1, 'EU', 1), (2, 2, 'EU', 2), (3, 3, 'EU', 3), (4, 3, 'US', 3)")
    table = {"type": "sql", "connection": "erp", "table": "t", "fields": FIELDS | {"n": "int"}}
    source = table | {"delta": {"type": "number", "field": "n"}}
    live.apply(flow(inbound=EU) | {"sources": {"file": source}, "connections": {"erp": "sqlite:///erp.db"}})
    held = live.run("inbound")
    assert holds(held) == left(3)
    live.decide(held["request"], "green")
    assert live.run("inbound")["light"] == "green"
    execute(live, "INSERT INTO t VALUES (5, 1, 'US', 1)")
    held = live.run("inbound")
    assert holds(held) == left(1)
    assert (remedy(live, held, 1)["light"], sales(live)) == ("green", {"2": "2"})
    assert (live.run("inbound")["light"], sales(live)) == ("green", {"2": "2"})


@pytest.mark.parametrize("setting", [{}, REMOVING])
def test_a_copy_that_a_routine_drops_takes_no_row_with_it(live, setting):
    once = start_routine('return source_package[source_package.region == "EU"].drop_duplicates("id")')
    live.apply(flow(inbound=setting, to_store={"start_routine": once}))
    request = deliver(live, 1, *[(1, "EU", 1)] * 3, (2, "EU", 2), (2, "EU", 2), (2, "US", 2))
    assert holds(request) == ([] if setting else left(2))
    assert sales(live) == ({"1": "1"} if setting else {})
