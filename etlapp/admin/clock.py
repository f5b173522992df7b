"""What only `serve` and `sweeper` do: firing schedules, sending alerts and starting upkeep when it is due."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from django.db import Error as DatabaseError
from django.db import connection

from etlapp.access.acting import as_owner
from etlapp.admin.housekeeping import removing
from etlapp.automation.expiring_tokens import tell_of_expiring_tokens
from etlapp.automation.outbox import Outbox
from etlapp.automation.schedules import fire_due
from etlapp.loads.contributions.recomputing.unverified import start_verifying

TICK_SECONDS = 1

logger = logging.getLogger(__name__)


@contextmanager
def keeping_time() -> Iterator[None]:
    is_stopped = threading.Event()
    thread = threading.Thread(target=_tick_until, args=[is_stopped], name="clock")
    thread.start()
    try:
        yield
    finally:
        is_stopped.set()
        thread.join()


@as_owner()
def _tick_until(is_stopped: threading.Event) -> None:
    verify_once = cache(lambda: start_verifying("Loadlight"))  # A call that fails is not remembered.
    duties = fire_due, tell_of_expiring_tokens, Outbox().send_due, verify_once, removing.start_if_due
    while not is_stopped.wait(TICK_SECONDS):
        for duty in duties:
            try:
                duty()
            except DatabaseError as error:
                logger.warning("Schedules and alerts could not reach the database: %s", error)
                connection.close()
            except Exception:
                logger.exception("A schedule, an alert or housekeeping has failed. It will be tried again.")
    connection.close()
