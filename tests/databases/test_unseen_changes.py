"""Changes of a table that a delta does not carry into its target hold the request."""

import pytest

from etlcore.remedies import START_ANEW
from tests.databases.shop import FIELDS, NUMBER, TRIGGER, flow, orders
from tests.databases.test_requests import ids, said
from tests.support.workbench import activate

pytestmark = pytest.mark.slow

BY_VERSION = {"type": "number", "field": "version"}


def regional(lite, delta, **regions):
    """A load for each region, all into one store."""
    lite("CREATE TABLE orders (id INTEGER PRIMARY KEY, amount TEXT, region TEXT, version INTEGER)")
    lite.insert("orders", (1, 10, "EU", 1), (2, 20, "EU", 2), (3, 30, "US", 3))
    content = flow(lite.url, delta)
    source = content["sources"]["orders"]
    source["fields"] = source["fields"] | {"region": "char(2)", "version": "int"}
    load = content["loads"].pop("copy")
    content["loads"] = {name: load | {"filter": {"region": [{"low": low}]}} for name, low in regions.items()}
    return content


def holds(request):
    return [(each["id"], each["number"]) for each in request["messages"] if each["type"] == "W"]


@pytest.mark.parametrize("delta", [TRIGGER, BY_VERSION])
def test_a_row_that_leaves_the_filter_holds_the_delta_until_an_init_removes_it(live, lite, delta):
    live.apply(regional(lite, delta, eu="EU"))
    live.run("eu")
    lite("UPDATE orders SET amount = 'bad', version = 4 WHERE id = 3")
    assert live.run("eu")["light"] == "green"
    lite("UPDATE orders SET region = 'US', amount = 'bad', version = 5 WHERE id = 1")
    held = live.run("eu")
    assert (held["state"], holds(held)) == ("held", [("WATCH", 1)])
    assert 'copy keeps the row id "1"' in said(held)
    [init] = (place for place, text in enumerate(held["remedies"], 1) if text.startswith(START_ANEW.label))
    assert "If old rows have been purged" in held["remedies"][init - 1]
    assert holds(live.result("remedy", held["request"], init)) == [("SNAPSHOT", 6)]
    live.ok("remedy", held["request"], 1)
    assert (live.run("eu")["light"], ids(live)) == ("green", [2])


def test_a_row_that_was_kept_or_is_another_loads_holds_nothing(live, lite):
    live.apply(regional(lite, BY_VERSION, eu="EU", us="US"))
    live.run("eu"), live.run("us")
    lite("UPDATE orders SET region = 'US', version = 4 WHERE id = 1")
    assert [live.run(load)["light"] for load in ("us", "eu")] == ["green", "green"]
    lite("UPDATE orders SET region = 'JP', version = 5 WHERE id = 2")
    held = live.run("eu")
    assert holds(held) == [("WATCH", 1)]
    live.decide(held["request"], "green")
    assert (live.run("eu")["light"], ids(live)) == ("green", [1, 2, 3])


def test_a_row_that_leaves_the_filter_and_would_stay_in_a_table_holds_the_delta(live, lite, tmp_path):
    content = regional(lite, TRIGGER, eu="EU")
    content["connections"]["mart"] = {"url": f"sqlite:///{tmp_path}/mart.db"}
    table = content["stores"].pop("copy") | {"type": "sql", "connection": "mart", "table": "copy"}
    live.apply(content | {"destinations": {"copy": table}})
    live.run("eu")
    lite("UPDATE orders SET region = 'JP' WHERE id <> 2")
    held = live.run("eu")
    assert (holds(held), 'id "1"' in said(held)) == ([("WATCH", 1)], True)


def test_numbers_that_start_again_hold_the_delta_until_an_init_reads_them(live, lite):
    orders(lite, (501, 10))
    live.apply(flow(lite.url, NUMBER))
    live.run("copy")
    lite("DELETE FROM orders")
    assert live.run("copy")["light"] == "green"
    lite.insert("orders", (1, 5))
    held = live.run("copy")
    assert holds(held) == [("DELTA", 15)]
    assert holds(live.result("remedy", held["request"], 1)) == [("SNAPSHOT", 6)]
    live.ok("remedy", held["request"], 2)
    assert (live.run("copy")["light"], ids(live)) == ("green", [1, 501])


def test_a_refilled_table_that_has_grown_past_the_pointer_holds_a_delta_that_adds(live, lite):
    orders(lite, (1, 10), (2, 20))
    live.apply(flow(lite.url, NUMBER | {"image": "additive"}, copy="cube"))
    live.run("copy")
    lite("DELETE FROM orders")
    lite.insert("orders", (1, 1), (2, 2), (3, 4))
    held = live.run("copy")
    assert holds(held) == [("DELTA", 15)]
    live.decide(held["request"], "green")
    assert live.run("copy")["light"] == "green"


