"""Mends what dead workers and lost messages leave behind. It does not depend on the broker."""

from collections.abc import Collection
from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from etlapp.loads.jobs import background, workers
from etlapp.loads.jobs.dispatch import dispatch
from etlapp.loads.jobs.failures import fail_job
from etlapp.loads.jobs.reserve import mind_reserve
from etlapp.loads.locking import exclusive
from etlapp.loads.models import DataPackage, Job, LoadRequest
from etlapp.loads.requests import states
from etlapp.loads.requests.deleting import outbound
from etlapp.prepared import prepared
from etlcore.messages import Message, MessageKind

MAX_CRASHES = 3
RESEND_AFTER = timedelta(seconds=5)

CRASHED = MessageKind("E", "REQUEST", 4)


def sweep() -> None:
    mind_reserve()
    workers.forget_silent()
    background.sweep(resend_before=timezone.now() - RESEND_AFTER)
    outbound.undo_deleted(may_wait=False)
    if not _any_job():
        return
    # Taken before the lock: a lease has not run out while its renewal stands in the same queue.
    now = timezone.now()
    with exclusive():
        for job in _held_jobs():
            if (job.lease_until and job.lease_until < now) or workers.has_ended(job.host, job.pid):
                _count_crash(job)
        # With no worker to take them, messages would only pile up.
        if workers.alive():
            Job.objects.filter(lease_until=None, sent_at__lt=now - RESEND_AFTER).update(sent_at=None)
            for request_id in Job.objects.values_list("request", flat=True).distinct():
                dispatch(request_id)


def release_jobs(host: str, pids: Collection[int]) -> None:
    """Gives back the jobs of processes that were stopped on purpose, which is no crash."""
    with exclusive():
        for job in Job.objects.filter(host=host, pid__in=pids, lease_until__isnull=False):
            _requeue(job)


def _count_crash(job: Job) -> None:
    job.crashes += 1
    if job.crashes < MAX_CRASHES:
        _requeue(job)
    elif Job.objects.filter(pk=job.pk).delete()[0]:
        text = (
            f"Its worker died or stopped answering {MAX_CRASHES} times, last on {job.host}. Look for the "
            "cause in that worker's output. If it ran out of memory, lower the load's \"package_size\"."
        )
        fail_job(job, Message(CRASHED, text))


def _requeue(job: Job) -> None:
    if Job.objects.filter(pk=job.pk).update(lease_until=None, sent_at=None, crashes=job.crashes):
        DataPackage.objects.filter(job=job).update(state=DataPackage.State.STAGED)
        states.wait_for_worker(LoadRequest.objects.get(pk=job.request_id))


@prepared
def _any_job() -> QuerySet[Job]:
    return Job.objects.all()[:1]


@prepared
def _held_jobs() -> QuerySet[Job]:
    return Job.objects.filter(lease_until__isnull=False)
