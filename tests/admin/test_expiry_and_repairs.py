"""Deltas and repairs, once housekeeping has let go of all that it may."""

import pytest
from django.conf import settings

from etlapp.loads.models import Contributions, LoadRequest, Rewrite, StoreVersion
from etlapp.loads.requests.objects.removal import remove
from etlapp.loads.requests.objects.renaming import rename
from etlapp.modeling import catalog
from etlapp.modeling.activation import activate_draft
from etlapp.modeling.locking import locked_catalog
from etlapp.modeling.models import Definition
from etlapp.modeling.objects.history import restore_version
from tests.admin.ageing import clean_up_after
from tests.admin.zones import CUBE, begin, both, green, into_sales, load, remove_rows, undo, zoned
from tests.support import layers
from tests.support.layers import csv, sales, summary

pytestmark = pytest.mark.slow


def files(pattern):
    return list(settings.DATA_ROOT.glob(f"requests/*/{pattern}*"))


def test_merged_contributions_go_and_a_deletion_then_recomputes_them(live):
    begin(live)
    deltas = [both(live, (1, "EU", amount), (2, "US", amount)) for amount in (11, 12, 13)]
    clean_up_after(live, 40)
    assert Contributions.objects.count() == 4
    clean_up_after(live, 60)
    assert list(Contributions.objects.values_list("request", flat=True)) == deltas[-1:]
    assert not files("contributions")

    # The source as it was at that pointer has gone too.
    live.ok("delete", deltas[1], "--yes")
    assert summary(live) == {"A": "11", "B": "11"}
    live.run("load_zones", "region,zone\nUS,C\n")
    both(live, (1, "EU", 14))
    assert summary(live) == {"A": "14", "C": "13"}
    live.ok("status")


def test_a_recomputation_leaves_removed_rows_out(live):
    begin(live)
    remove_rows(live, "summary", "region=B")
    deltas = [both(live, (1, "EU", amount), (3, "EU", amount)) for amount in (11, 12, 13)]
    clean_up_after(live, 400)
    live.ok("delete", deltas[-1])
    green(live, "run", "outbound")
    live.ok("status")
    live.apply(zoned(2))
    green(live, "rebuild", "outbound")
    assert summary(live) == {"A": "52"}


def test_a_red_requests_contributions_go_with_its_packages(live):
    first = begin(live)
    live.ok("delete", both(live, (1, "EU", 11)))
    assert Contributions.objects.count() == 2
    clean_up_after(live, 40)
    assert list(Contributions.objects.values_list("request", flat=True)) == [first]
    both(live, (2, "US", 21))
    assert summary(live) == {"A": "11", "B": "21"}


@pytest.mark.parametrize("how", ["deleted", "reset", "full"])
def test_the_contributions_of_a_load_that_is_given_up_go(live, how):
    second = {"type": "standard", "key": ["id"]}
    begin(live, zoned(second=second))
    clean_up_after(live, 400)
    if how == "deleted":
        remove(catalog.find("loads", "outbound"), "tester")
    elif how == "reset":
        live.ok("pointer", "outbound", "--reset", "--yes")
    else:
        live.apply(zoned(second=second, outbound={"mode": "full", "lookups": "as_loaded"}))
    clean_up_after(live, 60)
    own = Contributions.objects.get()
    [lookups] = (settings.DATA_ROOT / file["path"] for file in own.lookups)
    assert lookups.exists()
    clean_up_after(live, 60)
    assert not (lookups.exists() or Contributions.objects.exists())


@pytest.mark.parametrize("days", [0, 400])
def test_a_restored_load_goes_on(live, days):
    begin(live)
    definition = catalog.find("loads", "outbound")
    version = definition.active
    remove(definition, "tester")
    load(live, (1, "EU", 11))
    live.run("load_zones", "region,zone\nUS,C\n")
    clean_up_after(live, days)
    definition.refresh_from_db()
    with locked_catalog():
        restore_version(definition, version, "tester")
    activate_draft(Definition.objects.get(pk=definition.pk), "tester")
    green(live, "run", "outbound")
    assert summary(live) == {"A": "11", "C": "20"}
    live.ok("status")


def test_renamed_objects_keep_contributions_rewrites_and_removals(live):
    first = begin(live)
    load(live, (3, "AP", 30), (4, "EU", 40))
    live.run("load_zones", "region,zone\nAP,D\n")
    green(live, "run", "outbound")
    remove_rows(live, "summary", "region=D")
    remove_rows(live, "sales", "id=4")
    green(live, "rebuild", "inbound", "--where", "region=EU")
    wrong = load(live, (1, "EU", 99))
    for kind, name in Definition.objects.filter(builtin=False).values_list("kind", "name"):
        rename(catalog.find(kind, name), f"new_{name}", "tester")

    assert undo(live, wrong)["light"] == "green"
    live.run("new_load_zones", "region,zone\nUS,C\nAP,E\n")
    for arguments in (["rebuild", "new_inbound"], ["run", "new_outbound"], ["rebuild", "new_outbound"]):
        green(live, *arguments)
    assert sales(live, "new_sales") == {"1": "10", "2": "20", "3": "30"}
    assert sales_by_region(live, "new_summary") == {"A": "10", "C": "20"}
    assert not Contributions.objects.get(request=first).is_recomputed
    live.ok("status")