def versioned(live, lite, kind):
    lite("CREATE TABLE orders (id INTEGER PRIMARY KEY, amount TEXT, version INTEGER)")
    content = flow(lite.url, BY_VERSION | ({"image": "additive"} if kind == "cube" else {}), copy=kind)
    content["sources"]["orders"]["fields"] = FIELDS | {"version": "int"}
    live.apply(content)


@pytest.mark.parametrize(("kind", "count"), [("standard", 200), ("cube", 200), ("cube", 20)])
def test_a_refilled_table_is_read_from_the_start_beside_what_is_loaded(live, lite, kind, count):
    versioned(live, lite, kind)
    lite.insert("orders", *((number, 1, number) for number in range(1, 151)))
    live.run("copy")
    lite("DELETE FROM orders")
    lite.insert("orders", *((1000 + number, 1, number) for number in range(1, count + 1)))
    held = live.run("copy")
    assert holds(held) == [("DELTA", 15)]
    assert live.result("remedy", held["request"], len(held["remedies"]))["light"] == "green"
    lite.insert("orders", (5000, 1, count + 1))
    assert live.run("copy")["light"] == "green"
    assert live.query("SELECT sum(amount) FROM copy") == [(f"{151 + count}.00",)]


def test_a_refill_is_also_noticed_where_the_number_is_the_key(live, lite):
    orders(lite, *((number, 1) for number in range(1, 151)))
    live.apply(flow(lite.url, NUMBER))
    live.run("copy")
    lite("UPDATE orders SET amount = 3 WHERE id IN (49, 50, 150)")
    assert live.run("copy")["light"] == "green"
    lite("DELETE FROM orders")
    lite.insert("orders", *((number, 2) for number in range(1, 201)))
    assert holds(live.run("copy")) == [("DELTA", 15)]


def test_ordinary_changes_of_the_newest_rows_are_no_refill(live, lite):
    versioned(live, lite, "standard")
    lite.insert("orders", *((number, 1, number) for number in range(1, 151)))
    live.run("copy")
    for change in (
        "UPDATE orders SET amount = 2, version = 151 WHERE id = 150",
        "DELETE FROM orders WHERE id = 150",
        "REPLACE INTO orders VALUES (200, 1, 150)",
        "UPDATE orders SET id = 201 WHERE id = 200",
        "UPDATE orders SET version = version + 150",
        "DELETE FROM orders WHERE version < 300",
    ):
        lite(change)
        assert live.run("copy")["light"] == "green", change
    assert ids(live) == [*range(1, 151), 200, 201]


def test_set_green_a_delta_goes_on_after_the_highest_number_that_is_left(live, lite):
    orders(lite, (1, 10), (2, 20), (3, 30))
    live.apply(flow(lite.url, NUMBER | {"image": "additive"}, copy="cube"))
    live.run("copy")
    lite("DELETE FROM orders WHERE id > 1")
    held = live.run("copy")
    assert (holds(held), held["remedies"]) == ([("DELTA", 15)], [])
    live.decide(held["request"], "green")
    lite.insert("orders", (2, 5))
    assert live.run("copy")["light"] == "green"
    assert live.query("SELECT sum(amount) FROM copy") == [("65.00",)]


@pytest.mark.parametrize(("remedy", "left"), [(1, [3]), (2, [1, 2, 3])])
def test_a_deletion_holds_a_trigger_delta_until_a_remedy_says_what_becomes_of_it(live, lite, remedy, left):
    orders(lite, (1, 10), (2, 20))
    live.apply(flow(lite.url, {"type": "trigger"}))
    live.run("copy")
    lite.insert("orders", (3, 30))
    assert live.run("copy")["light"] == "green"
    lite("DELETE FROM orders WHERE id = 2")
    held = live.run("copy")
    assert (holds(held), 'id "2"' in said(held)) == ([("TRIGGER", 6)], True)
    assert live.result("remedy", held["request"], remedy)["light"] == "green"
    lite("DELETE FROM orders WHERE id = 1")
    assert (live.run("copy")["light"], ids(live)) == ("green", left)


def test_the_form_of_a_source_keeps_what_becomes_of_deleted_rows(live, lite, admin_client):
    orders(lite)
    live.apply(flow(lite.url, {"type": "trigger"}))
    for chosen in ("true", "false", ""):
        activate(admin_client, "/sources/orders/", delta_read_deleted=chosen)
        assert activate(admin_client, "/sources/orders/").url == "/sources/orders/"
        lines = [line.strip() for line in live.ok("export").splitlines() if "read_deleted" in line]
        assert [f"read_deleted: {chosen}" in line for line in lines] == ([True] if chosen else [])
