"""A whole simulation says what the request then does, with its deletions and its held-back records."""

import sqlite3
from contextlib import closing

import pytest

from etlapp.loads.models import LoadRequest
from tests.support import layers
from tests.support.layers import csv

pytestmark = pytest.mark.slow

FOUR = [(1, "EU", 10), (2, "EU", 20), (3, "US", 30), (4, "US", 40)]
SNAPSHOT = {"mode": "snapshot", "package_size": 2, "max_deleted_percent": 100, "on_error": "continue"}
DELTA = {"on_error": "continue", "package_size": 2}


@pytest.fixture(autouse=True)
def _inbox(live):
    (live.folder / "in").mkdir()


def snapshot(live, rows=FOUR, **settings):
    flow = layers.flow(inbound=SNAPSHOT | settings)
    del flow["sources"]["file"]["record_mode"]
    live.apply(flow)
    live.write("in/all.csv", csv(*rows))
    assert live.run("inbound")["light"] == "green"
    return flow


def predicted(live, load="inbound"):
    """The simulation, once the request that follows it has ended with the same light, counts and messages."""
    simulated, real = live.result("run", load, "--simulate", "--records", "all"), live.run(load)
    assert (simulated["light"], simulated["records"]) == (real["light"], real["records"])

    def told(result):
        return sorted(
            m["text"] for m in result["messages"] if m["id"] in ("SNAPSHOT", "SPELLING", "STACK", "WATCH")
        )

    assert told(simulated) == told(real)
    return simulated


def last():
    return LoadRequest.objects.latest("pk").pk


def sales(live):
    return {int(key): int(amount) for key, amount in layers.sales(live).items()}


def deleted(result):
    assert result["deletions"]["count"] == len(result["deletions"]["keys"])
    return [key["id"] for key in result["deletions"]["keys"]]


def held(result):
    assert result["held_back"]["count"] == len(result["held_back"]["records"])
    return [
        (each["package"], each["record"], each["line"], each["key"])
        for each in result["held_back"]["records"]
    ]


def test_a_snapshot_deletes_the_keys_that_its_simulation_listed(live):
    snapshot(live)
    live.write("in/all.csv", csv((1, "EU", 11), (3, "US", 30), (5, "US", 50)))
    printed = live.ok("run", "inbound", "--simulate")
    assert 'Keys that would be deleted from sales: 2\n  id "2"\n  id "4"' in printed
    assert sales(live) == {1: 10, 2: 20, 3: 30, 4: 40}
    result = predicted(live)
    assert (result["light"], deleted(result), result["notes"]) == ("green", ["2", "4"], [])
    assert result["effect"] == {"new": 1, "changed": 1, "deleted": 2}
    assert sales(live) == {1: 11, 3: 30, 5: 50}


def test_a_part_of_the_source_claims_no_deletion(live):
    snapshot(live)
    result = live.result("run", "inbound", "--simulate", "--records", 3)
    assert (result["light"], result["deletions"], result["effect"]["deleted"]) == ("green", None, 0)
    assert result["notes"] == [
        "Not covered: which keys a request would delete, as only a part of the source was read."
    ]
    exact = live.result("run", "inbound", "--simulate", "--records", 4)
    assert (deleted(exact), exact["notes"]) == ([], [])


def test_records_that_stand_in_for_a_missing_file_claim_no_deletion(ada, live):
    snapshot(live)
    (live.folder / "in/all.csv").unlink()
    page = ada.text(ada.post("simulate", "to_sales", records="all", load="inbound"))
    assert (ada.result["origin"], ada.result["deletions"]) == (f"what request {last()} read", None)
    assert "would delete, as the source has no file" in page


def test_too_many_deletions_would_hold_the_request(live):
    snapshot(live, max_deleted_percent=50)
    live.write("in/all.csv", csv(FOUR[0]))
    result = predicted(live)
    assert (result["light"], deleted(result)) == ("yellow", ["2", "3", "4"])
    assert (
        f"the open requests into sales would do first: {last()}"
        in live.result("run", "inbound", "--simulate")["notes"][0]
    )
    live.decide(last(), "green")
    assert sales(live) == {1: 10}


def test_a_snapshot_with_a_reject_deletes_nothing_until_its_entry_is_discarded(live):
    snapshot(live)
    live.write("in/all.csv", csv((1, "EU", 10), (2, "EU", 20), (3, "US", 30), (9, "US", "x")))
    result = predicted(live)
    assert (result["light"], deleted(result)) == ("yellow", [])
    live.decide(last(), "green")
    assert sales(live) == {1: 10, 2: 20, 3: 30, 4: 40}
    live.ok("errors", "inbound", "--discard", "--all", "--reason", "No order")
    result = predicted(live)
    assert (result["light"], deleted(result)) == ("green", ["4"])
    assert sales(live) == {1: 10, 2: 20, 3: 30}


def test_a_key_that_another_load_has_delivered_since_stays(live):
    flow = snapshot(live)
    flow["sources"]["more"] = flow["sources"]["file"] | {"path": "more.csv"}
    flow["transformations"]["more_in"] = {"source": "more", "target": "sales", "rules": layers.RULES}
    flow["loads"]["other"] = {"transformation": "more_in"}
    live.apply(flow)
    live.write("more.csv", csv((4, "US", 40)))
    assert live.run("other")["light"] == "green"
    live.write("in/all.csv", csv(*FOUR[:2]))
    assert deleted(predicted(live)) == ["3"]
    assert sales(live) == {1: 10, 2: 20, 4: 40}


