"""A record that moves to another source."""

import random
import time

import pytest

from etlapp.loads.models import LoadRequest, State
from etlapp.loads.models.requests import OPEN_STATES
from tests.loads.test_dropped_keys import is_verified
from tests.loads.test_snapshot_keys import database, holds, sql  # noqa: F401
from tests.support import layers
from tests.support.layers import FIELDS, RULES, csv, sales

STANDARD = {"type": "standard", "key": ["id"], "fields": FIELDS}


def open_and_cleared(target):
    flow = layers.flow()
    return target | {
        "sources": flow["sources"],
        "stores": {"open": STANDARD, "cleared": STANDARD} | target.get("stores", {}),
        "transformations": {
            f"{way}_{name}": {"source": source, "target": to, "rules": RULES}
            for name in ("open", "cleared")
            for way, source, to in (("to", "file", name), ("from", name, "items"))
        },
        "loads": {
            f"{way}_{name}": {"transformation": f"{way}_{name}", "mode": mode}
            for name in ("open", "cleared")
            for way, mode in (("to", "full"), ("from", "delta"))
        },
    }


@pytest.mark.parametrize("is_table", [False, True])
def test_a_record_that_moves_between_two_stores_stays_in_their_target(live, database, is_table):  # noqa: F811
    table = {"type": "sql", "connection": "db", "table": "items", "key": ["id"], "fields": FIELDS}
    outside = {"connections": {"db": f"sqlite:///{database}"}, "destinations": {"items": table}}
    live.apply(open_and_cleared(outside if is_table else {"stores": {"items": STANDARD}}))

    def items_after(store, *files):
        for rows in files:
            live.run(f"to_{store}", csv(*rows))
        assert live.run(f"from_{store}")["light"] == "green"
        query = "SELECT CAST(id AS INT), CAST(CAST(amount AS REAL) AS INT) FROM items"
        return {
            int(key): int(amount) for key, amount in (sql(database, query) if is_table else live.query(query))
        }

    items_after("open", [(1, "EU", 10), (2, "EU", 20), (3, "EU", 5)])
    items_after("cleared", [(2, "EU", 22)])
    changes = [(2, "EU", 21)], [(2, "", "", "D"), (3, "", "", "D")]
    assert items_after("open", *changes) == {1: 10, 2: 22}
    assert is_table or is_verified(live, "from_open")
    assert items_after("cleared", [(2, "", "", "D")]) == {1: 10}


def by_region(**settings):
    flow = layers.flow(second=STANDARD, outbound=settings)
    load = flow["loads"].pop("outbound")
    flow["loads"] |= {name: load | {"filter": {"region": [{"low": name.upper()}]}} for name in ("eu", "us")}
    return flow


def test_a_record_that_moves_between_the_filters_of_two_deltas_stays_with_the_one_that_has_delivered_it(live):
    live.apply(by_region())

    def summary_after(order, *files):
        for rows in files:
            live.run("inbound", csv(*rows))
        assert [live.run(name)["light"] for name in order] == ["green", "green"]
        return sales(live, "summary")

    summary_after(["eu", "us"], [(1, "EU", 10), (2, "US", 20), (3, "EU", 30)])
    there = [(1, "", "", "D"), (2, "EU", 21), (3, "US", 31)]
    back = [(1, "US", 11), (2, "US", 22)]
    assert summary_after(["us", "eu"], there, back) == {"1": "11", "2": "22", "3": "31"}

    live.run("inbound", csv((1, "", "", "D"), (2, "EU", 23)))
    live.run("inbound", csv((1, "EU", 12)))
    assert live.run("eu")["light"] == "green"
    assert summary_after(["us", "eu"], [(4, "EU", 40)]) == {"1": "12", "2": "23", "3": "31", "4": "40"}


@pytest.mark.parametrize(("seed", "is_stepping"), [(1, False), (2, True)])
def test_two_filters_equal_a_full_load_in_any_order_of_activations_and_runs(live, seed, is_stepping):
    live.apply(by_region(request_by_request=is_stepping))
    chance, amounts, keys = random.Random(seed), {}, range(1, 301)

    def activate():
        rows = [
            (key, chance.choice(["EU", "US"]), chance.randint(1, 999), chance.choice(["", "", "D"]))
            for key in chance.sample(keys, 150)
        ]
        assert live.run("inbound", csv(*rows))["light"] == "green"
        for key, _, amount, mode in rows:
            amounts[key] = None if mode else amount

    def catch_up(load):
        live.run(load)
        while request := LoadRequest.objects.filter(state__in=OPEN_STATES).first():
            if request.state == State.HELD:  # A row has left, and the other load has yet to take it.
                warnings = request.message_counts.filter(type="W").values_list("message_id", "number")
                assert set(warnings) == {("WATCH", 1)}
                live.decide(request.pk, "green")
            time.sleep(0.05)

    activate(), catch_up("eu"), catch_up("us")
    for _ in range(3):
        for load in chance.sample(["eu", "us"], 2):
            for _ in range(chance.randint(1, 2)):
                activate()
            catch_up(load)
    catch_up("eu"), catch_up("us")
    expected = {str(key): str(amount) for key, amount in amounts.items() if amount}
    assert sales(live, "summary") == expected
