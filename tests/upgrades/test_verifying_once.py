"""A load whose contributions are deleted looks like one of the first release."""

from etlapp.loads.contributions.recomputing import verifying
from etlapp.loads.contributions.recomputing.recomputation import Recomputation
from etlapp.loads.contributions.recomputing.unverified import VerifyEarlierLoads, unverified_loads
from etlapp.loads.jobs.background import RunningTask
from etlapp.loads.models import BackgroundTask, Contributions
from tests.support import layers
from tests.support.layers import csv, summary

ZONE = {"region": "char(2)", "zone": "char(2)"}


def apply(live):
    flow = layers.flow(outbound={"lookups": "as_loaded"})
    flow["sources"]["zone_file"] = {"type": "file", "fields": ZONE}
    flow["stores"]["zones"] = {"type": "standard", "key": ["region"], "fields": ZONE}
    rules = {name: name for name in ZONE}
    flow["transformations"]["to_zones"] = {"source": "zone_file", "target": "zones", "rules": rules}
    flow["transformations"]["to_summary"]["rules"]["region"] = "LOOKUP(zones.zone, region)"
    flow["loads"] |= {"load_zones": {"transformation": "to_zones"}, "first": {"transformation": "to_summary"}}
    live.apply(flow)
    live.run("load_zones", "region,zone\nEU,A\nUS,B\n")
    live.run("inbound", csv((1, "EU", 10), (2, "US", 20)))


def delta(live, *rows):
    live.run("inbound", csv(*rows))
    assert live.run("outbound")["light"] == "green"


def make_stale(live):
    live.run("load_zones", "region,zone\nEU,C\n")
    delta(live, (2, "US", 21))
    Contributions.objects.all().delete()


def test_status_verifies_once_and_a_kept_difference_stays_kept(live):
    apply(live)
    live.run("outbound")
    make_stale(live)
    assert unverified_loads() == ["outbound"]
    for _ in range(2):
        assert "Earlier requests have left 2 keys" in live.command("status").stdout
    assert (unverified_loads(), VerifyEarlierLoads.tasks().count()) == ([], 1)
    live.ok("rebuild", "outbound", "--keep", "--reason", "Booked so")
    delta(live, (2, "US", 22))
    assert "All loads are up to date" in live.ok("status")


def test_a_load_that_began_without_data_is_verified_with_the_rows_of_its_full_load(live):
    apply(live)
    live.run("first")
    live.ok("run", "outbound", "--no-data")
    assert unverified_loads() == []
    delta(live, (2, "US", 19))
    Contributions.objects.all().delete()
    live.ok("status")
    make_stale(live)
    assert "outbound is out of date" in live.command("status").stdout
    assert live.result("rebuild", "outbound")["light"] == "green"
    assert summary(live) == {"C": "10", "B": "21"}
    live.ok("status")


def test_a_delta_that_overtakes_the_verification_is_no_difference(live, monkeypatch):
    apply(live)
    live.run("outbound")
    Contributions.objects.all().delete()
    computed = Recomputation.contributions

    def overtaken(self):
        monkeypatch.setattr(Recomputation, "contributions", computed)
        delta(live, (1, "EU", 11))
        found = computed(self)
        assert found.differing_keys
        return found

    monkeypatch.setattr(Recomputation, "contributions", overtaken)
    run = RunningTask(BackgroundTask.objects.create(kind="by hand", started_at="2999-01-01T00:00Z"))
    assert verifying.verify_earlier_loads(run, VerifyEarlierLoads()) == {"failures": {}}
    assert not Contributions.objects.filter(differing_keys__gt=0).exists()
    assert summary(live) == {"A": "11", "B": "20"}


def test_a_row_that_the_highest_key_has_won_is_no_difference(live):
    second = {"type": "standard", "key": ["region"]}
    live.apply(layers.flow(second=second, outbound={"duplicates": "last"}))
    delta(live, (9, "EU", 8))
    delta(live, (3, "EU", 1))
    assert summary(live) == {"EU": "8"}
    Contributions.objects.all().delete()
    assert "All loads are up to date" in live.ok("status")


def test_what_another_load_has_added_to_the_same_sums_is_no_difference(live):
    flow = layers.flow(second={"type": "standard", "key": ["id"]})
    rules = layers.RULES | {"amount": {"formula": "amount", "aggregation": "sum"}}
    flow["transformations"]["to_summary"]["rules"] = rules
    flow["transformations"]["direct"] = {"source": "file", "target": "summary", "rules": rules}
    flow["loads"]["direct"] = {"transformation": "direct", "repeats": "allow"}
    live.apply(flow)
    delta(live, (1, "EU", 10))
    assert live.run("direct", csv((1, "EU", 5)))["light"] == "green"
    Contributions.objects.all().delete()
    assert "All loads are up to date" in live.ok("status")
    delta(live, (1, "EU", 11))
    assert summary(live) == {"EU": "16"}