def test_a_key_that_only_changes_its_spelling_is_not_listed(live):
    flow = layers.flow(inbound=SNAPSHOT)
    for spec in (flow["sources"]["file"], flow["stores"]["sales"]):
        spec["fields"] = spec["fields"] | {"id": "char(5)"}
    live.apply(flow)
    live.write("in/all.csv", csv(("00001", "EU", 1), ("00002", "EU", 2), ("00003", "EU", 3)))
    live.run("inbound")
    live.write("in/all.csv", csv((1, "EU", 1), (2, "EU", 2)))
    result = predicted(live)
    assert (result["light"], deleted(result)) == ("yellow", ["00003"])
    live.decide(last(), "green")
    assert layers.sales(live) == {"1": "1", "2": "2"}


def test_a_full_load_that_now_drops_a_loaded_record_is_held_or_removes_its_row(live):
    flow = snapshot(live, mode="full", filter={"region": [{"low": "EU"}, {"low": "US"}]})
    live.write("in/all.csv", csv(*FOUR[:3], (4, "JP", 40)))
    result = predicted(live)
    assert (result["light"], deleted(result)) == ("yellow", [])
    live.decide(last(), "red")
    flow["loads"]["inbound"]["dropped_keys"] = "remove"
    live.apply(flow)
    result = predicted(live)
    assert (result["light"], deleted(result)) == ("green", ["4"])
    assert sales(live) == {1: 10, 2: 20, 3: 30}


def test_a_snapshot_into_a_table(live, tmp_path):
    flow = layers.flow(inbound=SNAPSHOT, to_store={"target": "table"})
    flow["connections"] = {"mart": {"url": f"sqlite:///{tmp_path}/mart.db"}}
    table = {"type": "sql", "connection": "mart", "table": "sales", "key": ["id"], "fields": layers.FIELDS}
    live.apply(flow | {"destinations": {"table": table}})
    live.write("in/all.csv", csv(*FOUR))
    live.run("inbound")
    live.write("in/all.csv", csv(*FOUR[1:]))
    assert deleted(predicted(live)) == ["1"]
    with closing(sqlite3.connect(tmp_path / "mart.db")) as mart:
        assert mart.execute("SELECT id FROM sales ORDER BY id").fetchall() == [(2,), (3,), (4,)]


@pytest.mark.parametrize("target", ["sales", "table"])
def test_records_that_delete_are_listed_if_their_row_is_there_and_stays_away(live, tmp_path, target):
    flow = layers.flow(to_store={"target": target})
    flow["connections"] = {"mart": {"url": f"sqlite:///{tmp_path}/mart.db"}}
    table = {"type": "sql", "connection": "mart", "table": "sales", "key": ["id"], "fields": layers.FIELDS}
    live.apply(flow | {"destinations": {"table": table}})
    live.write("in/1.csv", csv(*FOUR))
    live.run("inbound")
    live.write("in/2.csv", csv((2, "", "", "D"), (3, "", "", "D"), (3, "EU", 1), (9, "", "", "D")))
    part = live.result("run", "inbound", "--simulate", "--records", 2)
    assert part["deletions"] is None
    assert "which keys a request would delete" in part["notes"][0]
    assert deleted(predicted(live)) == ["2"]
    if target == "sales":
        assert sorted(sales(live)) == [1, 3, 4]
    else:
        with closing(sqlite3.connect(tmp_path / "mart.db")) as mart:
            assert mart.execute("SELECT id FROM sales ORDER BY id").fetchall() == [(1,), (3,), (4,)]


def test_a_dropped_key_that_was_never_stored_is_not_listed(live):
    live.apply(layers.flow(inbound={"dropped_keys": "remove", "filter": {"region": [{"low": "EU"}]}}))
    live.write("in/1.csv", csv(*FOUR[:2]))
    live.run("inbound")
    live.write("in/2.csv", csv((2, "US", 20), (4, "EU", 1), (4, "US", 1)))
    assert deleted(predicted(live)) == ["2"]
    assert sales(live) == {1: 10}


def test_records_wait_behind_a_reject_of_the_run_and_of_the_error_stack(live):
    live.apply(layers.flow(inbound=DELTA))
    live.write("in/1.csv", csv((1, "EU", 10), (1, "EU", "x"), (2, "EU", 20), (1, "EU", 12)))
    part = live.result("run", "inbound", "--simulate", "--records", 3)
    assert held(part) == []
    assert part["notes"] == ["Not covered: the records that would be held back in the rest of the source."]
    result = predicted(live)
    assert held(result) == [(2, 2, 5, {"id": "1"})]
    assert (result["records"]["rejected"], result["records"]["written"]) == (2, 2)
    assert result["effect"] == {"new": 2, "changed": 0, "deleted": 0}
    assert (sales(live), layers.stack(live)) == ({1: 10, 2: 20}, [("1", "x"), ("1", "12")])

    live.write("in/2.csv", csv((2, "EU", 21), (3, "US", 30), (1, "EU", 13)))
    printed = live.ok("run", "inbound", "--simulate")
    assert 'held back behind rejected ones: 1\n  Package 2, record 1: id "1"' in printed
    result = predicted(live)
    assert held(result) == [(2, 1, 4, {"id": "1"})]
    assert result["effect"] == {"new": 1, "changed": 1, "deleted": 0}
    assert sales(live) == {1: 10, 2: 21, 3: 30}
    assert layers.stack(live) == [("1", "x"), ("1", "12"), ("1", "13")]
