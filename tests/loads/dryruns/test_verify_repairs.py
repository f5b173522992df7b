"""Verify finds no difference where repairs, snapshots and reworks have left the right rows."""

import pytest

from etlapp.loads.error_stack import actions
from etlapp.loads.models import StackEntry
from tests.admin.zones import (
    CUBE,
    begin,
    both,
    green,
    into_sales,
    load,
    remove_rows,
    undo,
    zoned,
)
from tests.loads.dryruns.test_verify import STANDARD, verify
from tests.support import layers
from tests.support.layers import sales

pytestmark = pytest.mark.slow

APPEND = {"type": "append"}


def agrees(live, load="outbound"):
    result = verify(live, load)
    assert result["differences"] == []
    return " ".join(result["notes"])


def differing(live, load="outbound"):
    return [next(iter(each["key"].values())) for each in verify(live, load)["differences"]]


@pytest.mark.parametrize("store", [None, CUBE, APPEND])
def test_a_file_load_after_an_undo_a_removal_and_a_rebuild(live, store):
    live.apply(into_sales(store=store))
    load(live, (1, "EU", 10), (2, "US", 20), (3, "US", 30))
    wrong = load(live, (1, "EU", 99), (4, "EU", 40))
    undo(live, wrong)
    assert agrees(live, "inbound") == ""
    removal = remove_rows(live, "sales", "region=US")
    load(live, (3, "US", 31))
    assert f"removed are left out: {removal}." in agrees(live, "inbound")
    live.apply(into_sales(2, store))
    assert verify(live, "inbound")["differing_keys"]
    green(live, "rebuild", "inbound")
    agrees(live, "inbound")
    assert sales(live) == {"1": "20", "3": "62"}


@pytest.mark.parametrize("second", [None, STANDARD, APPEND])
def test_a_delta_from_a_store_after_a_removal_a_rework_and_a_rebuild(live, second):
    begin(live, zoned(second=second))
    remove_rows(live, "summary", "region=B")
    live.run("load_zones", "region,zone\nEU,C\nUS,D\n")
    assert "until the next delta has reworked them" in verify(live)["notes"][-1]
    both(live, (3, "US", 30))
    assert "have removed" in agrees(live)
    live.apply(zoned(2, second=second))
    assert len(differing(live)) == 2
    green(live, "rebuild", "outbound")
    agrees(live)


def test_history_that_is_kept_as_loaded_is_explained(live):
    begin(live, zoned(outbound={"lookups": "as_loaded"}))
    live.run("load_zones", "region,zone\nEU,C\n")
    both(live, (2, "US", 21))
    result = verify(live)
    assert result["differing_keys"] == 2
    assert "keeps history as it was loaded" in result["notes"][-1]


@pytest.mark.parametrize("store", [None, CUBE, APPEND])
def test_snapshots_under_several_filters(live, store):
    def snapshot(region, amount, factor=1):
        selection = {"region": [{"low": region}]} if region else {}
        live.apply(into_sales(factor, store, mode="snapshot", filter=selection))
        load(live, (1, "EU", amount), (2, "US", amount), (3, "AP", amount))

    for amount, region in enumerate(["", "EU", "US", "EU"], 1):
        snapshot(region, amount)
    assert sales(live) == {"1": "4", "2": "3", "3": "1"}
    agrees(live, "inbound")
    snapshot("US", 5, factor=2)
    assert sorted(differing(live, "inbound")) in (["1", "3"], ["AP", "EU"])


@pytest.mark.parametrize("mode", ["full", "snapshot"])
def test_a_load_that_was_rebuilt_from_its_source_store(live, mode):
    begin(live, zoned(outbound={"mode": mode}))
    load(live, (1, "EU", 11), (2, "US", 21))
    green(live, "rebuild", "outbound", "--where", "region=EU")
    assert layers.summary(live) == {"A": "11", "B": "20"}
    agrees(live)
    green(live, "rebuild", "outbound")
    agrees(live)


@pytest.mark.parametrize("second", [None, STANDARD, APPEND])
def test_records_that_were_corrected_or_discarded(live, second):
    flow = layers.flow(second=second, outbound={"on_error": "continue"})
    flow["transformations"]["to_summary"]["rules"]["amount"] = (
        "IF(amount > 99, SKIP_RECORD_AS_ERROR('No'), amount)"
    )
    live.apply(flow)
    both(live, (1, "EU", 10))
    both(live, (2, "EU", 200), (3, "US", 300))
    actions.correct("outbound", StackEntry.objects.filter(values__contains="200"), {"amount": "20"}, "ann")
    actions.discard("outbound", StackEntry.objects.filter(values__contains="300"), "ann", "Not ours")
    green(live, "repost", "outbound")
    assert (agrees(live), verify(live)["records"]["written"]) == ("", 2)


def test_a_delta_from_a_cube_into_a_keyed_target(live):
    live.apply(layers.flow(store=CUBE, second=STANDARD))
    both(live, (1, "EU", 10), (2, "US", 20))
    both(live, (1, "EU", 5), (2, "US", -20))
    assert (sales(live, "summary"), agrees(live)) == ({"1": "15"}, "")


def test_a_reworked_record_keeps_its_request(live):
    flow = zoned()
    flow["transformations"]["to_summary"]["end_routine"] = (
        "def end_routine(result_package, ctx):\n"
        '    result_package["amount"] += ctx.request\n    return result_package'
    )
    begin(live, flow)
    both(live, (3, "EU", 30))
    agrees(live)
