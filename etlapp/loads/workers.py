"""Which workers are alive."""

import os
import socket
from datetime import timedelta

import psutil
from django.utils import timezone

from etlapp.loads.locking import exclusive
from etlapp.loads.models import Worker

HEARTBEAT_SECONDS = 3
SILENCE = timedelta(seconds=5 * HEARTBEAT_SECONDS)


def report_in(slots: int) -> None:
    news = {"slots": slots, "seen_at": timezone.now()}
    with exclusive():
        Worker.objects.update_or_create(host=socket.gethostname(), pid=os.getpid(), defaults=news)


def alive() -> list[Worker]:
    heard = Worker.objects.filter(seen_at__gt=timezone.now() - SILENCE)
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
    silent = Worker.objects.filter(seen_at__lte=timezone.now() - SILENCE)
    if silent.exists():
        with exclusive():
            silent.delete()
