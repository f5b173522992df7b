import socket
from datetime import timedelta

import pytest
from django.utils import timezone

from etlapp.admin import worker
from etlapp.loads.dryruns.samples.kept import TakeSample
from etlapp.loads.dryruns.samples.starting import OnSample
from etlapp.loads.dryruns.simulation.starting import Simulate
from etlapp.loads.dryruns.source_check.starting import CheckSource, ProposeSource
from etlapp.loads.dryruns.verification.starting import Verify
from etlapp.loads.jobs import background, sweeper, workers
from etlapp.loads.models import BackgroundTask
from etlapp.terminal import requests
from etlcore.errors import LoadlightError
from tests.support import layers, orders
from tests.support.programs import wait_until
from tests.support.signs import sign

pytestmark = pytest.mark.usefixtures("real_worker")


def test_a_background_task_whose_message_was_lost_is_sent_again(live):
    task = BackgroundTask.objects.create(kind="verify", arguments={"load": "absent"}, user="ann")
    with pytest.raises(LoadlightError, match='no active load "absent"'):
        requests.result_of(task)


def test_a_background_task_fails_when_its_worker_falls_silent(db):
    past = timezone.now() - timedelta(seconds=1)
    task = BackgroundTask.objects.create(
        kind="verify", user="ann", started_at=past, lease_until=past, host="far", pid=1
    )
    sweeper.sweep()
    task.refresh_from_db()
    assert (task.is_open, task.error) == (
        False,
        "Its worker on far ended or stopped answering. Start it again.",
    )


def test_cancelling_a_background_task_ends_its_routine(live):
    marker = sign()
    stuck = f"""
        import os, pathlib, time
        if ctx.simulation:
            pathlib.Path({str(marker)!r}).write_text(str(os.getpid()))
            time.sleep(100)
    """
    live.apply(layers.flow(to_store={"start_routine": orders.start_routine(stuck)}))
    live.run("inbound", layers.csv((1, "EU", 1)))
    task = background.start(Verify(load="inbound"), "ann")
    pid = int(wait_until(lambda: marker.exists() and marker.read_text(), "the routine"))
    background.cancel(task, "ann")
    wait_until(lambda: workers.has_ended(socket.gethostname(), pid), "the routine's end")
    with pytest.raises(LoadlightError, match="Cancelled by ann"):
        requests.result_of(task)


def test_every_kind_of_arguments_has_its_function_in_the_worker():
    work = worker.work_by_kind()

    def kinds(base):
        return {kind for each in base.__subclasses__() for kind in (getattr(each, "kind", ""), *kinds(each))}

    assert kinds(background.Arguments) - {""} == set(work)


def test_a_kind_that_does_not_say_which_code_it_brings_cannot_be_started():
    with pytest.raises(TypeError, match="draft_code"):
        OnSample(changes={}, transformation="post", sample=1)


FILE = {"type": "file", "path": "in.csv", "fields": {"id": "int"}}
SETTINGS = {"load": "l", "transformation": "", "records": 9, "package": None, "is_full": False, "file": ""}


@pytest.mark.parametrize(
    ("kind", "stored"),
    [
        (CheckSource, {"source": FILE, "is_draft": False, "settings": {"mode": "init"}, "pointers": []}),
        (ProposeSource, {"source": FILE | {"fields": {}}}),
        (Simulate, {"settings": SETTINGS, "changes": {"sources": {"s": FILE}}, "drafts": ['source "s"']}),
        (TakeSample, {"source": "s", "upload": "a.csv", "earlier_upload": "b.csv"}),
    ],
)
def test_the_arguments_that_the_first_release_stored_are_read_whole(kind, stored):
    read = kind.of(BackgroundTask(arguments=stored))
    assert kind.of(BackgroundTask(arguments=read.content())) == read
    assert read.content().keys() == stored.keys()
