import pytest
from django.conf import settings

from etlapp.loads.error_stack import actions as error_stack
from etlapp.loads.models import StackEntry
from tests.admin.ageing import clean_up_after
from tests.support import layers, orders
from tests.support.layers import csv, sales, summary


def files_of(number):
    return sorted(path.name.split("-")[0] for path in (settings.DATA_ROOT / f"requests/{number}").glob("*.*"))


def test_old_packages_go_while_a_pending_delta_and_a_rollback_keep_what_they_need(live):
    live.apply(layers.flow())
    live.run("inbound", csv((1, "EU", 10)))
    live.run("outbound")
    live.run("inbound", csv((1, "US", 20)))
    last = live.run("inbound", csv((1, "US", 30)))["request"]
    clean_up_after(live, 20)
    assert files_of(last) == ["result", "staged"]
    assert clean_up_after(live, 20).packages_of_requests == 4
    assert files_of(last) == ["keys"]

    live.ok("delete", last)
    live.run("outbound")
    assert (sales(live), summary(live)) == ({"1": "20"}, {"US": "20"})


def test_past_the_retention_a_request_stays_and_its_changes_still_reach_a_delta(live):
    live.apply(layers.flow())
    live.run("outbound")
    numbers = [live.run("inbound", csv((1, "EU", amount)))["request"] for amount in (10, 20)]
    assert live.show(numbers[0])["messages"]
    assert clean_up_after(live, 400).store_versions == 1
    assert "past the retention" in live.refused("delete", numbers[1])
    assert (live.show(numbers[0])["messages"], live.show(numbers[1])["state"]) == ([], "published")
    live.run("outbound")
    assert summary(live) == {"EU": "20"}


@pytest.mark.parametrize(
    ("flow", "finish"),
    [
        ({"to_store": {"start_routine": orders.start_routine('ctx.monitor.warning("Look")')}}, "decide"),
        ({"store": {"activation": "manual"}}, "activate"),
    ],
)
def test_an_unpublished_request_keeps_its_data_however_old(live, flow, finish):
    live.apply(layers.flow(**flow))
    number = live.run("inbound", csv((1, "EU", 10)))["request"]
    clean_up_after(live, 400)
    live.decide(number, "green") if finish == "decide" else live.ok("activate", "sales")
    assert sales(live) == {"1": "10"}


def test_a_snapshot_still_knows_its_keys(live):
    live.apply(layers.flow(inbound={"mode": "snapshot"}))
    for amount in (1, 2):
        live.run("inbound", csv((1, "EU", amount), (2, "EU", amount)))
    assert clean_up_after(live, 400).packages_of_requests == 1
    live.run("inbound", csv((1, "EU", 3)))
    assert sales(live) == {"1": "3"}


def test_a_repost_still_knows_what_was_written_later(live):
    live.apply(layers.flow(inbound={"on_error": "continue"}))
    live.run("inbound", csv(("x", "EU", 1)))
    live.run("inbound", csv((1, "EU", 2)))
    clean_up_after(live, 400)
    error_stack.correct("inbound", StackEntry.objects.all(), {"id": "1"}, "tester")
    assert live.result("repost", "inbound")["light"] == "yellow"


def test_a_restart_reads_the_source_again_once_the_packages_are_gone(live):
    live.apply(layers.flow())
    number = live.run("inbound", live.write("day.csv", csv((1, "EU", "x"))))["request"]
    clean_up_after(live, 40)
    live.write("day.csv", csv((1, "EU", 1)))
    assert live.result("restart", number)["light"] == "green"


def test_an_orphan_goes_only_after_a_day(live):
    orphan = settings.DATA_ROOT / "tmp" / "spill" / "left-by-a-kill"
    orphan.parent.mkdir(parents=True)
    orphan.touch()
    live.ok("housekeeping")
    assert orphan.exists()
    clean_up_after(live, 0)
    assert not orphan.parent.exists()


@pytest.mark.parametrize(
    ("damage", "finding"),
    [
        (lambda path: path.unlink(), "cannot be read"),
        (lambda path: path.write_bytes(path.read_bytes()[:-1]), "bytes, not"),
        (lambda path: path.write_bytes(path.read_bytes()[::-1]), "checksum"),
    ],
)
def test_the_integrity_check_names_a_damaged_file(live, damage, finding):
    live.apply(layers.flow())
    number = live.run("inbound", csv((1, "EU", 10)))["request"]
    (path,) = (settings.DATA_ROOT / f"requests/{number}").glob("result*")
    damage(path)
    done = live.command("integrity")
    assert done.returncode == 1
    assert path.name in done.stdout
    assert finding in done.stdout
