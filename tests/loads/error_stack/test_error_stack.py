import pytest

from etlapp.loads.error_stack import actions as error_stack
from etlapp.loads.models import StackChange, StackEntry
from tests.support import layers
from tests.support.layers import csv, sales, stack
from tests.support.orders import errors, messages

CONTINUE = {"on_error": "continue"}


def correct(value, **values):
    return error_stack.correct("inbound", StackEntry.objects.filter(value=value), values, "tester")


@pytest.fixture
def stacked(live):
    live.apply(layers.flow(inbound=CONTINUE))
    live.first = live.run("inbound", csv((1, "EU", 10), (2, "EU", "bad"), (3, "EU", 30)))["request"]
    return live


def test_later_records_of_a_key_wait_until_the_rejected_one_is_corrected(stacked):
    assert (sales(stacked), stack(stacked)) == ({"1": "10", "3": "30"}, [("2", "bad")])
    second = stacked.run("inbound", csv((2, "EU", 25), (3, "EU", 35)))
    assert (second["light"], second["records"]["rejected"], second["records"]["written"]) == ("green", 1, 1)
    assert [message["line"] for message in messages(second, "STACK")] == [2]
    assert (sales(stacked), stack(stacked)) == ({"1": "10", "3": "35"}, [("2", "bad"), ("2", "25")])

    assert correct("bad", amount="20") == 1
    assert stacked.result("repost", "inbound")["light"] == "green"
    assert (sales(stacked), stack(stacked)) == ({"1": "10", "2": "25", "3": "35"}, [])
    assert list(StackChange.objects.values_list("user", "field", "before", "after")) == [
        ("tester", "amount", "bad", "20")
    ]
    assert "is empty" in stacked.refused("repost", "inbound")


@pytest.mark.parametrize("size", [1, 2, 100])
def test_holding_back_does_not_depend_on_the_package_size(live, size):
    live.apply(layers.flow(inbound=CONTINUE | {"package_size": size, "max_errors": 1}))
    rows = [(2, "EU", 1), (2, "EU", "bad"), (3, "EU", 3), ("002", "EU", 4), (2, "", "", "D")]
    request = live.run("inbound", csv(*rows))
    assert (request["light"], request["records"]["rejected"]) == ("green", 3)
    assert (sales(live), stack(live)) == ({"2": "1", "3": "3"}, [("2", "bad"), ("002", "4"), ("2", "")])


def test_a_semantic_key_decides_what_waits(live):
    live.apply(layers.flow(inbound=CONTINUE | {"semantic_key": ["region"], "package_size": 1}))
    live.run("inbound", csv((1, "EU", 1), (2, "EU", "bad"), (3, "US", 3), (4, "EU", 4)))
    assert (sales(live), stack(live)) == ({"1": "1", "3": "3"}, [("2", "bad"), ("4", "4")])


def test_nothing_waits_where_the_target_sums(live):
    summing = {"rules": {"id": "id", "amount": {"formula": "amount", "aggregation": "sum"}}}
    live.apply(layers.flow(inbound=CONTINUE, to_store=summing))
    live.run("inbound", csv((2, "EU", "bad"), (2, "EU", 5)))
    assert (sales(live), stack(live)) == ({"2": "5"}, [("2", "bad")])


def test_more_rejects_than_max_errors_turn_it_red_and_stack_nothing(live):
    live.apply(layers.flow(inbound=CONTINUE | {"max_errors": 1}))
    request = live.run("inbound", csv((1, "EU", "x"), (2, "EU", "y"), (3, "EU", 3)))
    assert request["light"] == "red"
    assert "max_errors" in errors(request)[-1]
    assert (sales(live), stack(live)) == ({}, [])


@pytest.mark.parametrize(("light", "entries"), [("green", 2), ("red", 0)])
def test_under_review_the_stack_fills_only_when_the_request_is_set_green(live, light, entries):
    live.apply(layers.flow(inbound={"on_error": "review"}))
    request = live.run("inbound", csv((1, "EU", "x"), (1, "EU", 2), (3, "EU", 3)))
    assert (request["state"], request["records"]["rejected"], stack(live)) == ("held", 2, [])
    assert live.decide(request["request"], light)["light"] == light
    assert len(stack(live)) == entries


