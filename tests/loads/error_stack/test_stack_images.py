"""A store's before image takes back what was booked, whatever has become of the image that it reverses.

LOADLIGHT_STACK_SEEDS=50 tries more random histories, on each kind of target.
"""

import os
import random
from collections import Counter
from itertools import product

import pytest

from tests.support import layers, orders
from tests.support.layers import csv, summary
from tests.support.stacks import SUM, entries

pytestmark = pytest.mark.slow

SEEDS = range(int(os.environ.get("LOADLIGHT_STACK_SEEDS", "0")))
PICKY = {
    "region": "IF(region = 'XX', SKIP_RECORD_AS_ERROR(), region)",
    "amount": "IF(amount > 1000, SKIP_RECORD_AS_ERROR(), amount)",
}
BY_REGION = {"key": ["region"], "fields": layers.FIELDS}
TARGETS = {
    "cube": (None, {}),
    "sums": (BY_REGION | {"type": "standard"}, {"amount": SUM | {"formula": PICKY["amount"]}}),
    "mixed": (BY_REGION | {"type": "standard"}, {"id": "id", "amount": SUM | {"formula": PICKY["amount"]}}),
    "append": ({"type": "append"}, {"id": "id"}),
}


def apply(live, target="cube", **load):
    second, rules = TARGETS[target]
    settings = {"on_error": "continue", "duplicates": "last"} | load
    content = layers.flow(second=second, inbound={"repeats": "allow"}, outbound=settings)
    content["transformations"]["to_summary"]["rules"] = PICKY | rules
    live.apply(content)
    return content


def fetch(live, *rows):
    live.run("inbound", csv(*rows))
    request = live.run("outbound")
    assert request["light"] == "green", request["messages"]
    return request


def repost(live, where=None, change=None):
    if where:
        live.ok("errors", "outbound", "--where", where, "--set", change)
    request = live.result("repost", "outbound")
    assert request["light"] == "green", request["messages"]
    return request


def totals(live):
    rows = live.query("SELECT region, sum(amount)::INT FROM summary GROUP BY ALL")
    return {region: int(total) for region, total in rows if int(total)}


def waiting(live):
    return [(each["values"]["RECORDMODE"], each["values"]["amount"]) for each in entries(live, "outbound")]


def test_a_before_image_takes_the_correction_of_its_image_and_only_once(live):
    apply(live)
    fetch(live, (1, "XX", 10), (2, "EU", 5000))
    live.ok("errors", "outbound", "--where", "id=2", "--set", "amount=50")
    repost(live, "region=XX", "region=US")
    fetch(live, (1, "US", 11), (2, "EU", 5))
    assert (totals(live), waiting(live)) == ({"US": 11, "EU": 5}, [])
    live.apply(layers.flow(inbound={"repeats": "allow"}))
    fetch(live, (1, "XX", 10))
    fetch(live, (1, "", "", "D"))
    assert totals(live) == {"EU": 5}


def test_the_reversal_of_a_record_that_was_never_booked_cancels_it(live):
    apply(live)
    fetch(live, (1, "EU", 1), (2, "EU", 2000), (3, "XX", 3))
    fetch(live, (1, "EU", 5000))
    assert totals(live) == {}
    live.ok("errors", "outbound", "--where", "id=2", "--discard", "--reason", "Wrong")
    before = waiting(live)
    request = fetch(live, (1, "EU", 50), (2, "", "", "D"), (3, "US", 3))
    assert (totals(live), waiting(live)) == ({"EU": 50, "US": 3}, [])
    live.ok("delete", request["request"], "--yes")
    assert (totals(live), waiting(live)) == ({}, before)


def test_a_delta_takes_back_what_a_full_load_has_booked_after_its_init_without_data(live):
    content = apply(live)
    content["loads"]["whole"] = {"transformation": "to_summary"}
    content["transformations"]["to_summary"]["start_routine"] = orders.start_routine(
        "return source_package.assign(amount=source_package.amount.abs())"
    )
    live.apply(content)
    live.run("inbound", csv((1, "EU", 10), (2, "US", 20)))
    live.result("run", "outbound", "--no-data")
    live.run("whole")
    fetch(live, (1, "EU", 11))
    assert totals(live) == {"EU": 11, "US": 20}


