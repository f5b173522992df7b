"""The database is the queue. A message only wakes a worker, and may be lost or come twice."""

import logging
from collections.abc import Callable
from datetime import datetime
from functools import lru_cache, partial

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from etlapp.loads.models import DataPackage, Job, LoadRequest, Worker
from etlapp.prepared import prepared

TASK_NAME = "loadlight.run_job"
MIN_SENT_AHEAD = 4

logger = logging.getLogger(__name__)


def enqueue(request: LoadRequest, kind: Job.Kind, package: DataPackage | None = None) -> None:
    Job.objects.create(request=request, kind=kind, package=package)
    dispatch(request.pk)


def dispatch(request_id: int) -> None:
    """Sends messages for the request's next jobs: only a few, so a large load cannot starve a small one."""
    ahead = max(MIN_SENT_AHEAD, sum(_slots()))
    unsent = [pk for pk, sent_at in _first_waiting(ahead)(request_id) if sent_at is None]
    if unsent:
        Job.objects.filter(pk__in=unsent).update(sent_at=timezone.now())
        transaction.on_commit(partial(send, TASK_NAME, unsent))


def send(task: str, ids: list[int]) -> None:
    # Celery takes a tenth of a second to import, which commands that send nothing need not pay.
    from etlapp.celery import app

    try:
        for each in ids:
            app.send_task(task, [each], retry=False, ignore_result=True)
    except Exception as error:
        logger.warning("The broker took no message (%s). The sweeper will send it again.", error)


@prepared
def _slots() -> QuerySet[Worker, int]:
    return Worker.objects.values_list("slots", flat=True)


@lru_cache(maxsize=8)
def _first_waiting(count: int) -> Callable[[int], list[tuple[int, datetime | None]]]:
    """A limit is part of the SQL, so each has a query of its own."""
    waiting = Job.objects.filter(lease_until=None).order_by("pk").values_list("pk", "sent_at")
    return prepared(lambda request_id: waiting.filter(request=request_id)[:count])