def test_a_routines_errors_go_to_the_stack_as_they_were_read(live):
    routine = """def rule(source_fields, ctx):
    if source_fields.region != "10":
        ctx.monitor.error("Error - Invalid Division")
    return source_fields.region"""
    live.apply(
        layers.flow(inbound=CONTINUE, to_store={"rules": layers.RULES | {"region": {"routine": routine}}})
    )
    request = live.run("inbound", csv((1, 10, 1), (2, 20, "2.5"), (3, 10, 3), ("04", 30, 4)))
    assert request["light"] == "green"
    assert (sales(live), stack(live)) == ({"1": "1", "3": "3"}, [("2", "2.5"), ("04", "4")])


def test_an_entry_keeps_its_files_notation(live):
    live.apply(layers.flow(inbound=CONTINUE))
    live.run("inbound", "id;region;amount;mode\n1;EU;1.234,50;\n2;EUR;2.000,75;\n")
    correct("EUR", region="EU")
    live.result("repost", "inbound")
    assert live.query("SELECT sum(amount) FROM sales") == [("3235.25",)]


def test_a_record_that_is_still_bad_stays_with_its_new_cause(stacked):
    correct("bad", amount="worse")
    assert stacked.result("repost", "inbound")["records"]["rejected"] == 1
    assert list(StackEntry.objects.values_list("value", "request")) == [("worse", stacked.first)]


def test_a_discard_needs_a_reason_and_frees_the_key(stacked):
    with pytest.raises(Exception, match="reason"):
        error_stack.discard("inbound", StackEntry.objects.all(), "tester", "")
    error_stack.discard("inbound", StackEntry.objects.all(), "tester", "A test posting")
    stacked.run("inbound", csv((2, "EU", 25)))
    assert (sales(stacked)["2"], stack(stacked)) == ("25", [])


def test_a_full_load_supersedes_entries_until_it_is_deleted(stacked):
    stacked.apply(layers.flow(inbound=CONTINUE | {"mode": "full"}))
    full = stacked.run("inbound", csv((2, "EU", 22)))
    assert (sales(stacked)["2"], stack(stacked)) == ("22", [])
    stacked.ok("delete", full["request"])
    assert stack(stacked) == [("2", "bad")]


def test_deleting_a_repost_restores_its_entries_and_deleting_their_request_removes_them(stacked):
    correct("bad", amount="20")
    stacked.ok("delete", stacked.result("repost", "inbound")["request"])
    assert (sales(stacked), stack(stacked)) == ({"1": "10", "3": "30"}, [("2", "20")])
    stacked.ok("delete", stacked.first)
    assert (sales(stacked), stack(stacked)) == ({}, [])


@pytest.mark.parametrize(("key", "light"), [("3", "yellow"), ("1", "green")])
def test_a_repost_that_would_overwrite_a_later_write_is_yellow(live, key, light):
    live.apply(layers.flow(inbound=CONTINUE))
    live.run("inbound", csv((1, "EU", 10), ("x", "EU", 20)))
    live.run("inbound", csv((3, "EU", 30)))
    correct("x", id=key)
    repost = live.result("repost", "inbound")
    assert repost["light"] == light
    assert [f'id "{key}"' in found["text"] for found in messages(repost, "STACK")] == [True] * (
        light == "yellow"
    )


def test_only_the_last_state_of_a_stores_record_becomes_an_entry(live):
    narrow = {"type": "standard", "key": ["id"], "fields": layers.FIELDS | {"amount": "dec(3,2)"}}
    live.apply(layers.flow(second=narrow, outbound=CONTINUE))
    live.run("inbound", csv((1, "EU", 1)))
    live.run("outbound")
    live.run("inbound", csv((1, "EU", 50)))
    live.run("inbound", csv((1, "EU", 60), (2, "EU", 70)))
    live.run("inbound", csv((2, "EU", 7)))
    live.run("outbound")
    assert live.query("SELECT RECORDMODE, amount FROM outbound__errors") == [("", "60.00")]
    assert sales(live, "summary") == {"1": "1", "2": "7"}
    live.apply(layers.flow(second=narrow | {"fields": layers.FIELDS}, outbound=CONTINUE))
    assert live.result("repost", "outbound")["records"]["written"] == 1
    assert sales(live, "summary") == {"1": "60", "2": "7"}
