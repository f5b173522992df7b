"""What people do to a run's requests by hand neither doubles a step's data nor leaves it out."""

import pytest

from etlapp.automation import chains
from etlapp.loads.requests import lifecycle
from tests.automation.shop import BAD, GOOD, flow, rows, run, states, step
from tests.support import layers, orders
from tests.support.programs import wait_until

pytestmark = pytest.mark.usefixtures("real_worker")

IN_A_ROW = {"a": "a", "b": step("b", on_green="a"), "c": step("c", on_green="b")}


@pytest.fixture
def stopped(live):
    """The requests of a run whose step a is green, b red and c skipped."""
    live.apply(flow(live, IN_A_ROW, "abc"))
    live.write("b.csv", BAD)
    requests = [each["requests"] for each in run(live)["steps"]]
    live.write("b.csv", GOOD)
    return requests


def test_steps_take_over_the_requests_that_loaded_their_data_by_hand(live, stopped):
    b, c = (live.run(load)["request"] for load in "bc")
    resumed = run(live, "resume")
    assert resumed["light"] == "green"
    assert [each["requests"] for each in resumed["steps"]] == [stopped[0], [*stopped[1], b], [c]]
    assert [rows(live, name) for name in "abc"] == [1, 1, 1]


def test_a_request_that_ran_too_early_or_was_deleted_does_not_stand_in_for_a_step(live, stopped):
    early = live.run("c", orders.csv((9, 10, "9.00")))["request"]
    live.ok("delete", deleted := live.run("b")["request"])
    resumed = run(live, "resume")
    assert resumed["light"] == "green"
    assert {early, deleted}.isdisjoint(number for each in resumed["steps"] for number in each["requests"])
    assert [rows(live, name) for name in "abc"] == [1, 1, 2]


@pytest.mark.parametrize("is_loaded_by_hand", [False, True])
def test_a_green_step_whose_request_was_deleted_gets_its_data_again(live, stopped, is_loaded_by_hand):
    live.ok("delete", *stopped[0])
    if is_loaded_by_hand:
        live.run("a")
    assert run(live, "resume")["light"] == "green"
    assert [rows(live, name) for name in "abc"] == [1, 1, 1]


def test_a_step_whose_request_was_undone_is_not_loaded_again(live, stopped):
    live.ok("undo", *stopped[0], "--reason", "Wrong file")
    live.ok("undo", by_hand := live.run("b")["request"], "--reason", "Wrong file")
    resumed = run(live, "resume")
    assert resumed["light"] == "green"
    assert [each["requests"] for each in resumed["steps"]][:2] == [stopped[0], [*stopped[1], by_hand]]
    assert [rows(live, name) for name in "abc"] == [0, 0, 1]


def test_a_rebuild_does_not_stand_in_for_a_step(live):
    live.apply(flow(live, IN_A_ROW, "abc"))
    live.run("c", orders.csv((9, 10, "9.00")))
    live.write("b.csv", BAD)
    run(live)
    live.write("b.csv", GOOD)
    live.run("b")
    live.ok("rebuild", "c")
    assert run(live, "resume")["light"] == "green"
    assert rows(live, "c") == 2


def test_a_delta_that_ran_behind_a_red_step_fetches_what_that_step_brings_on_resuming(live):
    steps = {"in": "inbound", "out": step("outbound", always="in")}
    live.apply(layers.flow() | {"chains": {"nightly": {"steps": steps}}})
    (live.folder / "in").mkdir()
    live.write("in/day.csv", layers.csv((1, "EU", "oops")))
    assert states(run(live)) == {"in": "red", "out": "green"}
    live.write("in/day.csv", layers.csv((1, "EU", 10)))
    assert (run(live, "resume")["light"], layers.summary(live)) == ("green", {"EU": "10"})


def test_a_run_does_not_end_green_if_a_request_was_deleted_while_it_was_held(live):
    live.apply(flow(live, IN_A_ROW, "abc", b={"on_error": "review"}))
    live.write("b.csv", BAD)
    held = run(live)
    [a], [b], _ = (each["requests"] for each in held["steps"])
    live.ok("delete", a)
    lifecycle.decide(b, "green", "olga", "Checked")
    wait_until(lambda: not chains.find_run(held["run"]).is_open, "the run's end")
    ended = chains.find_run(held["run"])
    assert (ended.light, ended.steps.get(name="a").note) == ("red", f"Request {a} was deleted.")
    assert (run(live, "resume")["light"], rows(live, "a")) == ("green", 1)


def test_a_step_takes_over_the_request_of_the_step_that_tried_its_load_again(live):
    steps = {"a": "a", "pause": step("b", on_red="a"), "again": step("a", always="pause")}
    live.apply(flow(live, steps, "ab", b={"on_error": "review"}))
    live.write("a.csv", BAD)
    live.write("b.csv", BAD)
    held = run(live)
    live.write("a.csv", GOOD)
    live.decide(held["steps"][1]["requests"][0], "green")
    wait_until(lambda: not chains.find_run(held["run"]).is_open, "the run's end")
    assert states(run(live, "resume")) == dict.fromkeys(steps, "green")
    assert rows(live, "a") == 1


def test_a_remedy_lets_a_held_run_go_on_with_the_same_request(live):
    content = flow(live, IN_A_ROW, "abc")
    del content["stores"]["b_store"]
    content["destinations"] = {"b_store": {"type": "file", "path": "b-out.csv", "fields": orders.FIELDS}}
    live.apply(content)
    live.write("b.csv", orders.csv((1, "=A", "1.00")))
    held = run(live)
    assert states(held) == {"a": "green", "b": "yellow", "c": "pending"}
    [number] = held["steps"][1]["requests"]
    live.ok("remedy", number, 1)
    wait_until(lambda: not chains.find_run(held["run"]).is_open, "the run's end")
    ended = chains.find_run(held["run"])
    assert (ended.light, ended.steps.get(name="b").requests.get().pk) == ("green", number)
    assert [rows(live, name) for name in "ac"] == [1, 1]
