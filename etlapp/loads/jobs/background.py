"""Background tasks: work for a worker that is no request, such as a verification.

Pages and commands wait for a task. It runs once, and fails if its worker dies: it can be started again.
"""

import logging
import os
import shutil
import socket
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.module_loading import import_string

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

# Each kind's function takes a RunningTask and gives plain JSON. A LoadlightError becomes
# the background task's error. The template background/KIND.html shows the result.
KINDS = {
    "check_source": "etlapp.loads.dryruns.source_check.running.check_source",
    "propose_source": "etlapp.loads.dryruns.source_check.proposing.propose_source",
    "forecast": "etlapp.loads.dryruns.forecast.running.forecast",
    "housekeeping": "etlapp.admin.housekeeping.removing.run_background_task",
    "isolation": "etlapp.loads.dryruns.isolation_check.check_isolation",
    "sample": "etlapp.loads.dryruns.samples.taking.take_sample",
    "rule_values": "etlapp.loads.dryruns.samples.running.rule_values",
    "run_on_sample": "etlapp.loads.dryruns.samples.running.run_on_sample",
    "simulate": "etlapp.loads.dryruns.simulation.running.simulate",
    "verify": "etlapp.loads.dryruns.verification.verify",
}

logger = logging.getLogger(__name__)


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


def start(kind: str, arguments: Mapping[str, Any], user: str, subject: str = "") -> BackgroundTask:
    """Its message goes out at once, and so stands behind no more than a few packages of each request."""
    if kind not in KINDS:
        raise ValueError(f"No background task is of the kind {kind}.")
    if code_rights.is_restricted():
        for drafts in _drafts_in(arguments, subject):
            code_rights.require_active_code(Flow.model_validate(drafts))
    with exclusive():
        BackgroundTask.objects.filter(ended_at__lt=timezone.now() - KEPT_FOR).delete()
        task = BackgroundTask.objects.create(kind=kind, arguments=dict(arguments), user=user, subject=subject)
        _send([task.pk])
    return task


def latest(kind: str, subject: str) -> BackgroundTask | None:
    return BackgroundTask.objects.filter(kind=kind, subject=subject).last()


def cancel(task: BackgroundTask, user: str) -> None:
    _end(task, error=f"Cancelled by {user}.")


def perform(task_id: int) -> None:
    """In a worker. Does nothing if another worker has taken the background task."""
    now, mine = timezone.now(), _open().filter(pk=task_id)
    holder = {"host": socket.gethostname(), "pid": os.getpid(), "lease_until": now + LEASE}
    if not mine.filter(started_at=None).update(started_at=now, **holder):
        return
    run = RunningTask(BackgroundTask.objects.get(pk=task_id))
    with renewing(mine, lambda: run.on_loss()):
        outcome = _outcome(run)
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


def _drafts_in(arguments: Mapping[str, Any], subject: str) -> Iterator[Any]:
    """A worker runs only what is active, and what a background task brings along under these three keys."""
    yield arguments.get("changes", {})
    if isinstance(arguments.get("source"), dict):
        yield {"sources": {subject: arguments["source"]}}
    if "rules" in arguments:
        rules = {"source": "", "target": "", "rules": arguments["rules"]}
        yield {"transformations": {arguments["transformation"]: rules}}


def _open() -> QuerySet[BackgroundTask]:
    return BackgroundTask.objects.filter(ended_at=None)


def _send(task_ids: list[int]) -> None:
    BackgroundTask.objects.filter(pk__in=task_ids).update(sent_at=timezone.now())
    transaction.on_commit(partial(send, TASK_NAME, task_ids))


def _outcome(run: RunningTask) -> dict[str, Any]:
    try:
        return {"result": import_string(KINDS[run.task.kind])(run)}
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
