"""A full load brings the rows, and an init without data sets the pointer, with or without a change."""

import gc
import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest
from django.utils import timezone

from etlapp.admin.housekeeping.expiry import expire_packages
from etlapp.loads.models import Retention
from tests.databases import shop
from tests.loads.steps.safeguards.dropped.test_stale_rows import BY_ID, deliver, remedied
from tests.support import layers

pytestmark = pytest.mark.slow

ORDERS = ["init change full", "full change init", "init full change", "full init change"]


def start(live, order, load, change):
    steps = {"init": ("run", load, "--no-data"), "full": ("run", "whole")}
    for step in order.split():
        if step == "expire":
            expire_packages(Retention(), timezone.now() + timedelta(400))
        else:
            live.ok(*steps[step]) if step in steps else change()
    return live.run(load)


def settle(live, order, request):
    if order.endswith("change"):
        assert request["state"] == "published"
        return
    assert [(hold["id"], hold["number"]) for hold in request["holds"]] == [("POINTER", 6)]
    assert (remedied(live, request, 1), remedied(live, request, 1)) == ("held", "published")


def apply(live, flow, transformation, **settings):
    flow["loads"]["whole"] = {"transformation": transformation, "mode": "full"} | settings
    live.apply(flow)


@pytest.mark.parametrize("order", ORDERS[:3])
def test_a_change_of_a_store_counts_once(live, order):
    apply(live, layers.flow(), "to_summary")
    deliver(live, a={1: 10, 2: 20})
    settle(live, order, start(live, order, "outbound", lambda: deliver(live, b={2: 25, 3: 5})))
    assert layers.summary(live) == {"EU": "40"}


def test_a_change_outside_the_filter_of_the_full_load_is_the_deltas_own(live):
    apply(live, layers.flow(), "to_summary", filter={"id": [{"sign": "I", "option": "EQ", "low": "1"}]})
    deliver(live, a={1: 10})
    request = start(live, ORDERS[0], "outbound", lambda: deliver(live, b={3: 5}))
    assert (request["state"], layers.summary(live)) == ("published", {"EU": "15"})


@pytest.mark.parametrize(
    ("order", "delta"),
    [*((order, shop.NUMBER | {"image": "additive"}) for order in ORDERS), (ORDERS[0], shop.TRIGGER)],
)
def test_a_new_row_of_a_table_counts_once(live, lite, order, delta):
    shop.orders(lite, (1, 10))
    apply(live, shop.flow(lite.url, delta, copy="append"), "copy")
    settle(live, order, start(live, order, "copy", lambda: lite.insert("orders", (2, 5))))
    assert (live.run("copy")["state"], live.query("SELECT sum(amount) FROM copy")) == (
        "published",
        [("15.00",)],
    )


@pytest.mark.parametrize("order", ORDERS[1::2])
def test_a_file_that_came_after_the_full_load_is_not_passed_over(live, order):
    apply(live, layers.flow(store={"type": "append", "key": []}), "to_sales")
    (live.folder / "in").mkdir()
    live.write("in/a.csv", layers.csv((1, "EU", 10)))
    request = start(live, order, "inbound", lambda: live.write("in/b.csv", layers.csv((2, "EU", 5))))
    if order == ORDERS[1]:
        assert [(hold["id"], hold["number"]) for hold in request["holds"]] == [("POINTER", 6)]
        live.decide(request["request"], "red")
        live.ok("delete", request["request"] - 2, "--yes")
        live.ok("pointer", "inbound", "--reset", "--yes")
        live.ok("run", "inbound")
    assert layers.sales(live) == {"1": "10", "2": "5"}


@pytest.mark.parametrize("order", ORDERS[:2])
def test_a_delta_by_time_goes_by_the_times_that_the_full_load_has_read(live, lite, order):
    lite("CREATE TABLE orders (id INTEGER PRIMARY KEY, amount DECIMAL(15,2), at TIMESTAMP)")
    lite.insert("orders", (1, 10, "2020-01-01 10:00:00"))
    flow = shop.flow(lite.url, {"type": "timestamp", "field": "at", "image": "additive"}, copy="append")
    flow["sources"]["orders"]["fields"] = shop.FIELDS | {"at": "timestamp"}
    apply(live, flow, "copy")
    at = "2999-01-01 10:00:00" if order == ORDERS[0] else "2020-01-02 10:00:00"
    request = start(live, order, "copy", lambda: lite.insert("orders", (2, 5, at)))
    assert [(hold["id"], hold["number"]) for hold in request["holds"]] == [("POINTER", 6)]
    live.decide(request["request"], "green")
    assert live.run("copy")["state"] == "published"


EXTRACTOR = """
from sqlalchemy import text

def present(ctx):
    return ctx.connection.scalar(text("SELECT max(id) FROM orders"))

def extract(ctx):
    query = text("SELECT * FROM orders WHERE id > :after AND id <= :up_to")
    yield from ctx.connection.execute(query, {"after": ctx.delta_from or 0, "up_to": ctx.delta_to or 999})
"""
INSERT, UPDATE = "INSERT INTO orders VALUES (500, 5), (900, 1)", "UPDATE orders SET amount = 7 WHERE id = 1"
DELETE = "DELETE FROM orders WHERE id = 1"


