"""Two things at once."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial

import pytest
from django.db import connection
from django.utils import timezone

from etlapp.access.acting import as_owner
from etlapp.admin.housekeeping.removing import keep_house
from etlapp.loads import warehouse
from etlapp.loads.models import Job, LoadRequest
from etlapp.loads.requests import lifecycle
from etlcore.errors import LoadlightError
from tests.support import layers, orders
from tests.support.layers import csv, sales
from tests.support.programs import wait_until

pytestmark = pytest.mark.usefixtures("real_worker")

WARNING = {"start_routine": orders.start_routine('ctx.monitor.warning("Look")')}


def at_once(*calls):
    """What each call returned, or its refusal."""
    together = threading.Barrier(len(calls))

    @as_owner()
    def attempt(call):
        together.wait()
        try:
            return call()
        except LoadlightError as refusal:
            return refusal
        finally:
            connection.close()

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(attempt, calls))


def test_of_two_who_decide_one_wins_and_the_other_is_told(live):
    live.apply(layers.flow(to_store=WARNING))
    held = live.run("inbound", csv((1, "EU", 1)))["request"]
    outcomes = at_once(*(partial(lifecycle.decide, held, light, light, "Mine") for light in ("green", "red")))
    (refusal,) = [outcome for outcome in outcomes if isinstance(outcome, LoadlightError)]
    (decision,) = live.wait_for(held)["decisions"]
    assert f"{decision['user']} has already set request {held} {decision['action']}" in str(refusal)
    assert len(sales(live)) == {"green": 1, "red": 0}[decision["action"]]


def test_starts_of_one_delta_fetch_its_changes_once(live):
    live.apply(layers.flow())
    live.run("inbound", csv((1, "EU", 10)))
    outcomes = at_once(*[partial(lifecycle.start_request, "outbound", "tester")] * 4)
    started = [live.wait_for(outcome.pk) for outcome in outcomes if isinstance(outcome, LoadRequest)]
    assert sum(request["records"]["read"] for request in started) == 1
    assert layers.summary(live) == {"EU": "10"}


@pytest.mark.parametrize(
    "moment", [{"kind": "package"}, {"kind": "publish"}, {"kind": "publish", "attempt": 1}]
)
def test_a_cancel_against_a_commit_leaves_all_or_nothing(live, moment):
    live.apply(layers.flow(inbound={"package_size": 1}))
    request = lifecycle.start_request(
        "inbound", "tester", live.write("in.csv", csv((1, "EU", 1), (2, "EU", 2)))
    )
    wait_until(lambda: Job.objects.filter(**moment).exists() or not Job.objects.exists(), "that moment")
    (outcome,) = at_once(partial(lifecycle.cancel, request.pk, "tester"))
    # A later request can publish only when the worker has let go of this one.
    live.run("inbound", csv((3, "EU", 3)))
    expected = ("published", 3) if isinstance(outcome, LoadlightError) else ("cancelled", 1)
    assert (live.show(request.pk)["state"], len(sales(live))) == expected


def test_housekeeping_leaves_a_reader_the_version_that_it_has_opened(live):
    live.apply(layers.flow())
    for amount in (1, 2):
        live.run("inbound", csv((1, "EU", amount), (2, "EU", amount)))
    opened = warehouse.present()["sales"]
    live.run("inbound", csv((1, "EU", 3), (2, "EU", 3)))
    tomorrow = timezone.now() + timedelta(days=1, seconds=1)
    rows, _ = at_once(opened.read, partial(keep_house, tomorrow))
    assert rows["amount"].to_pylist() == opened.read()["amount"].to_pylist() == [2, 2]


def test_a_large_load_does_not_starve_a_small_one_or_a_preview(live):
    slow = {"start_routine": orders.start_routine("import time; time.sleep(1)")}
    live.apply(layers.flow("large_", inbound={"package_size": 1}, to_store=slow))
    live.apply(layers.flow())
    file = live.write("large.csv", csv(*((n, "EU", 1) for n in range(100))))
    large = lifecycle.start_request("large_inbound", "tester", file).pk
    live.wait_for(large, lambda request: request["packages"] == 100)
    (live.folder / "in").mkdir()
    live.write("in/small.csv", csv((1, "EU", 1)))
    assert live.run("inbound")["light"] == "green"
    assert "EU" in live.ok("check-source", "file")
    assert live.show(large)["records"]["unprocessed"] > 0
    live.ok("cancel", large)
