"""Background tasks: work for a worker that is no request, such as a verification.

Pages and commands wait for a task. It runs once, and fails if its worker dies: it can be started again.
"""

import logging
import os
import shutil
import socket
from abc import abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import Any, ClassVar, Self

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from pydantic import BaseModel, ConfigDict

from etlapp.loads.jobs import workers
from etlapp.loads.jobs.dispatch import send
from etlapp.loads.jobs.leases import LEASE, LeaseLostError, renewing
from etlapp.loads.locking import exclusive
from etlapp.loads.models import BackgroundTask
from etlapp.loads.requests.journal import storable
from etlapp.modeling import code_rights
from etlapp.prepared import prepared
from etlcore.definitions.flow import Flow
from etlcore.errors import LoadlightError

TASK_NAME = "loadlight.run_background_task"
KEPT_FOR = timedelta(days=30)

logger = logging.getLogger(__name__)


class Arguments(BaseModel):
    """What one kind of background task is given. It must also read what earlier releases have stored.

    `etlapp.admin.worker` has each kind's function, and the template ui/tasks/results/KIND.html its result.
    """

    model_config = ConfigDict(frozen=True, defer_build=True)

    kind: ClassVar[str]

    @abstractmethod
    def draft_code(self, subject: str) -> Iterable[Flow]:
        """All the definitions that it brings along for the worker to run. They need not be active."""

    @classmethod
    def of(cls, task: BackgroundTask) -> Self:
        return cls.model_validate(task.arguments)

    @classmethod
    def tasks(cls) -> QuerySet[BackgroundTask]:
        return BackgroundTask.objects.filter(kind=cls.kind)

    @classmethod
    def latest(cls, subject: str = "") -> BackgroundTask | None:
        return cls.tasks().filter(subject=subject).last()

    def content(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)


@dataclass
class RunningTask:
    """A worker's hold on a background task."""

    task: BackgroundTask
    # Stops user code, from another thread, on a cancellation.
    on_loss: Callable[[], None] = lambda: None

    @property
    def folder(self) -> str:
        return self.task.folder

    def report(self, progress: str) -> None:
        """Tells the person who waits how far it is. Raises once nobody waits any more."""
        if not _open().filter(pk=self.task.pk).update(progress=storable(progress)):
            raise LeaseLostError


def start(arguments: Arguments, user: str, subject: str = "") -> BackgroundTask:
    """Its message goes out at once, and so stands behind no more than a few packages of each request."""
    if code_rights.is_restricted():
        for drafts in arguments.draft_code(subject):
            code_rights.require_active_code(drafts)
    content = arguments.content()
    with exclusive():
        BackgroundTask.objects.filter(ended_at__lt=timezone.now() - KEPT_FOR).delete()
        task = BackgroundTask.objects.create(
            kind=arguments.kind, arguments=content, user=user, subject=subject
        )
        _send([task.pk])
    return task


def cancel(task: BackgroundTask, user: str) -> None:
    _end(task, error=f"Cancelled by {user}.")


def perform(task_id: int, work: Callable[[RunningTask], object]) -> None:
    """In a worker. Does nothing if another worker has taken the background task.

    `work` gives the result as plain JSON. A LoadlightError becomes the task's error.
    """
    now, mine = timezone.now(), _open().filter(pk=task_id)
    holder = {"host": socket.gethostname(), "pid": os.getpid(), "lease_until": now + LEASE}
    if not mine.filter(started_at=None).update(started_at=now, **holder):
        return
    run = RunningTask(BackgroundTask.objects.get(pk=task_id))
    with renewing(mine, lambda: run.on_loss()):
        outcome = _outcome(run, work)
        _remove_files(run.task)
    _end(run.task, **outcome)


def sweep(resend_before: datetime) -> None:
    for task in _started():
        is_overdue = task.lease_until is not None and task.lease_until < timezone.now()
        if is_overdue or workers.has_ended(task.host, task.pid):
            _end(task, error=f"Its worker on {task.host} ended or stopped answering. Start it again.")
            _remove_files(task)
    if (lost := _unanswered(resend_before)) and workers.alive():
        _send(lost)


@prepared
def _started() -> QuerySet[BackgroundTask]:
    return _open().defer("arguments").filter(started_at__isnull=False)


@prepared
def _unanswered(sent_before: datetime) -> QuerySet[BackgroundTask, int]:
    is_due = Q(sent_at=None) | Q(sent_at__lt=sent_before)
    return _open().filter(is_due, started_at=None).values_list("pk", flat=True)


def _open() -> QuerySet[BackgroundTask]:
    return BackgroundTask.objects.filter(ended_at=None)


def _send(task_ids: list[int]) -> None:
    BackgroundTask.objects.filter(pk__in=task_ids).update(sent_at=timezone.now())
    transaction.on_commit(partial(send, TASK_NAME, task_ids))


def _outcome(run: RunningTask, work: Callable[[RunningTask], object]) -> dict[str, Any]:
    try:
        return {"result": work(run)}
    except LeaseLostError:
        return {}  # It has ended already.
    except LoadlightError as error:
        return {"error": str(error)}
    except OSError as error:
        remedy = "Check the free space and rights of the home folder."
        return {"error": f"A data file could not be read or written: {error}. {remedy}"}
    except Exception as error:
        logger.exception("%s failed.", run.task)
        cause = f"{type(error).__name__}: {error}"
        return {"error": f"Loadlight itself failed ({cause}). The worker's output has the details."}


def _end(task: BackgroundTask, result: Any = None, error: str = "") -> None:
    _open().filter(pk=task.pk).update(result=result, error=storable(error), ended_at=timezone.now())


def _remove_files(task: BackgroundTask) -> None:
    shutil.rmtree(settings.DATA_ROOT / task.folder, ignore_errors=True)
