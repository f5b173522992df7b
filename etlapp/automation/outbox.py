"""Empties the outbox. Each channel has a thread to itself, so a slow receiver holds up nothing else."""

import logging
import threading
from datetime import datetime, timedelta

from django.db import Error as DatabaseError
from django.db import connection
from django.db.models import QuerySet
from django.utils import timezone

from etlapp.address import public_url
from etlapp.automation import receivers
from etlapp.encryption import decrypt
from etlapp.loads.models import Alert, AlertEvent
from etlapp.prepared import prepared
from etlcore.errors import LoadlightError

LEASE = timedelta(seconds=receivers.TIMEOUT_SECONDS + 60)
FIRST_RETRY = timedelta(seconds=10)
LONGEST_RETRY = timedelta(hours=1)
MAX_ATTEMPTS = 80  # About three days.
KEPT_FOR = timedelta(days=90)

logger = logging.getLogger(__name__)


class Outbox:
    def __init__(self) -> None:
        self._threads: dict[int, threading.Thread] = {}

    def send_due(self) -> None:
        """Returns at once."""
        self._threads = {channel: thread for channel, thread in self._threads.items() if thread.is_alive()}
        for channel in set(_channels_due(timezone.now())) - set(self._threads):
            self._threads[channel] = threading.Thread(
                target=_drain, args=[channel], name="alerts", daemon=True
            )
            self._threads[channel].start()

    def wait(self) -> None:
        for thread in self._threads.values():
            thread.join()


def send_due_and_wait() -> None:
    outbox = Outbox()
    outbox.send_due()
    outbox.wait()


def _due() -> QuerySet[Alert]:
    return Alert.objects.filter(due_at__lte=timezone.now())


@prepared
def _channels_due(now: datetime) -> QuerySet[Alert, int]:
    return Alert.objects.filter(due_at__lte=now).values_list("channel", flat=True)


def _drain(channel: int) -> None:
    try:
        while alert := _due().filter(channel=channel).select_related("channel").order_by("pk").first():
            if _claim(alert) and not _send(alert):
                break
        Alert.objects.filter(channel=channel, due_at=None, created_at__lt=timezone.now() - KEPT_FOR).delete()
    except DatabaseError as error:
        logger.warning("Alerts could not be read or marked in the database: %s", error)
    finally:
        connection.close()


def _claim(alert: Alert) -> bool:
    """Of several sweepers, one wins. If that one dies, the alert is due again when the lease ends."""
    unclaimed = _due().filter(pk=alert.pk, attempts=alert.attempts)
    alert.attempts += 1
    return bool(unclaimed.update(attempts=alert.attempts, due_at=timezone.now() + LEASE))


def _send(alert: Alert) -> bool:
    row = Alert.objects.filter(pk=alert.pk)
    try:
        url = decrypt(alert.channel.encrypted_url)
        receivers.notify(url, alert, link=f"{address}{alert.path}" if (address := public_url()) else "")
    except receivers.NoAnswerError as error:
        row.update(error=str(error), due_at=None, sent_at=timezone.now())
        logger.warning('An alert to "%s" was not confirmed: %s', alert.channel.name, error)
        return True
    except LoadlightError as error:
        is_last = alert.event == AlertEvent.TEST or alert.attempts >= MAX_ATTEMPTS
        pause = min(FIRST_RETRY * 2 ** min(alert.attempts - 1, 16), LONGEST_RETRY)
        row.update(
            error=str(error), reached=alert.reached, due_at=None if is_last else timezone.now() + pause
        )
        logger.warning('An alert to "%s" was not sent: %s', alert.channel.name, error)
        return False
    row.update(error="", due_at=None, sent_at=timezone.now())
    return True
