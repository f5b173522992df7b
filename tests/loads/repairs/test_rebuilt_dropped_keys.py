"""A rebuild under rules that drop other records, where the latest record of a key decides about its row."""

import pytest

from tests.support.documents import causes, green
from tests.support.sales import DAILY, amounts, correct, flow, load, only, rebuild, repost

SKIPPING = {"amount": "IF(year = '2025', SKIP_RECORD(), amount)"}


def deltas(live, rules=None, dropped_keys="remove", **settings):
    live.apply(flow("standard", rules, DAILY, mode="delta", dropped_keys=dropped_keys, **settings))


def two_files(live, together=False):
    live.write("d1.csv", "id,year,amount\n1,2024,10\n2,2024,20\n")
    if not together:
        green(live.run("load"))
    return load(live, "1,2025,11", file="d2.csv")


@pytest.mark.parametrize("together", [False, True])
def test_a_row_goes_and_comes_back_with_the_rule_that_drops_its_latest_record(live, together):
    deltas(live, SKIPPING)
    two_files(live, together)
    rebuild(live, "--where", "year=2024")
    assert amounts(live) == {"2": 20}
    deltas(live)
    rebuild(live)
    assert amounts(live) == {"1": 11, "2": 20}
    deltas(live, SKIPPING)
    rebuild(live)
    assert amounts(live) == {"2": 20}


def test_undoing_the_request_that_now_drops_a_key_brings_its_row_back(live):
    deltas(live)
    last = two_files(live)
    deltas(live, SKIPPING)
    rebuild(live, "--where", "year=2025")
    rebuild(live, "--where", "id=1")
    assert amounts(live) == {"2": 20}
    green(live.result("undo", last, "--reason", "Wrong file"))
    assert amounts(live) == {"1": 10, "2": 20}


@pytest.mark.parametrize("removes", [False, True])
def test_by_default_a_person_is_asked_once(live, removes):
    deltas(live, dropped_keys="hold")
    two_files(live)
    deltas(live, SKIPPING, "hold")
    held = live.result("rebuild", "load")
    assert causes(held) == [("WATCH", 1)]
    if removes:
        green(live.result("remedy", held["request"], 1))
    else:
        live.decide(held["request"], "green")
    rebuild(live)
    assert amounts(live) == ({"2": 20} if removes else {"1": 10, "2": 20})


def test_a_reposted_record_is_dropped_where_it_was_read(live):
    deltas(live, on_error="continue")
    load(live, "1,2024,10", "2,2024,20", file="d1.csv")
    load(live, "1,2025,x", file="d2.csv")
    correct(live, "amount=11")
    repost(live)
    deltas(live, SKIPPING)
    rebuild(live)
    assert amounts(live) == {"2": 20}


def test_a_full_load_answers_only_for_the_runs_under_its_own_filter(live):
    for year in ("2024", "2025"):
        live.apply(flow("standard", dropped_keys="remove", **only(year)))
        load(live, "1,2024,10", "2,2025,20", "3,2025,30")
    load(live, "2,2025,20", "3,2025,0")
    live.apply(flow("standard", {"amount": "IF(amount = 0, SKIP_RECORD(), amount)"}, dropped_keys="remove"))
    rebuild(live)
    assert amounts(live) == {"1": 10, "2": 20}
