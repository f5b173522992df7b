"""A source's before images after an undo or a removal of the rows that they reverse."""

import pytest

from tests.admin.ageing import clean_up_after
from tests.support import sales
from tests.support.documents import causes, green
from tests.support.sales import DAILY, DOUBLED, FIELDS, SUMMED, TARGETS, amounts, flow, rebuild, remove, undo

every_store = pytest.mark.parametrize("kind", TARGETS)


def start(live, kind, rules=None):
    source = DAILY | {"record_mode": "mode", "fields": FIELDS | {"mode": "char(1)"}}
    live.apply(flow(kind, rules or (SUMMED if kind == "standard" else None), source, mode="delta"))


def run(live, *changes):
    """Each is the id, the amount and the mode."""
    lines = [f"{id_},2024,{amount},{mode}" for id_, amount, mode in (each.split(",") for each in changes)]
    file = f"d{len(list(live.folder.glob('d*.csv')))}.csv"
    return sales.run(live, *lines, file=file, header="id,year,amount,mode")


def load(live, *changes):
    return green(run(live, *changes))["request"]


@every_store
def test_a_removed_row_is_not_taken_back_again_but_its_successor_is(live, kind):
    start(live, kind)
    load(live, "1,10,N", "2,20,N")
    remove(live, "id=1")
    load(live, "1,-10,X", "1,10,", "1,-10,X", "1,12,")
    assert amounts(live) == {"1": 12, "2": 20}
    load(live, "1,-12,X", "1,15,", "2,-20,X", "2,21,")
    start(
        live,
        kind,
        {"amount": {"formula": "amount * 2", "aggregation": "sum"}} if kind == "standard" else DOUBLED,
    )
    rebuild(live)
    assert amounts(live) == {"1": 30, "2": 42}
    live.ok("verify", "load")


@every_store
@pytest.mark.parametrize("is_undone_first", [True, False])
def test_an_undone_row_is_not_taken_back_again(live, kind, is_undone_first):
    start(live, kind)
    load(live, "1,7,N")
    wrong = load(live, "1,10,N", "2,20,N")
    steps = [lambda: undo(live, wrong), lambda: load(live, "1,-10,X", "1,12,", "1,-7,X", "1,8,")]
    for step in steps if is_undone_first else reversed(steps):
        step()
    assert amounts(live) == {"1": 20}
    assert ("REPAIR", 15) in causes(run(live, "1,10,N", "2,21,N"))


def test_a_row_that_was_undone_and_loaded_again_is_taken_back(live):
    start(live, "cube")
    undo(live, load(live, "1,10,N", "2,2000,N"))
    load(live, "1,10,N", "2,20,N")
    load(live, "1,-10,X", "1,12,")
    assert amounts(live) == {"1": 12, "2": 20}


def test_a_reversal_that_fits_a_removed_row_and_a_later_one_is_held(live):
    start(live, "cube")
    load(live, "1,10,N", "2,20,N")
    remove(live, "id=1")
    load(live, "1,10,N", "3,30,N", "4,40,N")
    held = run(live, "1,-10,X", "1,12,")
    assert causes(held) == [("REPAIR", 14)]
    green(live.result("remedy", held["request"], "1"))
    assert amounts(live) == {"1": 22, "2": 20, "3": 30, "4": 40}


def test_a_change_that_builds_on_an_undone_change_is_held(live):
    start(live, "cube")
    load(live, "1,10,N")
    undo(live, load(live, "1,-10,X", "1,12,"))
    assert causes(run(live, "1,-12,X", "1,15,")) == [("REPAIR", 14)]


@pytest.mark.parametrize("by_undo", [True, False])
def test_once_results_have_expired_a_reversal_is_left_out_only_where_no_row_can_be_its_own(live, by_undo):
    start(live, "cube")
    first = load(live, "1,10,N", "1,20,N")
    clean_up_after(live, 400)
    undo(live, first) if by_undo else remove(live, "id=1")
    load(live, "1,-10,X", "1,12,")
    assert amounts(live) == {"1": 12}
    assert causes(run(live, "1,-20,X", "1,21,")) == [("REPAIR", 14)]


def test_an_undo_is_held_if_later_reversals_have_expired(live):
    start(live, "append")
    first = load(live, "1,10,N")
    load(live, "1,-10,X", "1,12,")
    clean_up_after(live, 400)
    assert causes(live.result("undo", first, "--reason", "Wrong file")) == [("REPAIR", 14)]
