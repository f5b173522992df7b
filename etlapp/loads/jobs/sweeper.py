"""Mends what dead workers and lost messages leave behind. It does not depend on the broker."""

import logging
import threading
from collections.abc import Collection
from datetime import timedelta

from django.db import Error as DatabaseError
from django.db import connection
from django.db.models import QuerySet
from django.utils import timezone

from etlapp.automation import chains
from etlapp.heartbeats import note_alive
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

SWEEP_SECONDS = 1
CHAIN_SECONDS = 0.1  # While a chain runs, its next step starts within this.
MAX_CRASHES = 3
RESEND_AFTER = timedelta(seconds=5)

CRASHED = MessageKind("E", "REQUEST", 4)

logger = logging.getLogger(__name__)


def sweep_until(is_stopped: threading.Event) -> None:
    while not is_stopped.is_set():
        try:
            sweep()
            note_alive("sweeper")
            _drive_chains(is_stopped)
        except DatabaseError as error:
            logger.warning("The sweeper could not reach the database: %s", error)
            connection.close()
            is_stopped.wait(SWEEP_SECONDS)
        except Exception:
            logger.exception("A sweep has failed. It will be tried again.")
            is_stopped.wait(SWEEP_SECONDS)
    connection.close()


def sweep() -> None:
    mind_reserve()
    workers.forget_silent()
    background.sweep(resend_before=timezone.now() - RESEND_AFTER)
    outbound.remove_files(may_wait=False)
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


def _drive_chains(is_stopped: threading.Event) -> None:
    """Fills the time until the next sweep."""
    looks = round(SWEEP_SECONDS / CHAIN_SECONDS) if chains.is_any_running() else 1
    for _ in range(looks):
        chains.advance_runs()
        if is_stopped.wait(SWEEP_SECONDS / looks):
            return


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
