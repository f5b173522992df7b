"""Ending a job that found the disk full, and giving back the space that its request took."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from django.conf import settings

from etlapp.loads.files_lock import files_standing_still
from etlapp.loads.jobs.failures import fail_job
from etlapp.loads.jobs.leases import Lease
from etlapp.loads.jobs.reserve import mind_reserve
from etlapp.loads.models import Job, LoadRequest, Phase, State
from etlapp.loads.requests import states
from etlcore.messages import Message, MessageKind

DISK_FULL = MessageKind("E", "RESOURCES", 2)


def fail_on_full_disk(lease: Lease) -> None:
    mind_reserve()
    job = lease.job
    cause = f"The disk of {settings.HOME} is full: no space is left on it for this request's data."
    with lease.committing() as request:
        # A loaded request is green, and one that is committing may be in its destination.
        keeps_files = job.kind == Job.Kind.ACTIVATE or request.is_committing
        if keeps_files:
            fail_job(job, Message(DISK_FULL, f"{cause} Make room, and try again."))
        else:
            remedy = "Its files have been removed. Make room, then restart it, which reads the source again."
            phase = Phase.PUBLICATION if job.kind == Job.Kind.PUBLISH else Phase.EXTRACTION
            states.fail(request, phase, Message(DISK_FULL, f"{cause} {remedy}"))
            request.packages.update(result=None, rejects=None, held_back=None, lookups=None)
            request.contents.all().delete()
            LoadRequest.objects.filter(pk=request.pk).update(has_files=False)
    if keeps_files:
        _remove([settings.DATA_ROOT / lease.path("activation")])
    else:
        remove_given_up_files(lease)


def remove_given_up_files(lease: Lease) -> None:
    """Each job of such a request calls it as it ends, since it may have been writing meanwhile."""
    # Listed before the look at the request, so that none of them can belong to a restart.
    files = list((settings.DATA_ROOT / lease.folder).glob("*"))
    if LoadRequest.objects.filter(pk=lease.job.request_id, state=State.FAILED, has_files=False).exists():
        _remove(files)


def _remove(paths: Iterable[Path]) -> None:
    with files_standing_still():
        for path in paths:
            if path.is_dir():
                shutil.rmtree(path, ignore_errors=True)
            else:
                path.unlink(missing_ok=True)
