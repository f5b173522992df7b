"""An extractor that applies the load's filter itself."""

import pytest

from tests.loads.steps.safeguards.appended.test_inbound_layer import holds
from tests.support.layers import FIELDS, flow, sales
from tests.support.orders import code

FILTER = {"filter": {"region": [{"low": "EU"}], "id": [{"option": "LT", "low": "9"}]}}


def extracted(live, selected, region, **load):
    """Runs the load while row 1 has this region. `selected` gives the fields by which the code selects."""
    extractor = f"""
        def present(ctx):
            return (ctx.request or 0) + 1
        def extract(ctx):
            if "region" not in {selected} or "{region}" == "EU":
                yield {{"id": 1, "region": "{region}", "amount": 10}}
    """
    source = {"type": "python", "fields": FIELDS, "key": "id", "extractor": code(extractor)}
    content = flow(inbound=FILTER | load)
    content["sources"]["file"] = source | {"delta": {"type": "number"}}
    live.apply(content)
    return live.run("inbound")


@pytest.mark.parametrize("mode", ["delta", "full"])
def test_it_is_held_until_the_code_shows_the_rows_that_leave_the_filter(live, mode):
    assert extracted(live, "ctx.selections", "EU", mode=mode)["light"] == "green"
    request = extracted(live, "ctx.selections", "US", mode=mode, dropped_keys="remove")
    assert holds(request) == [("WATCH", 18, ["region"])]
    live.decide(request["request"], "red")
    request = extracted(live, "[ctx.selections['id']]", "US", mode=mode, dropped_keys="remove")
    assert (request["light"], sales(live)) == ("green", {})


def test_it_is_asked_once_whether_rows_can_leave(live):
    extracted(live, "ctx.selections", "EU")
    request = live.run("inbound")
    assert live.result("remedy", request["request"], 1)["light"] == "green"
    assert (live.run("inbound")["light"], sales(live)) == ("green", {"1": "10"})


def test_a_snapshot_removes_what_it_no_longer_gets(live):
    for region in ("EU", "US"):
        request = extracted(live, "ctx.selections", region, mode="snapshot")
    assert [hold[:2] for hold in holds(request)] == [("SNAPSHOT", 3)]