def test_a_delta_that_goes_on_from_a_full_load_reverses_the_entries_of_that(live):
    content = apply(live)
    content["loads"]["whole"] = {"transformation": "to_summary", "on_error": "review"}
    live.apply(content)
    live.run("inbound", csv((1, "EU", 5000), (2, "US", 4000)))
    live.decide(live.run("whole")["request"], "green")
    live.result("run", "outbound", "--no-data")
    live.ok("errors", "whole", "--where", "id=1", "--set", "amount=50")
    held = live.result("repost", "whole")["request"]
    assert f"Request {held} of whole is still held" in live.refused("run", "outbound")
    live.decide(held, "green")
    fetch(live, (1, "EU", 51), (2, "US", 41))
    assert (totals(live), entries(live, "whole")) == ({"EU": 51, "US": 41}, [])


def test_deleting_a_repost_takes_the_deltas_that_reversed_it(live):
    apply(live)
    fetch(live, (1, "EU", 5000))
    first = repost(live, "amount=5000.00", "amount=50")["request"]
    later = fetch(live, (1, "EU", 60))["request"]
    assert f"Request {later} " in live.refused("delete", first)
    live.ok("delete", first, "--yes")
    live.run("outbound")
    assert (totals(live), waiting(live)) == ({"EU": 60}, [])


def test_a_deletion_finds_the_row_under_its_corrected_key(live):
    content = layers.flow(
        second={"type": "standard", "key": ["id", "region"]}, outbound={"on_error": "continue"}
    )
    content["transformations"]["to_summary"]["rules"] |= PICKY
    live.apply(content)
    fetch(live, (1, "XX", 10), (2, "EU", 5))
    repost(live, "region=XX", "region=US")
    fetch(live, (1, "", "", "D"))
    assert (summary(live), waiting(live)) == ({"EU": "5"}, [])


def test_a_row_that_has_left_the_filter_is_not_reposted(live):
    only_eu = {"on_error": "continue", "filter": {"region": [{"sign": "I", "option": "EQ", "low": "EU"}]}}
    content = layers.flow(second={"type": "standard", "key": ["id"]}, outbound=only_eu)
    content["transformations"]["to_summary"]["rules"] |= PICKY
    live.apply(content)
    fetch(live, (1, "EU", 5000), (2, "EU", 5))
    fetch(live, (1, "US", 50))
    assert (summary(live), waiting(live)) == ({"EU": "5"}, [])


def test_a_row_goes_when_its_record_leaves_the_filter_after_a_rejected_state(live):
    only_eu = {"on_error": "continue", "filter": {"region": [{"sign": "I", "option": "EQ", "low": "EU"}]}}
    narrow = {"type": "standard", "key": ["id"], "fields": layers.FIELDS | {"amount": "dec(3,2)"}}
    live.apply(layers.flow(second=narrow, outbound=only_eu))
    fetch(live, (1, "EU", 1))
    fetch(live, (1, "EU", 50))
    fetch(live, (1, "US", 5))
    assert (summary(live), waiting(live)) == ({}, [])


def corrected(region, amount):
    return "US" if region == "XX" else region, amount // 100 if amount > 1000 else amount


def repair(live, chance, share):
    for entry in entries(live, "outbound"):
        values = entry["values"]
        if values["RECORDMODE"] in ("", "N") and chance.random() < share:
            region, amount = corrected(values["region"], int(float(values["amount"])))
            live.ok(
                "errors",
                "outbound",
                entry["id"],
                "--set",
                f"region={region}",
                "--set",
                f"amount={amount}",
            )
    if waiting(live):
        repost(live)


@pytest.mark.parametrize(("target", "seed"), list(product(TARGETS, SEEDS)) or [("append", 0)])
def test_the_totals_are_those_of_the_corrected_store(live, target, seed):
    chance, rows = random.Random(f"{target} {seed}"), {}

    apply(live, target, package_size=chance.choice([1, 2, 50]))
    for step in range(6):
        changes = []
        for key in chance.sample(range(1, 5), 3):
            rows[key] = chance.choice(["EU", "US", "XX"]), chance.choice([1, 2, 3, 4000, 5000])
            changes.append((key, *rows[key]))
            if chance.random() < 0.2:
                changes[-1] = key, "", "", "D"
                del rows[key]
        live.run("inbound", csv(*changes) + "\n" * step)
        if chance.random() < 0.7 or step == 5:
            assert live.run("outbound")["light"] == "green"
        if chance.random() < 0.4:
            repair(live, chance, share=0.6)
    repair(live, chance, share=1)
    expected = Counter()
    for row in rows.values():
        region, amount = corrected(*row)
        expected[region] += amount
    assert (totals(live), waiting(live)) == (dict(expected), [])
