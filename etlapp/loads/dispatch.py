"""The database is the queue. A message only wakes a worker, and may be lost or come twice."""

import logging
from functools import partial

from django.db import transaction
from django.db.models import Sum
from django.utils import timezone

from etlapp.loads.models import DataPackage, Job, LoadRequest, Worker

TASK_NAME = "loadlight.run_job"
MIN_SENT_AHEAD = 4

logger = logging.getLogger(__name__)


def enqueue(request: LoadRequest, kind: Job.Kind, package: DataPackage | None = None) -> None:
    Job.objects.create(request=request, kind=kind, package=package)
    dispatch(request.pk)


def dispatch(request_id: int) -> None:
    """Sends messages for the request's next jobs: only a few, so a large load cannot starve a small one."""
    ahead = max(MIN_SENT_AHEAD, Worker.objects.aggregate(slots=Sum("slots"))["slots"] or 0)
    waiting = Job.objects.filter(request=request_id, lease_until=None).order_by("pk")
    unsent = [pk for pk, sent_at in waiting.values_list("pk", "sent_at")[:ahead] if sent_at is None]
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
