"""Which workers are alive."""

import os
import socket
from datetime import datetime, timedelta

import psutil
from django.db.models import QuerySet
from django.utils import timezone

from etlapp.loads.locking import exclusive
from etlapp.loads.models import Worker
from etlapp.prepared import prepared

HEARTBEAT_SECONDS = 3
SILENCE = timedelta(seconds=5 * HEARTBEAT_SECONDS)


def report_in(slots: int) -> None:
    news = {"slots": slots, "seen_at": timezone.now()}
    with exclusive():
        Worker.objects.update_or_create(host=socket.gethostname(), pid=os.getpid(), defaults=news)


def alive() -> list[Worker]:
    heard = _heard_after(timezone.now() - SILENCE)
    return [worker for worker in heard if not has_ended(worker.host, worker.pid)]


def has_ended(host: str, pid: int | None) -> bool:
    """Known at once only for a process on this host. Any other has to fall silent first."""
    if host != socket.gethostname():
        return False
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def forget_silent() -> None:
    since = timezone.now() - SILENCE
    if _silent_since(since):
        with exclusive():
            Worker.objects.filter(seen_at__lte=since).delete()


@prepared
def _heard_after(moment: datetime) -> QuerySet[Worker]:
    return Worker.objects.filter(seen_at__gt=moment)


@prepared
def _silent_since(moment: datetime) -> QuerySet[Worker]:
    return Worker.objects.filter(seen_at__lte=moment)
