"""Where the target only overwrites, a delta of files gives what a full load in name order would."""

import os

import pytest

from tests.admin.test_housekeeping import clean_up_after
from tests.loads.steps.safeguards.dropped.test_snapshot_keys import holds
from tests.support import layers
from tests.support.layers import csv, sales


@pytest.fixture
def deliver(live):
    """Writes files of amounts by id, and runs the delta."""
    (live.folder / "in").mkdir()
    live.apply(layers.flow())

    def deliver(**files):
        for name, amounts in files.items():
            live.write(f"in/{name}.csv", csv(*((key, "EU", amount) for key, amount in amounts.items())))
        return live.run("inbound")

    return deliver


def outcome(live, request):
    assert request["light"] == "green"
    return request["records"]["read"], [int(amount) for _, amount in sorted(sales(live).items())]


def as_correction(live, request):
    assert [hold[:2] for hold in holds(request)] == [("DELTA", 8)]
    assert request["remedies"][0].startswith("This is a correction")
    return live.result("remedy", request["request"], 1)


def move(live, old, new):
    (live.folder / f"{old}.csv").rename(live.folder / f"{new}.csv")


def test_a_corrected_file_does_not_roll_back_later_ones(live, deliver):
    deliver(a={3: 1}, b={1: 10, 2: 20})
    deliver(c={1: 15}, d={1: 16})
    assert outcome(live, as_correction(live, deliver(b={1: 10, 2: 21}))) == (4, [16, 21, 1])
    move(live, "in/d", "in/0")
    for amount in (22, 23):
        request = as_correction(live, deliver(b={1: 10, 2: amount}))
        assert outcome(live, request) == (4, [16, amount, 1])
    assert outcome(live, deliver()) == (0, [16, 23, 1])


@pytest.mark.parametrize(("choice", "expected"), [("back", 15), ("setting", 10), ("green", 10)])
def test_a_correction_is_held_where_later_files_are_gone(live, deliver, choice, expected):
    deliver(a={1: 10, 2: 20}, b={1: 15})
    move(live, "in/b", "b")
    request = deliver(a={1: 10, 2: 21})
    assert holds(request) == [("DELTA", 7, 1)]
    assert request["holds"][0]["examples"] == [str(live.folder / "in/b.csv")]
    if choice == "green":
        live.decide(request["request"], "green")
    elif choice == "back":
        move(live, "b", "in/b")
        as_correction(live, live.result("remedy", request["request"], 1))
    else:
        live.result("remedy", request["request"], 2)
    assert outcome(live, deliver())[1] == [expected, 21]


def test_a_request_does_not_read_again_without_its_own_file(live, deliver):
    deliver(a={1: 10})
    deliver(b={1: 15})
    move(live, "in/b", "b")
    number = deliver(a={1: 11, 2: 20})["request"]
    move(live, "b", "in/b")
    move(live, "in/a", "a")
    assert f"a.csv of request {number} is gone" in live.refused("remedy", number, 1)


def test_names_that_come_round_are_new_deliveries_once_that_is_declared(live, deliver):
    deliver(mon={1: 1}), deliver(tue={1: 2})
    request = deliver(mon={1: 3})
    assert outcome(live, live.result("remedy", request["request"], 2)) == (1, [3])
    deliver(tue={1: 4})
    assert outcome(live, deliver(mon={1: 5})) == (1, [5])


def test_a_setting_that_chooses_other_files_does_not_lose_the_held_one(live, deliver):
    deliver(mon={1: 1}), deliver(tue={1: 2})
    number = deliver(mon={1: 3})["request"]
    move(live, "in/mon", "mon"), move(live, "in/tue", "tue")
    assert f"mon.csv of request {number} is gone" in live.refused("remedy", number, 2)
    move(live, "mon", "in/mon")
    assert outcome(live, live.result("remedy", number, 2)) == (1, [3])


def test_a_new_file_brings_an_earlier_value_back(live, deliver):
    assert outcome(live, deliver(a={1: 15}, b={1: 99}, c={1: 15})) == (3, [15])
    assert outcome(live, deliver(d={1: 99})) == (1, [99])
    move(live, "in/a", "a"), move(live, "in/c", "c")
    assert outcome(live, deliver(e={1: 15})) == (1, [15])
    assert outcome(live, deliver()) == (0, [15])


def test_renamed_files_and_spare_copies_bring_nothing_back(live, deliver):
    deliver(a={1: 1}, b={1: 2}, c={1: 1}, d={1: 3})
    move(live, "in/a", "in/x"), move(live, "in/b", "in/y")
    assert outcome(live, deliver()) == (0, [3])
    assert outcome(live, deliver(d_old={1: 3}, d={1: 4})) == (1, [4])
    deliver(z={1: 4})
    late = deliver(e={1: 5})
    assert holds(late) == [("DELTA", 9, 1)]
    assert outcome(live, live.decide(late["request"], "green")) == (1, [5])
    assert outcome(live, deliver()) == (0, [5])


def test_numbers_in_names_go_by_their_value(live, deliver):
    assert outcome(live, deliver(day9={1: 9, 2: 9}, day10={1: 10})) == (3, [10, 9])
    assert outcome(live, as_correction(live, deliver(day9={1: 9, 2: 8}))) == (3, [10, 8])
    assert outcome(live, deliver(day100={1: 10})) == (1, [10, 8])


