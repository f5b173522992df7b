from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from etlapp.automation import schedules
from etlapp.loads.models import Alert, ChainRun, Channel, LoadRequest, MissedTimes, Timetable
from etlapp.loads.requests import lifecycle
from etlapp.modeling import catalog
from etlapp.modeling.objects.usage import delete_definition
from tests.automation.shop import flow

HOUR, SECOND = timedelta(hours=1), timedelta(seconds=1)


@pytest.fixture
def first(idle):
    """The first time of load a, which runs on the hour."""
    idle.apply(flow(idle, loads="a", a={"schedule": "0 * * * *"}))
    Channel.objects.create(name="Team", events=["missed"])
    return catalog.find("loads", "a").active.activated_at.replace(minute=0, second=0, microsecond=0) + HOUR


def started():
    return list(LoadRequest.objects.filter(started_by="schedule").order_by("pk"))


def test_a_time_fires_once_among_several_sweepers(first):
    def sweep(now):
        schedules.fire_due(now)
        connection.close()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(sweep, [first - SECOND] * 4))
        assert not started()
        list(pool.map(sweep, [first + SECOND] * 8))
    assert len(started()) == 1
    assert not MissedTimes.objects.exists()


@pytest.mark.parametrize(("late", "count"), [(SECOND, 30), (HOUR / 2, 31)])
def test_downtime_ends_in_one_run_and_a_record_of_the_missed_times(first, late, count):
    schedules.fire_due(first + 30 * HOUR + late)
    [request], [missed], [alert] = started(), MissedTimes.objects.all(), Alert.objects.all()
    assert (missed.first_at, missed.last_at, missed.count) == (first, first + (count - 1) * HOUR, count)
    assert alert.path == f"/monitor/{request.pk}/"
    assert f"It was due {count} times" in alert.text
    assert Timetable.objects.get().next_at == first + 31 * HOUR


def test_a_schedule_never_overlaps_itself_and_tells_of_that_once(first):
    for hours in range(4):
        schedules.fire_due(first + hours * HOUR)
    [request], [missed] = started(), MissedTimes.objects.all()
    assert (missed.count, Alert.objects.count()) == (3, 1)
    assert f"Request {request.pk} was still running" in missed.reason
    lifecycle.cancel(request.pk, "olga")
    schedules.fire_due(first + 4 * HOUR)
    assert len(started()) == 2


def test_a_chain_waits_for_its_own_run_too(idle, first, operator):
    idle.apply(flow(idle, loads="a") | {"chains": {"nightly": {"schedule": "@hourly", "steps": {"a": "a"}}}})
    schedules.fire_due(first + HOUR)
    schedules.fire_due(first + 2 * HOUR)
    assert (ChainRun.objects.count(), len(started())) == (1, 1)
    assert "has not ended" in operator.get("/chains/nightly/").text
    assert f"{first + 3 * HOUR:%Y-%m-%d %H:%M} UTC" in operator.get("/chains/").text


def test_a_pause_outlasts_a_new_version_and_is_not_made_up_for(idle, first):
    load = catalog.find("loads", "a")
    schedules.pause(load, "olga")
    idle.apply(flow(idle, loads="a", a={"schedule": "30 * * * *"}))
    schedules.fire_due(first + 5 * HOUR)
    schedules.resume(load)
    next_at = Timetable.objects.get().next_at
    assert not started()
    assert next_at.minute == 30
    assert -SECOND < next_at - timezone.now() <= HOUR


def test_a_deleted_load_has_no_more_times(first):
    schedules.fire_due(first - SECOND)
    delete_definition(catalog.find("loads", "a"), "olga")
    schedules.fire_due(first)
    assert (started(), Timetable.objects.get().next_at) == ([], None)
