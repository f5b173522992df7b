"""A file's own reversals take back what their records have booked."""

import pytest

from tests.admin.ageing import clean_up_after
from tests.support.documents import CUBE, JOURNAL, causes, flow, green, headers, totals

TARGETS = {
    "cube": (CUBE, {}),
    "journal": (JOURNAL, {}),
    "sums": ({"type": "standard", "key": ["region"], "fields": CUBE["fields"]}, {"aggregation": "sum"}),
}
every_target = pytest.mark.parametrize("target", TARGETS)


def from_file(target="cube", amount="amount"):
    store, how = TARGETS[target]
    definitions = flow(
        store, {"amount": {"formula": amount} | how}, {"mode": "full", "lookups": None, "repeats": "allow"}
    )
    definitions["transformations"]["onward"]["source"] = "items_file"
    return definitions


def book(live, *lines):
    return live.run("onward", "\n".join(["doc,pos,amount,mode", *lines, ""]))


def start(live, definitions):
    live.apply(definitions)
    headers(live, "1,EU", "2,US")
    green(book(live, "1,1,10,", "1,2,20,", "2,1,70,"))


@every_target
def test_under_the_header_of_its_day(live, target):
    start(live, from_file(target))
    headers(live, "1,AP")
    green(book(live, "1,1,-10,X", "1,1,10,", "2,1,-70,X", "2,1,71,"))
    assert totals(live) == {"EU": 20, "AP": 10, "US": 71}
    headers(live, "1,LA")
    green(book(live, "1,1,-10,X", "1,1,12,", "1,1,-12,R", "1,2,-20,R"))
    assert totals(live) == {"US": 71}


@every_target
def test_under_the_rule_of_its_day_or_of_a_rebuild(live, target):
    start(live, from_file(target))
    live.apply(from_file(target, "amount * 2"))
    green(book(live, "1,1,-10,X", "1,1,11,"))
    assert totals(live) == {"EU": 42, "US": 70}
    green(live.result("rebuild", "onward"))
    live.apply(from_file(target, "amount * 3"))
    green(book(live, "2,1,-70,R"))
    assert totals(live) == {"EU": 62}


@pytest.mark.parametrize(("then", "now"), [("amount", "SKIP"), ("SKIP", "amount")])
def test_a_rule_that_skips_has_come_or_gone(live, then, now):
    then, now = (each.replace("SKIP", "IF(doc = '2', SKIP_RECORD(), amount)") for each in (then, now))
    start(live, from_file(amount=then))
    live.apply(from_file(amount=now))
    green(book(live, "2,1,-70,R"))
    assert totals(live) == {"EU": 30}


def test_once_the_booking_has_expired_only_a_changed_lookup_holds_it(live):
    start(live, from_file())
    clean_up_after(live, 400)
    headers(live, "1,AP")
    green(book(live, "2,1,-70,R"))
    assert causes(book(live, "1,1,-10,R")) == [("WATCH", 23)]
