"""Simulations and forecasts of what takes earlier rows back."""

import pytest

from etlapp.loads.dryruns.forecast.starting import forecast_for
from etlapp.loads.models import Contributions, LoadRequest
from etlapp.terminal.requests import result_of
from tests.admin.zones import CUBE, begin, into_sales, load, zoned
from tests.support import orders
from tests.support.layers import csv

pytestmark = pytest.mark.slow

BY_ZONE = {"type": "standard", "key": ["region", "id"]}


def simulated(live, load="outbound", *more):
    return live.result("run", load, "--simulate", "--records", "all", *more)


def effect_of(request):
    done = LoadRequest.objects.get(pk=request["request"]).activation
    return {"new": done.new, "changed": done.changed, "deleted": done.deleted}


def movements(number):
    found = result_of(forecast_for(LoadRequest.objects.get(pk=number), "ann"))
    return [(each["before"], each["after"]) for each in found["movements"]]


def test_a_delta_shows_its_reworks_and_the_rows_that_leave(live):
    begin(live, zoned(second=BY_ZONE))
    load(live, (2, "", "", "D"), (3, "US", 30))
    live.run("load_zones", "region,zone\nEU,C\n")
    result, real = simulated(live), live.run("outbound")
    assert result["deletions"]["keys"] == [{"region": "A", "id": "1"}, {"region": "B", "id": "2"}]
    assert result["effect"] == effect_of(real) == {"new": 2, "changed": 0, "deleted": 2}
    assert (result["records"], result["notes"]) == (real["records"], [])


def test_a_reworked_record_runs_as_its_first_request(live):
    flow = zoned()
    flow["transformations"]["to_summary"] |= {"start_routine": orders.start_routine("print(ctx.request)")}
    first = begin(live, flow)
    live.run("load_zones", "region,zone\nEU,C\n")
    assert simulated(live)["printed"].split()[0] == str(first)


def test_a_first_restatement_is_yellow_in_the_simulation_and_forecast_by_its_difference(live):
    flow = zoned()
    del flow["loads"]["outbound"]["lookups"]
    begin(live, flow)
    load(live, (2, "US", 25))
    live.run("load_zones", "region,zone\nEU,C\n")
    assert simulated(live)["light"] == "yellow"
    assert movements(live.run("outbound")["request"]) == [("30.00", "35.00")]


def test_without_contributions_the_images_go_through_the_rules(live):
    begin(live, zoned(second=BY_ZONE))
    load(live, (1, "EU", 11), (2, "", "", "D"))
    Contributions.objects.all().delete()
    result = simulated(live)
    assert result["effect"] == {"new": 0, "changed": 1, "deleted": 1}
    assert "Before images went through the rules" in result["notes"][0]
    assert not Contributions.objects.exists()


@pytest.mark.parametrize("store", [CUBE, {"type": "append"}])
def test_a_snapshot_shows_the_rows_that_it_replaces(live, store):
    live.apply(into_sales(store=store, mode="snapshot"))
    load(live, (1, "EU", 10), (2, "US", 20))
    file = live.write("next.csv", csv((1, "EU", 10), (2, "US", 21)))
    result = simulated(live, "inbound", "--file", file)
    assert "It replaces 2 rows that this load wrote before." in [each["text"] for each in result["messages"]]
    assert result["effect"] == effect_of(live.run("inbound", file))


def test_the_forecast_of_a_snapshot_replaces_the_held_one_before_it(live):
    flow = into_sales(store=CUBE, mode="snapshot")
    flow["transformations"]["to_sales"]["start_routine"] = orders.start_routine('ctx.monitor.warning("Look")')
    live.apply(flow)
    live.run("inbound", csv((1, "EU", 10)))
    second = live.run("inbound", csv((1, "EU", 12)))
    assert movements(second["request"]) == [("10.00", "12.00")]
