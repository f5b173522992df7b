from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from etlapp.automation import chains
from etlapp.loads.models import ChainRun, LoadRequest
from etlapp.loads.requests import lifecycle
from tests.automation.shop import BAD, GOOD, flow, rows, run, states, step
from tests.support import layers, orders
from tests.support.programs import wait_until

pytestmark = pytest.mark.usefixtures("real_worker")

REVIEW = {"on_error": "review"}
IN_A_ROW = {"a": "a", "b": step("b", on_green="a"), "c": step("c", on_green="b")}


def wait_for_end():
    return wait_until(lambda: ChainRun.objects.exclude(ended_at=None).last(), "the run's end")


def test_links_choose_the_branch_and_a_resumed_run_repeats_nothing_green(live):
    steps = {
        "a": "a",
        "b": step("b", on_green="a"),
        "c": step("c", on_red="a"),
        "d": step("d", always="a"),
        "first": step("e", on_green=["b", "c"], wait_for="first"),
        "all": step("f", on_green=["b", "d"]),
    }
    live.apply(flow(live, steps, "abcdef"))
    live.write("a.csv", BAD)
    failed = run(live)
    assert list(states(failed).values()) == ["red", "skipped", "green", "green", "green", "skipped"]
    assert '"oops" is not a number' in failed["steps"][0]["note"]
    live.write("a.csv", GOOD)
    resumed = run(live, "resume")
    assert (resumed["run"], resumed["state"]) == (failed["run"], "finished")
    assert len(resumed["steps"][0]["requests"]) == 2
    assert [rows(live, name) for name in "abcdef"] == [1] * 6
    assert "has no red step" in live.refused("resume", "nightly")


def test_a_yellow_request_pauses_only_its_branch_and_the_run_keeps_its_version(live):
    steps = {
        "a": "a",
        "b": "b",
        "c": step("c", on_green=["a", "b"]),
        "d": step("d", on_green=["a", "b"], wait_for="first"),
    }
    live.apply(flow(live, steps, a=REVIEW))
    live.write("a.csv", BAD)
    held = run(live)
    assert states(held) == {"a": "yellow", "b": "green", "c": "pending", "d": "green"}
    assert "Decide its yellow request" in live.refused("run", "nightly")
    live.apply({"chains": {"nightly": {"steps": {"other": "d"}}}})
    lifecycle.decide(held["steps"][0]["requests"][0], "green", "olga", "Checked")
    assert wait_for_end().state == "finished"
    assert [rows(live, name) for name in "bcd"] == [1, 1, 1]


def test_a_refused_load_is_a_red_step_with_the_reason(live):
    live.apply(flow(live, IN_A_ROW, a=REVIEW | {"mode": "delta"}))
    live.write("a.csv", BAD)
    number = live.run("a")["request"]
    refused = run(live)
    assert states(refused) == {"a": "red", "b": "skipped", "c": "skipped"}
    assert f"Request {number} of a is still held" in refused["steps"][0]["note"]
    assert 'Did you mean "nightly"?' in live.refused("run", "nightli")
    assert "is a chain" in live.refused("run", "nightly", "--file", "a.csv")


def test_resuming_goes_on_with_a_request_that_someone_has_restarted(live):
    live.apply(flow(live, IN_A_ROW))
    (live.folder / "b.csv").unlink()
    [number] = run(live)["steps"][1]["requests"]
    live.write("b.csv", GOOD)
    assert live.result("restart", number)["light"] == "green"
    assert run(live, "resume")["steps"][1]["requests"] == [number]
    assert [rows(live, name) for name in "abc"] == [1, 1, 1]


