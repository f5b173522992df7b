"""The sweeper's round: it mends jobs, and drives the chains in between."""

import logging
import threading

from django.db import Error as DatabaseError
from django.db import connection

from etlapp.access.acting import as_owner
from etlapp.automation import chains
from etlapp.heartbeats import note_alive
from etlapp.loads.jobs.sweeper import sweep

SWEEP_SECONDS = 1
CHAIN_SECONDS = 0.1  # While a chain runs, its next step starts within this.

logger = logging.getLogger(__name__)


@as_owner()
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


def _drive_chains(is_stopped: threading.Event) -> None:
    """Fills the time until the next sweep."""
    looks = round(SWEEP_SECONDS / CHAIN_SECONDS) if chains.is_any_running() else 1
    for _ in range(looks):
        chains.advance_runs()
        if is_stopped.wait(SWEEP_SECONDS / looks):
            return
