import json

import pytest
from django.urls import reverse

from etlapp.loads.dryruns.verification.starting import Verify
from etlapp.loads.error_stack import actions
from etlapp.loads.models import BackgroundTask, LoadRequest, StackEntry, StoreVersion
from etlapp.loads.requests import lifecycle
from etlapp.loads.warehouse import storage
from tests.support import layers, orders
from tests.support.layers import csv, sales

STANDARD = {"type": "standard", "key": ["id"]}
SORTING = 'return source_package.sort_values("amount")'


def verify(live, load="outbound"):
    done = live.command("verify", load, "--json")
    assert done.stdout, done.stderr
    result = json.loads(done.stdout)
    assert done.returncode == (0 if result["ok"] else 1)
    return result


def routine(body):
    return {"start_routine": orders.start_routine(body)}


def delta(live, *rows):
    live.run("inbound", csv(*rows))
    request = live.run("outbound")
    return live.decide(request["request"], "green") if request["light"] == "yellow" else request


def activate_10_30_25(live, body):
    live.apply(layers.flow(second=STANDARD, onward=routine(body)))
    live.run("outbound")
    for amount in (10, 30, 25):
        live.run("inbound", csv((1, "EU", amount)))
    assert live.run("outbound")["light"] == "green"


@pytest.mark.parametrize("start", ["", "ctx.keep_order()\n"])
def test_10_30_25_ends_at_25_behind_a_routine_that_sorts_and_verifies(live, start):
    activate_10_30_25(live, start + SORTING)
    assert sales(live, "summary") == {"1": "25"}
    assert "No difference" in live.ok("verify", "outbound")


def test_a_difference_is_listed_with_both_values_and_nothing_is_written(live):
    activate_10_30_25(live, SORTING)
    flow = layers.flow(second=STANDARD)
    flow["transformations"]["to_summary"]["rules"]["amount"] = "amount - 5"
    live.apply(flow)
    versions, result = StoreVersion.objects.count(), verify(live)
    amounts = {"target": "25.00", "recomputed": "20.00", "difference": "5.00"}
    assert result["differences"] == [{"key": {"id": "1"}, "kind": "changed", "fields": {"amount": amounts}}]
    assert "amount: 25.00 in the target, 20.00 recomputed" in live.command("verify", "outbound").stdout
    assert StoreVersion.objects.count() == versions
    assert {(storage().root / task.folder).exists() for task in Verify.tasks()} == {False}


SUMMING = {"rules": layers.RULES | {"amount": {"formula": "amount", "aggregation": "sum"}}}


@pytest.mark.parametrize(
    "second", [None, STANDARD, {"type": "append"}, STANDARD | {"activation": "manual"}, "sum"]
)
def test_changes_not_fetched_yet_and_other_loads_are_no_difference(live, second):
    flow = layers.flow(second=STANDARD if second == "sum" else second)
    flow["transformations"]["to_summary"] |= SUMMING if second == "sum" else {}
    flow["loads"]["other"] = {"transformation": "to_summary", "repeats": "allow"}
    live.apply(flow)
    delta(live, (1, "EU", 10), (2, "US", 20))
    delta(live, (1, "AP", 11), (2, "", "", "D"))
    live.run("inbound", csv((1, "EU", 12), (3, "EU", 3)))
    assert verify(live)["differences"] == []
    live.run("other")
    result = verify(live)
    assert (result["differences"], result["notes"]) == ([], ["What other loads wrote is left out: other."])


def test_a_cube_differs_by_the_amounts_that_a_new_filter_drops(live):
    live.apply(layers.flow())
    delta(live, (1, "EU", 10), (2, "US", 20), (3, "EU", 1))
    live.apply(layers.flow(outbound={"filter": {"amount": [{"option": "LT", "low": "5"}]}}))
    found = [
        (d["key"]["region"], d["kind"], d["fields"]["amount"]["difference"])
        for d in verify(live)["differences"]
    ]
    assert found == [("EU", "changed", "10.00"), ("US", "surplus", "20.00")]


def test_a_file_delta_is_recomputed_with_its_corrections_and_under_the_present_rules(live):
    live.apply(layers.flow(inbound={"on_error": "continue"}))
    assert "nothing to verify" in live.refused("verify", "inbound")
    live.run("inbound", live.write("day.csv", csv((1, "EU", 10), (2, "EU", "bad"))))
    live.run("inbound", live.write("day.csv", csv((1, "US", 11), (2, "EU", 25), (3, "EU", "worse"))))
    assert verify(live, "inbound")["ok"]
    actions.correct("inbound", StackEntry.objects.filter(value="bad"), {"amount": "20"}, "ann")
    live.wait_for(lifecycle.repost("inbound", "ann").pk)
    assert (verify(live, "inbound")["ok"], sales(live)) == (True, {"1": "11", "2": "25"})
    live.apply(layers.flow(to_store={"rules": {"id": "id", "amount": "amount * 2"}}))
    assert [list(each["fields"]) for each in verify(live, "inbound")["differences"]] == [["amount"]] * 2


def test_files_are_read_again_once_their_staged_records_have_expired(live):
    live.apply(layers.flow())
    live.run("inbound", live.write("day.csv", csv((1, "EU", 10), (2, "EU", 20))))
    LoadRequest.objects.update(has_files=False)
    result = verify(live, "inbound")
    assert (result["ok"], result["records"]["read"]) == (True, 2)
    live.write("day.csv", csv((1, "EU", 11)))
    assert "moved or changed since" in live.refused("verify", "inbound")


@pytest.mark.parametrize("second", [None, STANDARD])
def test_records_of_a_store_that_wait_in_the_error_stack_are_no_difference(live, second):
    flow = layers.flow(second=second, outbound={"on_error": "continue"})
    flow["transformations"]["to_summary"]["rules"]["amount"] = (
        "IF(amount = 13, SKIP_RECORD_AS_ERROR('No'), amount)"
    )
    live.apply(flow)
    delta(live, (1, "EU", 10))
    delta(live, (1, "EU", 13))
    assert verify(live)["ok"]
    delta(live, (1, "EU", 14))
    assert verify(live)["ok"]


@pytest.mark.parametrize(
    ("key", "blamed"), [([], ["transformations.to_sales.start_routine"]), (["region"], [])]
)
def test_a_routine_that_relates_records_depends_on_the_cut_without_a_semantic_key(live, key, blamed):
    routines = routine('return source_package.drop_duplicates("region")')
    routines["end_routine"] = "def end_routine(result_package, ctx):\n    return result_package"
    live.apply(layers.flow(to_store=routines, inbound={"semantic_key": key}))
    live.run("inbound", csv((1, "EU", 1), (2, "US", 2), (3, "EU", 3)))
    result = verify(live, "inbound")
    assert (result["differences"], result["cut"]["routines"], result["ok"]) == ([], blamed, not blamed)


def test_the_page_advises_a_rebuild_and_that_mends_the_store(live, admin_client):
    def advice():
        assert not verify(live)["ok"]
        return admin_client.get(reverse("monitor:task", args=[BackgroundTask.objects.latest("pk").pk])).text

    flow = layers.flow(second=STANDARD)
    live.apply(flow)
    delta(live, (1, "EU", 10))
    flow["transformations"]["to_summary"]["rules"]["amount"] = "amount * 2"
    live.apply(flow)
    assert "rebuild the load" in advice()
    live.ok("rebuild", "outbound")
    assert (verify(live)["ok"], sales(live, "summary")) == (True, {"1": "20"})