def orders(live, lite, source, store, **settings):
    shop.orders(lite, (1, 10), (2, 20))
    flow = shop.flow(lite.url, shop.TRIGGER if source == "trigger" else shop.NUMBER, copy=store)
    if source == "extractor":
        del flow["sources"]["orders"]["table"]
        delta = {"type": "number", "lower": 0, "upper": 0}
        flow["sources"]["orders"] |= {"type": "python", "extractor": EXTRACTOR, "delta": delta}
    flow["loads"]["copy"] |= settings
    apply(live, flow, "copy", **settings)


def holds(request):
    return [(hold["id"], hold["number"]) for hold in request["holds"]]


def total(live):
    return float(live.query("SELECT sum(amount) FROM copy")[0][0])


@pytest.mark.parametrize(
    ("source", "store", "order", "change", "remedies", "expected"),
    [
        ("trigger", "append", "full change init", INSERT, 2, 36),
        ("trigger", "standard", "full change init", DELETE, 2, 20),
        ("trigger", "standard", "full init expire change", DELETE, 0, 20),
        ("trigger", "standard", "full change full init", UPDATE, 0, 27),
        ("trigger", "append", "full init change", UPDATE, 0, 37),
        ("extractor", "append", "full change init", INSERT, 2, 36),
        ("extractor", "append", "init change full", INSERT, 2, 36),
        ("extractor", "append", "full init change", INSERT, 0, 36),
        ("number", "standard", "full change init", INSERT, 1, 36),
        ("number", "append", "full expire change init", INSERT, 2, 36),
    ],
)
def test_each_change_arrives_once(live, lite, source, store, order, change, remedies, expected):
    orders(live, lite, source, store)
    request = start(live, order, "copy", lambda: lite(change))
    assert holds(request) == [("POINTER", 6)] * bool(remedies)
    assert [remedied(live, request, 1) for _ in range(remedies)][-1:] in ([], ["published"])
    assert (live.run("copy")["state"], total(live)) == ("published", expected)


def test_what_cannot_be_known_is_asked_once(live, lite):
    orders(live, lite, "trigger", "append")
    request = start(live, "full expire init change", "copy", lambda: lite(INSERT))
    assert "cannot tell whether orders has changed" in str(request["holds"])
    live.decide(request["request"], "green")
    assert (live.run("copy")["state"], total(live)) == ("published", 36)


@pytest.mark.parametrize(("row", "is_held"), [(1, False), (2, True)])
def test_a_row_that_has_left_the_filter_is_a_change(live, lite, row, is_held):
    orders(live, lite, "trigger", "standard", filter={"amount": [{"sign": "I", "option": "GT", "low": "15"}]})
    change = f"UPDATE orders SET amount = 3 WHERE id = {row}"
    assert holds(start(live, ORDERS[1], "copy", lambda: lite(change))) == [("POINTER", 6)] * is_held


@pytest.mark.parametrize("amount", [10, 11])
def test_a_file_that_was_written_again_is_compared_by_its_records(live, amount):
    apply(live, layers.flow(), "to_sales")
    (live.folder / "in").mkdir()
    live.write("in/a.csv", layers.csv((1, "EU", 10)))
    request = start(live, ORDERS[1], "inbound", lambda: live.write("in/a.csv", layers.csv((1, "EU", amount))))
    assert holds(request) == [("POINTER", 6)] * (amount != 10)
    if request["holds"]:
        remedied(live, request, 1)
    assert layers.sales(live) == {"1": str(amount)}


def test_a_change_of_a_store_reaches_a_target_that_is_overwritten(live):
    apply(live, layers.flow(second=BY_ID), "to_summary")
    deliver(live, a={1: 10})
    request = start(live, ORDERS[1], "outbound", lambda: deliver(live, b={1: 25}))
    assert (holds(request), remedied(live, request, 1)) == ([("POINTER", 6)], "published")
    assert layers.sales(live, "summary") == {"1": "25"}


def test_an_init_without_data_leaves_no_extractor_on_the_sources_database(live, lite):
    orders(live, lite, "extractor", "append")
    gc.disable()  # Collecting the reader would close it too, at some time.
    try:
        live.ok("run", "copy", "--no-data")
        with closing(sqlite3.connect(lite.url.removeprefix("sqlite:///"), timeout=0)) as database:
            database.execute("BEGIN EXCLUSIVE")
            assert database.in_transaction
    finally:
        gc.enable()


def test_an_extractors_numbers_that_start_again_are_added_once(live, lite):
    orders(live, lite, "extractor", "append")
    live.ok("run", "copy")
    lite("DELETE FROM orders")
    lite("INSERT INTO orders VALUES (1, 5)")
    request = live.run("copy")
    assert holds(request) == [("DELTA", 15)]
    assert remedied(live, request, 1) == "published"
    assert (live.run("copy")["state"], total(live)) == ("published", 35)
