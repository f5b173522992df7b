"""A record that moves to another source."""

import random
import time

import pytest

from etlapp.loads.models import LoadRequest, State
from etlapp.loads.models.requests import OPEN_STATES
from tests.loads.steps.safeguards.dropped.test_dropped_keys import deliver, is_verified, only, remedy
from tests.loads.steps.safeguards.dropped.test_snapshot_keys import database, holds, sql  # noqa: F401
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
    if not is_table:  # There and back twice is no collision of the two sources.
        items_after("cleared", [(1, "EU", 11)])
        items_after("open", [(1, "", "", "D")], [(1, "EU", 12)])
        assert items_after("cleared", [(1, "", "", "D")], [(1, "EU", 13)]) == {1: 13}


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


def two_systems(target, b_rules=RULES):
    file = layers.flow()["sources"]["file"]
    rules = {"a": RULES, "b": b_rules}
    return target | {
        "sources": {"erp_a": file, "erp_b": file},
        "transformations": {
            f"from_{name}": {"source": f"erp_{name}", "target": "items", "rules": rules[name]}
            for name in "ab"
        },
        "loads": {name: {"transformation": f"from_{name}"} for name in "ab"},
    }


def said(request, number):
    return [each["text"] for each in request["messages"] if (each["id"], each["number"]) == ("MERGE", number)]


@pytest.mark.parametrize("is_table", [False, True])
def test_two_sources_that_both_go_on_delivering_a_key_are_held_and_a_move_is_stated(live, database, is_table):  # noqa: F811
    table = {"type": "sql", "connection": "db", "table": "items", "key": ["id"], "fields": FIELDS}
    outside = {"connections": {"db": f"sqlite:///{database}"}, "destinations": {"items": table}}
    live.apply(two_systems(outside if is_table else {"stores": {"items": STANDARD}}))

    def run(load, *keys):
        """Key 1 collides, 2 has equal values, and 3 and 4 are missing from one delivery."""
        return live.run(load, csv(*((key, "EU", 5 if key == 2 or load == "a" else 7) for key in keys)))

    run("a", 1, 2, 3, 4)
    moved = run("b", 1, 2, 3, 4)
    assert said(moved, 3) == [
        'Overwrites values that a wrote from erp_a: 3 keys. For example: id "1"; id "3"; id "4".'
    ]
    between = [moved, run("b", 1, 2, 3), run("a", 1, 2, 4), run("a", 1, 2, 3, 4)]
    assert ([each["light"] for each in between], said(between[1], 3)) == (["green"] * 4, [])
    held = run("b", 1, 2, 3, 4)
    assert (holds(held), held["holds"][0]["examples"]) == ([("MERGE", 4, 1)], ['id "1"'])
    assert [remedy(live, held, 1)["light"], run("a", 1, 2, 3, 4)["light"]] == ["green", "green"]


def test_two_sources_of_the_same_data_stay_green_whichever_sees_a_change_first(live):
    live.apply(two_systems({"stores": {"items": STANDARD}}))
    # Key 1 changes once, 2 before each run, and 3 reaches b late.
    amounts = [(1, 1, 2), (1, 2, 1), (1, 3, 3), (2, 4, 2), (2, 5, 3), (2, 6, 3)]
    for load, each in zip("ababab", amounts, strict=True):
        request = live.run(load, csv(*((key, "EU", amount) for key, amount in enumerate(each, 1))))
        assert holds(request) == []


def test_loads_of_other_fields_stay_green_and_a_deletion_names_the_load_whose_fields_go(live):
    fields = FIELDS | {"system": "char(1)"}
    b_rules = {"id": "id", "region": "region", "system": "'b'"}
    flow = two_systems({"stores": {"items": STANDARD | {"fields": fields}}}, b_rules=b_rules)
    flow["transformations"]["from_a"]["rules"] = {"id": "id", "amount": "amount", "system": "'a'"}
    flow["loads"]["a"] |= {"mode": "snapshot", "max_deleted_percent": 100}
    live.apply(flow)
    runs = [live.run(load, csv((1, "EU", 1), (2, "EU", 2), (3, "EU", 3))) for load in "abab"]
    assert [(each["light"], said(each, 3)) for each in runs] == [("green", [])] * 4
    assert said(live.run("a", csv((2, "EU", 2), (3, "EU", 3))), 5) == [
        'Deletes whole rows, with the fields that b wrote and this load does not: 1 key. For example: id "1".'
    ]
    deleting = live.run("b", csv((1, "", "", "D"), (2, "", "", "D")))
    assert (deleting["light"], said(deleting, 5)[0].endswith('1 key. For example: id "2".')) == (
        "green",
        True,
    )


def test_a_row_stays_while_the_record_of_the_load_that_it_has_moved_to_waits_in_the_error_stack(live):
    flow = open_and_cleared({"stores": {"items": STANDARD | {"fields": FIELDS | {"amount": "dec(4,2)"}}}})
    flow["loads"]["from_cleared"]["on_error"] = "continue"
    live.apply(flow)
    live.run("from_cleared")
    live.run("to_open", csv((1, "EU", 10), (2, "EU", 20), (3, "EU", 30)))
    live.run("from_open")
    live.run("to_cleared", csv((1, "EU", 100), (2, "EU", 200)))
    live.run("to_cleared", csv((2, "", "", "D")))
    assert live.run("from_cleared")["records"]["rejected"] == 1
    live.run("to_open", csv((1, "", "", "D"), (2, "", "", "D")))
    assert (live.run("from_open")["light"], sales(live, "items")) == ("green", {"1": "10", "3": "30"})


def test_each_hold_that_offers_to_remove_rows_has_its_own_answer(live):
    live.apply(only("EU"))
    deliver(live, "2024-01", (1, "EU", 10), (2, "EU", 20), (3, "EU", 30))
    live.write("in/2024-01.csv", csv((2, "EU", 20), (3, "EU", 30)))
    held = deliver(live, "2024-02", (2, "US", 20))
    assert sorted(holds(held)) == [("DELTA", 16, 1), ("WATCH", 1, 1)]
    assert holds(remedy(live, held, 1)) == [("DELTA", 16, 1)]
    live.decide(held["request"], "green")
    assert sales(live) == {"1": "10", "3": "30"}
