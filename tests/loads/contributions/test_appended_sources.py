"""An append store's reversals take back what their records have booked."""

import pytest

from tests.support.documents import CUBE, JOURNAL, ROWS, fetch, flow, green, headers, items, start, totals

SUMS = {"type": "standard", "key": ["region"], "fields": CUBE["fields"]}
TARGETS = {
    "cube": (CUBE, {}),
    "journal": (JOURNAL, {}),
    "sums": (SUMS, {"aggregation": "sum"}),
    "rows": (ROWS | {"key": ["doc", "pos", "region"]}, {}),
}
every_target = pytest.mark.parametrize("target", TARGETS)


def appended(target, amount="amount", **load):
    store, how = TARGETS[target]
    definitions = flow(store, {"amount": {"formula": amount} | how}, load, items="append")
    definitions["loads"]["items"]["repeats"] = "allow"
    return definitions


@every_target
def test_under_the_header_of_its_day_while_the_others_stay(live, target):
    start(live, appended(target, lookups="as_loaded"))
    headers(live, "1,AP")
    items(live, "1,1,-10,X", "1,1,11")
    fetch(live)
    assert totals(live) == {"EU": 20, "AP": 11, "US": 70}
    headers(live, "1,LA")
    items(live, "1,1,-11,X", "1,1,12", "1,1,-12,R", "1,2,-20,R")
    fetch(live)
    assert totals(live) == {"US": 70}


@every_target
def test_under_the_rule_of_its_day(live, target):
    start(live, appended(target))
    live.apply(appended(target, "amount * 2"))
    items(live, "1,1,-10,X", "1,1,11")
    fetch(live)
    assert totals(live) == {"EU": 42, "US": 70}
    green(live.result("rebuild", "onward"))
    assert totals(live) == {"EU": 62, "US": 140}


@pytest.mark.parametrize("target", ["cube", "journal"])
def test_not_again_after_a_removal(live, target):
    start(live, appended(target))
    green(live.result("remove", "report", "--where", "region=EU", "--reason", "Wrong", "--yes"))
    items(live, "1,1,-10,X", "1,1,12")
    fetch(live)
    assert totals(live) == {"EU": 12, "US": 70}
    green(live.result("rebuild", "onward"))
    assert totals(live) == {"EU": 12, "US": 70}


def test_an_undo_in_the_source_restates_no_other_record(live):
    start(live, appended("sums", lookups="as_loaded"))
    wrong = items(live, "1,3,5")
    fetch(live)
    headers(live, "1,AP", "2,AP")
    green(live.result("undo", wrong, "--reason", "Wrong"))
    fetch(live)
    assert totals(live) == {"EU": 30, "US": 70}


def test_of_equal_records_the_removed_ones_stay_out(live):
    start(live, appended("cube"))
    first = items(live, "2,1,70")
    fetch(live)
    green(live.result("remove", "report", "--where", "region=US", "--reason", "Wrong", "--yes"))
    items(live, "2,1,70")
    fetch(live)
    green(live.result("undo", first, "--reason", "Wrong"))
    fetch(live)
    assert totals(live) == {"EU": 30, "US": 70}
    live.ok("verify", "onward")


def test_a_rebuild_of_a_selection_and_a_rework_restate_no_other_record(live):
    start(live, appended("sums"))
    live.apply(appended("sums", "amount * 2"))
    green(live.result("rebuild", "onward", "--where", "pos=2"))
    assert totals(live) == {"EU": 50, "US": 70}
    live.ok("rebuild", "onward", "--keep", "--reason", "From March")
    headers(live, "2,AP")
    fetch(live)
    assert totals(live) == {"EU": 50, "AP": 140}


def test_although_the_present_rules_would_reject_it(live):
    start(live, appended("cube"))
    live.apply(appended("cube", "IF(ABS(amount) = 70, SKIP_RECORD_AS_ERROR('No'), amount)"))
    items(live, "2,1,-70,X", "2,1,71")
    fetch(live)
    assert totals(live) == {"EU": 30, "US": 71}
