"""A file's own reversals take back what their records have booked."""

import pytest

from tests.admin.ageing import clean_up_after
from tests.support.documents import CUBE, JOURNAL, REGION, ROWS, causes, flow, green, headers, totals

TARGETS = {
    "cube": (CUBE, {}),
    "journal": (JOURNAL, {}),
    "sums": ({"type": "standard", "key": ["region"], "fields": CUBE["fields"]}, {"aggregation": "sum"}),
}
every_target = pytest.mark.parametrize("target", TARGETS)


def from_file(target="cube", amount="amount", store=None):
    store, how = (store, {}) if store else TARGETS[target]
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


def test_in_a_request_with_other_records_whose_lookups_have_changed(live):
    start(live, from_file())
    clean_up_after(live, 400)
    headers(live, "1,AP")
    green(book(live, "2,1,-70,R", "1,3,5,"))
    assert totals(live) == {"EU": 30, "AP": 5}


@pytest.mark.parametrize("lines", [["1,1,-10,X", "1,1,11,"], ["1,1,-10,R"], ["1,1,,D"]], ids="XRD")
def test_a_row_under_its_old_key_goes(live, lines):
    start(live, from_file(store=ROWS | {"key": ["doc", "pos", "region"]}))
    headers(live, "1,AP")
    green(book(live, *lines, "9,9,,D"))
    assert totals(live) == {"EU": 20, "US": 70} | ({"AP": 11} if lines[1:] else {})


def test_the_present_rules_would_reject_it(live):
    definitions = from_file()
    definitions["transformations"]["onward"]["rules"]["region"] = {"formula": REGION, "on_miss": "reject"}
    start(live, definitions)
    headers(live, "2,,,D")
    green(book(live, "2,1,-70,R"))
    assert totals(live) == {"EU": 30}
    assert book(live, "2,2,-5,R")["light"] == "red"


@pytest.mark.parametrize("repair", ["remove", "undo"])
def test_its_row_was_gone_before_a_rebuild(live, repair):
    start(live, from_file())
    wrong = green(book(live, "3,1,5,"))["request"]
    subject = [wrong] if repair == "undo" else ["report", "--where", "region=", "--yes"]
    green(live.result(repair, *subject, "--reason", "Wrong"))
    headers(live, "3,AP")
    green(live.result("rebuild", "onward"))
    green(book(live, "3,1,-5,R"))
    assert totals(live) == {"EU": 30, "US": 70}


def test_it_keeps_the_request_number_of_its_record_in_a_rebuild_too(live):
    definitions = from_file()
    definitions["transformations"]["onward"]["rules"]["amount"] = {
        "routine": "def rule(s, ctx):\n    return ctx.request"
    }
    start(live, definitions)
    due = {"US": totals(live)["US"]}
    green(book(live, "1,1,-10,R", "1,2,-20,R"))
    assert totals(live) == due
    green(live.result("rebuild", "onward"))
    assert totals(live) == due
    live.ok("verify", "onward")
