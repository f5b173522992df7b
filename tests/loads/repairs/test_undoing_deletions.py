"""Undos among requests that replace or delete rows: snapshots, and deltas whose records leave the filter."""

import pytest

from tests.support.documents import causes, green
from tests.support.sales import COPIES, DAILY, FIELDS, TARGETS, amounts, flow, load, only, remove, run, undo

SNAPSHOT = {"mode": "snapshot", "max_deleted_percent": 100}


@pytest.mark.parametrize("kind", TARGETS)
def test_undoing_the_second_and_then_the_third_snapshot_leaves_the_first(live, kind):
    live.apply(flow(kind, **SNAPSHOT))
    load(live, "1,2024,10", "2,2024,20")
    for number in [load(live, "1,2024,11", "3,2024,30"), load(live, "1,2024,12", "4,2024,40")]:
        undo(live, number)
    assert amounts(live) == {"1": 10, "2": 20}


@pytest.mark.parametrize("kind", TARGETS)
def test_the_snapshot_that_comes_back_lacks_what_was_removed_meanwhile(live, kind):
    live.apply(flow(kind, **SNAPSHOT))
    load(live, "1,2024,10", "2,2024,20")
    last = load(live, "1,2024,11", "2,2025,21")
    remove(live, "id=2")
    undo(live, last)
    assert amounts(live) == {"1": 10}


@pytest.mark.parametrize(("undone", "left"), [(1, {"1": 11}), (2, {"1": 11, "2": 5, "3": 30})])
def test_a_later_snapshot_deletes_the_keys_that_it_would_have_without_the_undone_one(live, undone, left):
    both = flow("standard", **SNAPSHOT)
    both["sources"]["more"] = {"type": "file", "path": "more.csv", "fields": FIELDS}
    both["transformations"]["other"] = {"source": "more", "target": "sales", "rules": COPIES}
    both["loads"]["other"] = {"transformation": "other"} | SNAPSHOT
    live.apply(both)
    numbers = [load(live, "1,2024,10", "2,2024,20")]
    numbers.append(set_green(live, run(live, "2,2024,5", "3,2024,30", file="more.csv", name="other")))
    numbers.append(set_green(live, run(live, "1,2024,10", "3,2024,33")))
    numbers.append(load(live, "1,2024,11"))
    undo(live, numbers[undone])
    assert amounts(live) == left


def set_green(live, request):
    if causes(request):
        live.decide(request["request"], "green")
    return green(live.show(request["request"]))["request"]


@pytest.mark.parametrize(("paid", "left"), [("1", {"2": 20}), ("2", {"1": 10})])
def test_a_row_that_left_the_filter_comes_back_unless_a_later_record_has_left_it_too(live, paid, left):
    live.apply(flow("standard", source=DAILY, mode="delta", dropped_keys="remove", **only("OPEN")))
    load(live, "1,OPEN,10", "2,OPEN,20", file="d1.csv")
    wrong = load(live, "1,PAID,10", file="d2.csv")
    load(live, f"{paid},PAID,11", file="d3.csv")
    undo(live, wrong)
    assert amounts(live) == left
    live.ok("verify", "load")


def test_an_undo_is_held_if_it_would_bring_back_a_row_that_has_left_another_loads_delta(live):
    both = flow("standard", source={"record_mode": "mode", "fields": FIELDS | {"mode": "char(1)"}})
    both["stores"]["shared"] = TARGETS["standard"]
    both["sources"]["more"] = {"type": "file", "path": "more.csv", "fields": FIELDS}
    for name, source, mode in (("onward", "sales", "delta"), ("other", "more", "full")):
        both["transformations"][name] = {"source": source, "target": "shared", "rules": COPIES}
        both["loads"][name] = {"transformation": name, "mode": mode}
    live.apply(both)
    load(live, "1,2024,10,", header="id,year,amount,mode")
    green(live.run("onward"))
    wrong = set_green(live, run(live, "1,2024,5", file="more.csv", name="other"))
    load(live, "1,,,D", header="id,year,amount,mode")
    green(live.run("onward"))
    assert causes(live.result("undo", wrong, "--reason", "Wrong file")) == [("REPAIR", 12)]