@pytest.mark.parametrize(("choice", "expected"), [(1, 5), (2, 4)])
def test_a_late_file_is_held_only_where_it_undoes_a_later_one(live, deliver, choice, expected):
    deliver(day1={1: 1, 2: 1}, day5={2: 5, 3: 5})
    assert outcome(live, deliver(day2={1: 2, 3: 5, 4: 2})) == (3, [2, 5, 5, 2])
    request = deliver(day4={1: 4, 2: 4})
    assert holds(request) == [("DELTA", 9, 1)]
    [example] = request["holds"][0]["examples"]
    assert example == f'{live.folder}/in/day4.csv overwrites id "2" of {live.folder}/in/day5.csv'
    assert outcome(live, live.result("remedy", request["request"], choice))[1] == [4, expected, 5, 2]
    assert holds(deliver(day3={1: 3})) == ([("DELTA", 9, 1)] if choice == 1 else [])


def test_everything_is_read_for_a_late_file_only_if_the_later_ones_are_there(live, deliver):
    deliver(a={1: 10, 2: 20})
    deliver(c={1: 13})
    move(live, "in/a", "a")
    move(live, "in/c", "c")
    number = deliver(b={1: 12, 3: 5})["request"]
    assert "c.csv of request" in live.refused("remedy", number, 1)
    move(live, "c", "in/c")
    assert outcome(live, live.result("remedy", number, 1)) == (3, [13, 20, 5])


def test_one_remedy_removes_and_restores_the_rows_that_a_corrected_file_lacks(live, deliver):
    deliver(**{"2026-01-01": {1: 10, 2: 20}})
    deliver(**{"2026-01-02": {1: 11, 4: 5, 5: 6}})
    number = deliver(**{"2026-01-02": {5: 7}})["request"]
    move(live, "in/2026-01-01", "old")
    assert "2026-01-01.csv of request" in live.refused("remedy", number, 1)
    move(live, "old", "in/2026-01-01")
    assert outcome(live, live.result("remedy", number, 1)) == (3, [10, 20, 7])


def test_a_late_file_is_still_held_once_the_later_one_is_archived_and_its_rows_expired(live, deliver):
    deliver(day5={1: 5})
    move(live, "in/day5", "day5")
    clean_up_after(live, 400)
    assert outcome(live, deliver(day3={2: 3})) == (1, [5, 3])
    request = deliver(day4={1: 4})
    assert holds(request) == [("DELTA", 9, 1)]
    move(live, "day5", "in/day5")
    assert outcome(live, live.result("remedy", request["request"], 1)) == (3, [5, 3])


def test_a_late_file_may_add_to_sums_but_not_undo_the_fields_beside_them(live, deliver):
    rules = layers.RULES | {"amount": {"formula": "amount", "aggregation": "sum"}}
    live.apply(layers.flow(to_store={"rules": rules}, inbound={"package_size": 1}))
    deliver(day1={1: 1}, day5={1: 5})
    assert outcome(live, deliver(day2={1: 2})) == (1, [8])
    live.write("in/day3.csv", csv((1, "US", 3)))
    request = deliver(day4={2: 4})
    assert (holds(request), len(request["remedies"])) == ([("DELTA", 9, 1)], 1)
    live.decide(request["request"], "red")
    live.ok("pointer", "inbound", "--reset", "--yes")
    assert outcome(live, deliver()) == (5, [11, 4])
    assert live.query("SELECT DISTINCT region FROM sales") == [("EU",)]


def test_a_late_file_that_has_won_is_overwritten_without_a_question(live, deliver):
    deliver(start={1: 1})
    live.decide(deliver(day1={1: 2})["request"], "green")
    assert outcome(live, deliver(day2={1: 3})) == (1, [3])


def test_files_with_random_names_go_by_their_arrival_once_that_is_declared(live, deliver):
    live.apply(layers.flow(inbound={"file_order": "arrival"}))
    os.utime(live.write("in/f3.csv", csv((1, "EU", 1))), (1, 1))
    assert outcome(live, deliver(c7={1: 2})) == (2, [2])
    assert outcome(live, deliver(a9={1: 1})) == (1, [1])
    assert outcome(live, deliver()) == (0, [1])


@pytest.mark.parametrize(
    ("choice", "kept"), [(1, {"1": "10"}), (2, {"1": "10", "2": "20", "3": "30"}), ("green", None)]
)
def test_a_snapshot_of_one_file_asks_before_it_deletes_the_keys_of_the_others(live, deliver, choice, kept):
    live.apply(layers.flow(inbound={"mode": "snapshot", "max_deleted_percent": 100}))
    deliver(eu={1: 10})
    assert live.run("inbound", live.write("eu.csv", csv((4, "EU", 1))))["light"] == "green"
    deliver(us={2: 20, 3: 30})
    request = live.run("inbound", live.folder / "in/eu.csv")
    assert holds(request) == [("SNAPSHOT", 6, 2)]
    if choice == "green":
        live.decide(request["request"], "green")
    else:
        live.result("remedy", request["request"], choice)
    assert sales(live) == (kept or {"1": "10", "2": "20", "3": "30"})
    assert outcome(live, deliver(us={2: 20})) == (2, [10, 20])