def sales_by_region(live, store):
    return dict(live.query(f"SELECT region, sum(amount)::INT FROM {store} GROUP BY 1"))


def test_a_delta_that_steps_through_expired_versions_reworks_rightly(live):
    flow = layers.flow(
        store=CUBE, outbound={"request_by_request": True}, second={"type": "standard", "key": ["id"]}
    )
    live.apply(flow)
    both(live, (1, "EU", 10))
    for amount in (1, 2, 3):
        load(live, (1, "EU", amount))
    clean_up_after(live, 400)
    green(live, "run", "outbound")
    assert sales(live, "summary") == {"1": "16"}
    assert live.query("SELECT amount::INT FROM summary__changes WHERE RECORDMODE <> 'X'") == [
        (str(total),) for total in (10, 11, 13, 16)
    ]


def test_a_reworked_record_sees_its_own_target_as_it_first_did(live):
    flow = zoned(second={"type": "standard", "key": ["id"]})
    flow["transformations"]["to_summary"]["rules"]["amount"] = "amount + LOOKUP(summary.amount, id)"
    begin(live, flow)
    for amount in (1, 2):
        both(live, (1, "EU", amount))
    both(live, (2, "US", 5))
    clean_up_after(live, 400)
    assert StoreVersion.objects.filter(store__name="summary", state__isnull=False).count() == 1
    live.run("load_zones", "region,zone\nEU,C\n")
    green(live, "run", "outbound")
    assert live.query("SELECT region, amount::INT FROM summary ORDER BY id") == [("C", "13"), ("B", "25")]


@pytest.mark.parametrize("store", [None, CUBE])
def test_unchanged_files_rebuild_a_load_and_removed_rows_stay_out(live, store):
    live.apply(into_sales(store=store))
    load(live, (1, "EU", 10), (2, "US", 20))
    load(live, (3, "EU", 30))
    remove_rows(live, "sales", "id=2")
    for factor in (2, 3):
        clean_up_after(live, 400)
        live.apply(into_sales(factor, store))
        green(live, "rebuild", "inbound")
        assert sales(live) == {"1": str(10 * factor), "3": str(30 * factor)}
    assert Rewrite.objects.filter(outputs__isnull=False).count() == 4
    clean_up_after(live, 400)
    assert Rewrite.objects.filter(outputs__isnull=False).count() == 2
    live.ok("status")

    next(live.folder.glob("day-*.csv")).write_text(csv((3, "EU", 31)))
    refused = live.result("rebuild", "inbound")
    assert refused["light"] == "red"
    assert "its files have been moved or changed" in str(refused["messages"])
    assert sales(live) == {"1": "30", "3": "90"}


def test_an_expired_request_leaves_a_cube_but_not_a_standard_store(live):
    flow = into_sales(store=CUBE)
    other = layers.flow("kept_")
    live.apply({kind: flow[kind] | other[kind] for kind in flow})
    days = [csv((1, "EU", 10), (2, "US", 20)), csv((1, "EU", 5))]
    cube, standard = (
        [live.run(name, day)["request"] for day in days] for name in ("inbound", "kept_inbound")
    )
    green(live, "run", "outbound")
    clean_up_after(live, 400)
    assert undo(live, cube[0])["light"] == "green"
    green(live, "run", "outbound")
    assert (sales(live), summary(live)) == ({"1": "5"}, {"EU": "5"})
    refused = undo(live, standard[0])
    assert "Housekeeping has removed its results" in str(refused["messages"])
    assert sales(live, "kept_sales") == {"1": "5", "2": "20"}


@pytest.mark.parametrize("store", [None, CUBE, {"type": "append"}])
def test_snapshots_keep_only_what_a_later_one_or_an_undo_needs(live, store):
    def snapshot(region, amount):
        selection = {"region": [{"low": region}]} if region else {}
        live.apply(into_sales(store=store, mode="snapshot", filter=selection))
        return load(live, (1, "EU", amount), (2, "US", amount))

    old = [snapshot(region, amount) for amount in (1, 2) for region in ("EU", "US")]
    clean_up_after(live, 100)
    recent = snapshot("EU", 3)
    clean_up_after(live, 40)
    assert list(LoadRequest.objects.filter(has_files=True).values_list("pk", flat=True).order_by("pk")) == [
        *old[2:],
        recent,
    ]
    assert undo(live, recent)["light"] == "green"
    assert sales(live) == {"1": "2", "2": "2"}
    last = snapshot("", 4)
    clean_up_after(live, 100)
    assert LoadRequest.objects.get(has_files=True).pk == last
    snapshot("US", 5)
    assert sorted(live.query("SELECT id, amount::INT FROM sales")) == [("1", "4"), ("2", "5")]
