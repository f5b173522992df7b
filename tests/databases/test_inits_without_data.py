"""A full load brings the rows, and an init without data sets the pointer, with or without a change."""

import pytest

from tests.databases import shop
from tests.loads.test_stale_rows import deliver, remedied
from tests.support import layers

ORDERS = ["init change full", "full change init", "init full change", "full init change"]


def start(live, order, load, change):
    steps = {"init": ("run", load, "--no-data"), "full": ("run", "whole")}
    for step in order.split():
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
