"""A worker's hold on a job. Only the latest attempt can commit, so a result is committed once."""

import logging
import os
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any
from uuid import uuid4

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection
from django.db.models import F, QuerySet
from django.utils import timezone

from etlapp.loads.locking import exclusive
from etlapp.loads.models import Job, LoadRequest
from etlapp.prepared import prepared
from etlcore import faultpoints

LEASE = timedelta(seconds=settings.LEASE_SECONDS)
RENEWAL_SECONDS = 1

logger = logging.getLogger(__name__)


class LeaseLostError(Exception):
    """The job was dropped or given to another attempt. Whatever this attempt made is of no use."""


@dataclass
class Lease:
    job: Job
    on_loss: Callable[[], None] = lambda: None
    # Job ids come round again after a restored backup, so a name takes more than the id and attempt.
    token: str = field(default_factory=lambda: uuid4().hex[:8])

    @property
    def folder(self) -> str:
        return f"requests/{self.job.request_id}"

    def path(self, name: str, suffix: str = "") -> str:
        """A path that no other attempt uses."""
        return f"{self.folder}/{name}-{self.job.attempt}-{self.token}{suffix}"

    @contextmanager
    def committing(self, ends_job: bool = True) -> Iterator[LoadRequest]:
        """The transaction in which this attempt's work counts. It gives the request as it now stands."""
        faultpoints.reached(f"before_{self.job.kind}_commit")
        with exclusive():
            self._require_held()
            if ends_job:
                self._held().delete()
            yield self._present_request()
            faultpoints.reached(f"in_{self.job.kind}_commit")
        faultpoints.reached(f"after_{self.job.kind}_commit")

    def renewed(self) -> AbstractContextManager[None]:
        return renewing(self._held(), lambda: self.on_loss())

    def _present_request(self) -> LoadRequest:
        [request] = _request(self.job.request_id)
        if request.plan_id == self.job.request.plan_id:
            request.plan = self.job.request.plan  # A plan never changes.
        return request

    def _require_held(self) -> None:
        if not _still_held(self.job.pk, self.job.attempt):
            raise LeaseLostError

    def _held(self) -> QuerySet[Job]:
        return _held_by(self.job.pk, self.job.attempt)


@contextmanager
def renewing(held: QuerySet[Any], on_loss: Callable[[], None]) -> Iterator[None]:
    """Keeps extending the lease of the row that `held` selects, and says when there is none any more."""
    is_over = threading.Event()
    keeper = threading.Thread(target=_keep, args=[held, on_loss, is_over], name="lease", daemon=True)
    keeper.start()
    try:
        yield
    finally:
        is_over.set()
        keeper.join()


def _keep(held: QuerySet[Any], on_loss: Callable[[], None], is_over: threading.Event) -> None:
    while not is_over.wait(RENEWAL_SECONDS):
        try:
            is_held = _renew(held)
        except DatabaseError as error:
            logger.warning("A lease was not renewed: %s", error)
            connection.close()
            continue
        if not is_held:
            on_loss()  # In every round, as user code may start only after the first.
    connection.close()


def _renew(held: QuerySet[Any]) -> bool:
    """Looks often, so that a cancellation soon takes effect, and writes seldom, as that takes the lock."""
    if held.filter(lease_until__gt=timezone.now() + LEASE * 0.8).exists():
        return True
    with exclusive():
        return bool(held.update(lease_until=timezone.now() + LEASE))


def claim(job_id: int) -> Lease | None:
    """None if the job is gone or another worker holds it."""
    is_mine = Job.objects.filter(pk=job_id, lease_until=None).update(
        attempt=F("attempt") + 1,
        lease_until=timezone.now() + LEASE,
        host=socket.gethostname(),
        pid=os.getpid(),
    )
    return Lease(_job(job_id)[0]) if is_mine else None


def _held_by(job_id: int, attempt: int) -> QuerySet[Job]:
    return Job.objects.filter(pk=job_id, attempt=attempt, lease_until__isnull=False)


_still_held = prepared(_held_by)


@prepared
def _job(job_id: int) -> QuerySet[Job]:
    return Job.objects.select_related("request__plan", "request__target", "package").filter(pk=job_id)


@prepared
def _request(number: int) -> QuerySet[LoadRequest]:
    return LoadRequest.objects.filter(pk=number)
