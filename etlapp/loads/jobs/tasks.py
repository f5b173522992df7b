"""The Celery task for a request's jobs: one message, one job."""

import logging
from typing import Any

from celery.signals import task_prerun
from django.db import Error as DatabaseError
from django.db import connection

from etlapp.access.acting import as_owner
from etlapp.celery import app
from etlapp.loads.jobs.dispatch import TASK_NAME, dispatch
from etlapp.loads.jobs.failures import fail_job
from etlapp.loads.jobs.full_disk import fail_on_full_disk, remove_given_up_files
from etlapp.loads.jobs.leases import Lease, LeaseLostError, claim
from etlapp.loads.jobs.reserve import is_home_full
from etlapp.loads.locking import exclusive
from etlapp.loads.models import Job
from etlapp.loads.requests import packages, states, timing
from etlapp.loads.steps.committing import activate_loaded, confirm, publish
from etlapp.loads.steps.extraction import extract
from etlapp.loads.steps.transformation import transform
from etlcore import faultpoints
from etlcore.errors import LoadlightError
from etlcore.messages import Message, MessageError, MessageKind
from etlcore.shortages import is_disk_full, is_out_of_memory

STORAGE_FAILED = MessageKind("E", "REQUEST", 5)
INTERNAL_FAULT = MessageKind("E", "REQUEST", 6)
REFUSED = MessageKind("E", "REQUEST", 8)
NO_MEMORY = MessageKind("E", "RESOURCES", 1)

_WORK = {
    Job.Kind.EXTRACT: extract,
    Job.Kind.PACKAGE: transform,
    Job.Kind.PUBLISH: publish,
    Job.Kind.ACTIVATE: activate_loaded,
    Job.Kind.CONFIRM: confirm,
}

logger = logging.getLogger(__name__)


@task_prerun.connect
def _drop_dead_connection(**_: Any) -> None:
    """The database may have been restarted since the last task."""
    if connection.connection is not None and not connection.is_usable():
        connection.close()


@app.task(name=TASK_NAME)
@as_owner()
def run_job(job_id: int) -> None:
    if lease := _begin(job_id):
        faultpoints.reached("after_claim")
        try:
            with lease.renewed():
                _work_or_fail(lease)
        except LeaseLostError:
            logger.info("Gave up %s.", lease.job)
            remove_given_up_files(lease)
            faultpoints.reached("after_giving_up")


def _begin(job_id: int) -> Lease | None:
    with exclusive():
        lease = claim(job_id)
        if lease:
            job = lease.job
            states.begin(job.request)
            timing.start(job)
            if job.package:
                packages.begin(job.package, worker=f"{job.host}:{job.pid}")
            dispatch(job.request_id)
    return lease


def _work_or_fail(lease: Lease) -> None:
    try:
        _WORK[Job.Kind(lease.job.kind)](lease)
    except LeaseLostError:
        raise
    except Exception as error:
        if _is_home_disk_full(error):
            fail_on_full_disk(lease)
        elif isinstance(error, DatabaseError):
            raise  # The commit's outcome is unknown. If it was lost, the lease runs out.
        else:
            with lease.committing():
                fail_job(lease.job, _message_for(error, lease.job))


def _is_home_disk_full(error: Exception) -> bool:
    if isinstance(error, DatabaseError):
        # SQLite reports some writes that found no room as plain I/O errors.
        return connection.vendor == "sqlite" and (is_disk_full(error) or is_home_full())
    return is_disk_full(error) and not isinstance(error, MessageError)


def _message_for(error: Exception, job: Job) -> Message:
    if isinstance(error, MessageError):
        return error.message
    if isinstance(error, LoadlightError):
        return Message(REFUSED, str(error))
    if is_out_of_memory(error):
        remedy = 'Give the worker more memory or fewer slots, or lower the load\'s "package_size".'
        cause = str(error).partition("\n")[0] or type(error).__name__
        return Message(NO_MEMORY, f"The worker ran out of memory ({cause}). {remedy}")
    if isinstance(error, OSError):
        remedy = "Check the free space and rights of the home folder, then restart the request."
        return Message(STORAGE_FAILED, f"A data file could not be read or written: {error}. {remedy}")
    logger.error("%s failed.", job, exc_info=error)
    cause = f"{type(error).__name__}: {error}"
    return Message(INTERNAL_FAULT, f"Loadlight itself failed ({cause}). The worker's output has the details.")
