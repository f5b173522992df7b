"""The effect shown before a decision, against sums worked out by hand and against publishing itself."""

import pytest

from etlapp.loads.jobs import background
from etlapp.loads.models import BackgroundTask
from tests.monitor.pages import orders, orders_flow, table_rows, words
from tests.support.data_files import data_files
from tests.support.programs import wait_until

pytestmark = pytest.mark.usefixtures("real_worker")


@pytest.fixture
def forecast(live, operator):
    def shown(request):
        assert request["state"] == "held"
        url = f"/monitor/{request['request']}/forecast/"
        assert url in operator.get(f"/monitor/{request['request']}/").text
        operator.get(url)
        wait_until(lambda: not BackgroundTask.objects.filter(ended_at=None).exists(), "the forecast")
        return operator.get(url)

    return shown


def test_rows_and_amounts_by_currency_are_foreseen_and_nothing_is_written(live, operator, forecast):
    live.apply(orders_flow(mode="snapshot"))
    live.run("load_orders", orders("a,10,5.00,EUR", "b,10,7.25,EUR", "c,10,1000.00,USD", "d,10,3.00,GBP"))
    held = live.run("load_orders", orders("a,10,5.00,EUR", "b,20,2.00,USD", "d,10,3.00,GBP", "e,10,0.10,EUR"))
    files = data_files()

    shown = forecast(held)

    assert "New rows 1 Changed 1 Deleted 1" in words(shown)
    assert table_rows(shown) == ["AMOUNT EUR 12.25 -7.15 5.10", "AMOUNT USD 1,000.00 -998.00 2.00"]
    assert data_files() == files
    assert BackgroundTask.objects.count() == 1
    live.decide(held["request"], "green")
    assert "1 new, 1 changed and 1 deleted" in words(operator.get(f"/monitor/{held['request']}/"))
    assert not operator.get(f"/monitor/{held['request']}/forecast/").content


def test_requests_ahead_count_as_published_until_they_are_set_red(live, forecast):
    live.apply(orders_flow(mode="snapshot"))
    first = live.run("load_orders", orders("a,20,5.00,EUR", "b,10,7.00,EUR"))
    second = live.run("load_orders", orders("a,20,6.00,EUR"))
    shown = forecast(second)
    assert "New rows 0 Changed 1 Deleted 1" in words(shown)
    assert table_rows(shown) == ["AMOUNT EUR 12.00 -6.00 6.00"]
    assert f"takes request {first['request']}, ahead in line" in words(shown)
    live.decide(first["request"], "red")
    shown = forecast(second)
    assert table_rows(shown) == ["AMOUNT EUR 0.00 +6.00 6.00"]
    assert "ahead in line" not in words(shown)


def test_records_held_back_behind_a_rejected_one_are_left_out(live, forecast):
    live.apply(orders_flow(on_error="review"))
    shown = forecast(live.run("load_orders", orders("a,10,bad,EUR", "b,10,1.00,EUR", "a,10,50.00,EUR")))
    assert table_rows(shown) == ["AMOUNT EUR 0.00 +1.00 1.00"]


@pytest.mark.parametrize(
    ("store", "rows"),
    [
        ({"type": "cube", "key": ["ID", "DIVISION", "CUR"]}, "New rows 1 Changed 1 Deleted 1"),
        ({"type": "append", "key": []}, "New rows 4 Changed 0 Deleted 0"),
        ({"type": "standard", "activation": "manual"}, "New rows 1 Changed 2 Deleted 0"),
    ],
    ids=["cube", "append", "manual"],
)
def test_each_kind_of_store_has_its_own_effect(live, forecast, store, rows):
    flow = orders_flow()
    flow["stores"]["orders"] |= store
    live.apply(flow)
    live.run("load_orders", orders("a,10,5.00,EUR", "b,10,7.00,EUR"))
    more = orders("a,10,-5.00,EUR", "b,10,1.00,EUR", "c,20,2.00,EUR", "c,20,3.00,EUR")
    shown = forecast(live.run("load_orders", more))
    assert rows in words(shown)
    totals = "12.00 -13.00 -1.00" if "activation" in store else "12.00 +1.00 13.00"
    assert table_rows(shown) == [f"AMOUNT EUR {totals}"]


def test_a_publication_that_would_fail_says_why(live, forecast):
    flow = orders_flow()
    flow["transformations"]["to_orders"]["rules"]["AMOUNT"] = {"formula": "AMOUNT", "aggregation": "sum"}
    live.apply(flow)
    held = live.run("load_orders", orders(*[f"a,20,{'9' * 18}.00,EUR"] * 2))
    shown = words(forecast(held))
    assert "Publishing would fail" in shown
    live.refused("decide", held["request"], "green", "--reason", "To compare")
    assert live.show(held["request"])["first_error"] in shown


def test_a_destination_shows_what_is_sent_and_a_cancelled_forecast_starts_again(live, operator, forecast):
    flow = orders_flow()
    fields = flow.pop("stores")["orders"]["fields"]
    live.apply(flow | {"destinations": {"orders": {"type": "file", "path": "out.csv", "fields": fields}}})
    held = live.run("load_orders", orders("a,20,5.00,EUR", "a,10,7.00,EUR"))
    operator.get(f"/monitor/{held['request']}/forecast/")
    background.cancel(BackgroundTask.objects.get(), "olga")
    shown = forecast(held)
    assert "Rows written 2" in words(shown)
    assert table_rows(shown) == ["AMOUNT EUR 12.00"]
    assert not (live.folder / "out.csv").exists()