def test_a_cancelled_run_stops_its_request_and_takes_no_red_branch(live, tmp_path):
    content = flow(live, {"a": "a", "b": step("b", always="a")})
    content["transformations"]["to_a"]["start_routine"] = orders.gated(tmp_path / "gate")
    live.apply(content)
    chains.start_run("nightly", "olga")
    assert "red, cancelled" in live.ok("cancel-chain", "nightly")
    assert list(LoadRequest.objects.filter(load__isnull=False).values_list("state", flat=True)) == [
        "cancelled"
    ]
    (tmp_path / "gate").touch()
    assert states(run(live, "resume")) == {"a": "green", "b": "green"}
    assert rows(live, "a") == 1


def test_an_activation_makes_loaded_requests_visible_and_may_find_none(live):
    steps = {
        "early": {"activate": "orders"},
        "load": step("load_orders", on_green="early"),
        "late": {"activate": "orders", "on_green": "load"},
    }
    live.write("orders.csv", orders.DIVISIONS)
    live.apply(orders.flow(store={"activation": "manual"}) | {"chains": {"nightly": {"steps": steps}}})
    early, load, late = run(live)["steps"]
    assert (early["state"], early["note"]) == ("green", "No request waited to be activated.")
    assert (late["state"], late["requests"]) == ("green", load["requests"])
    assert len(orders.stored(live)) == 4


def test_an_activation_follows_a_resumed_load_although_it_was_green(live):
    steps = {"load": "load_orders", "activate": {"activate": "orders", "always": "load"}}
    live.apply(orders.flow(store={"activation": "manual"}) | {"chains": {"nightly": {"steps": steps}}})
    assert states(run(live)) == {"load": "red", "activate": "green"}
    live.write("orders.csv", orders.DIVISIONS)
    assert run(live, "resume")["light"] == "green"
    assert len(orders.stored(live)) == 4


def test_a_failed_activation_is_red_and_can_be_resumed(live, settings):
    steps = {"activate": {"activate": "orders"}}
    live.apply(orders.flow(store={"activation": "manual"}) | {"chains": {"nightly": {"steps": steps}}})
    folder = settings.DATA_ROOT / "requests" / str(live.run("load_orders", orders.DIVISIONS)["request"])
    hidden = [path.rename(f"{path}.away") for path in list(folder.rglob("*.parquet"))]
    [failed] = run(live)["steps"]
    assert failed["state"] == "red"
    assert failed["note"].startswith("Nothing was activated.")
    for path in hidden:
        path.rename(path.with_suffix(""))
    assert run(live, "resume")["light"] == "green"
    assert len(orders.stored(live)) == 4


def test_a_load_that_fetches_request_by_request_ends_with_its_last(live):
    live.apply(
        layers.flow(outbound={"request_by_request": True})
        | {"chains": {"nightly": {"steps": {"out": "outbound"}}}}
    )
    live.run("outbound")
    for amount in (10, 30, 25):
        live.run("inbound", layers.csv((1, "EU", amount)))
    [out] = run(live)["steps"]
    assert [live.show(number)["state"] for number in out["requests"]] == ["published"] * 3


def test_many_sweepers_start_each_step_once(live):
    def sweep(_):
        while not ChainRun.objects.exclude(ended_at=None).exists():
            chains.advance(started.pk)
            wait_until(
                lambda: not LoadRequest.objects.filter(state__in=["queued", "running"]).exists(), "a request"
            )
        connection.close()

    live.apply(flow(live, IN_A_ROW))
    started = chains.start_run("nightly", "olga")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(sweep, range(4)))
    assert [rows(live, name) for name in "abc"] == [1, 1, 1]


def test_an_export_of_a_chain_holds_its_loads_and_applies_unchanged(live):
    content = flow(live, IN_A_ROW, a={"schedule": "*/5 * * * *"})
    content["chains"]["nightly"]["schedule"] = {"cron": "0 2 * * *", "time_zone": "Europe/Berlin"}
    live.apply(content)
    exported = live.ok("export", "nightly")
    assert "to_c:" in exported
    assert "to_d:" not in exported
    live.apply(exported)
    assert chains.start_run("nightly", "olga").version.number == 1
    wait_for_end()
