"""Deltas from stores that the first release has run. deltas/make_home.py tells their histories."""

import json
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from tests.support.installation import Installation
from tests.support.programs import wait_until
from tests.upgrades.deltas.make_home import HOME, KINDS, sales

SALES = {1: ("EU", 11), 2: ("US", 20), 3: ("EU", 30), 4: ("US", 40)}
ZONES = {"EU": "A", "US": "B"}


def of(history):
    return [f"{history}_{kind}" for kind in KINDS]


@pytest.fixture(scope="module")
def loadlight(tmp_path_factory):
    """Each history has loads of its own, so the tests share the home."""
    home = Installation(tmp_path_factory.mktemp("deltas"))
    home.ok("restore", HOME)
    with home.serving(), home.quick_commands():
        wait_until(lambda: verified(home), "the server's own verification")
        yield home


def verified(loadlight):
    sql = "SELECT result FROM loadlight_loads_backgroundtask WHERE kind = 'verify_earlier_loads' AND ended_at"
    with closing(sqlite3.connect(loadlight.home / "loadlight.sqlite3", timeout=30)) as database:
        return database.execute(sql).fetchall()


def marked(loadlight, history):
    found = json.loads(loadlight.command("status", "--json").stdout)["out_of_date"]
    differing = (each["load"] for each in found if "Earlier requests have left" in " ".join(each["reasons"]))
    return {load for load in differing if load.startswith(history)}


def green(loadlight, command, loads):
    for load in loads:
        request = loadlight.result(command, load)
        assert request["light"] == "green", (load, request["messages"])


def assert_right(loadlight, loads, records, zones=ZONES, factor=1):
    for load in loads:
        has_ids = load.endswith(("rows", "table"))
        sql = (
            f"SELECT {'id' if has_ids else 0}, zone, sum(amount) FROM {load} GROUP BY zone" + ", id" * has_ids
        )
        if load.endswith("table"):
            with closing(sqlite3.connect(loadlight.home / "files" / "outside.db")) as database:
                rows = database.execute(sql).fetchall()
        else:
            rows = loadlight.query(sql)
        due = Counter()
        for key, (region, amount) in records.items():
            due[key * has_ids, zones[region]] += amount * factor
        assert {(int(key), zone): float(total) for key, zone, total in rows if float(total)} == due, load


def test_an_intact_load_is_not_marked_and_then_reverses_and_follows(loadlight):
    assert marked(loadlight, "intact") == set()
    loadlight.run("sales", sales("1,US,12"))
    loadlight.run("zones", "region,zone\nEU,D\n")
    for load in of("intact"):
        held = loadlight.run(load)
        assert held["remedies"][0] == "Follow the lookups: rework such records"
        assert loadlight.decide(held["request"], "green")["light"] == "green"
    assert_right(loadlight, of("intact"), SALES | {1: ("US", 12)}, ZONES | {"EU": "D"})
    assert marked(loadlight, "intact") == set()
    loadlight.run("sales", sales("1,EU,11"))
    loadlight.run("zones", "region,zone\nEU,A\n")


@pytest.mark.parametrize(
    ("history", "zones", "factor"), [("stale", ZONES | {"EU": "C"}, 1), ("changed", ZONES, 2)]
)
def test_a_load_that_differs_is_marked_until_it_is_rebuilt(loadlight, history, zones, factor):
    loads = of(history)
    assert marked(loadlight, history) == set(loads)
    green(loadlight, "run", loads)
    assert marked(loadlight, history) == set(loads)
    green(loadlight, "rebuild", loads)
    assert_right(loadlight, loads, SALES, zones, factor)
    assert history not in loadlight.command("status").stdout


def test_a_corrected_record_whose_before_image_was_rejected(loadlight):
    """A target that adds has both its states. In the others, its before and after images still wait."""
    keyed = ["unlucky_rows", "unlucky_table"]
    adding = [load for load in of("unlucky") if load not in keyed]
    assert marked(loadlight, "unlucky") == set(adding)
    green(loadlight, "rebuild", adding)
    green(loadlight, "repost", keyed)
    assert_right(loadlight, of("unlucky"), {1: ("EU", 10), 2: ("US", 20)})
    assert marked(loadlight, "unlucky") == set()


def test_waiting_corrected_and_discarded_entries_are_no_difference(loadlight):
    loads = of("waiting")
    assert marked(loadlight, "waiting") == set()
    for load in loads:
        loadlight.ok("errors", load, "--where", "id=5", "--set", "amount=51")
    green(loadlight, "repost", loads)
    records = {1: ("EU", 10), 2: ("US", 15), 3: ("US", 14), 5: ("EU", 51)}
    assert_right(loadlight, loads, records)
    loadlight.run("waiting", sales("2,EU,21", "4,EU,44", "5,US,52", "6,US,16"))
    green(loadlight, "run", loads)
    assert_right(loadlight, loads, records | {2: ("EU", 21), 4: ("EU", 44), 5: ("US", 52), 6: ("US", 16)})
    assert not loadlight.query(" UNION ALL ".join(f"FROM {load}__errors" for load in loads))
