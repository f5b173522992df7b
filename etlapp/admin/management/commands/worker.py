import json
import logging
import os
import socket
import sys
import threading
import time
import warnings
from argparse import ArgumentParser
from typing import Any

from celery.exceptions import SecurityWarning
from celery.signals import worker_ready
from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection

from etlapp.automation.supervisor import end_with_supervisor
from etlapp.celery import app
from etlapp.collector import lasting_objects
from etlapp.command import LoadlightCommand
from etlapp.heartbeats import note_alive
from etlapp.loads.jobs import workers
from etlapp.modeling.catalog import active_versions
from etlcore.sandbox.launcher import launcher

# One slot more than cores, as an extraction holds its slot while the packages want the others.
DEFAULT_SLOTS = min(os.cpu_count() or 1, 8) + 1

logger = logging.getLogger(__name__)


class Command(LoadlightCommand):
    help = "Runs a Celery worker: on Redis with prefork processes if REDIS_URL is set, else with threads."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--slots", type=int, default=DEFAULT_SLOTS, help="How many jobs run at once.")

    def handle(self, *args: Any, **options: Any) -> None:
        end_with_supervisor()
        slots = options["slots"]
        # Reporting in before the engine is imported keeps a command from starting a second worker.
        workers.report_in(slots)
        # Otherwise, and in each process of a prefork pool, the first routine starts it.
        if not settings.REDIS_URL and _expects_routines():
            launcher()
        connection.close()
        heartbeat = threading.Thread(target=_beat, args=[slots], name="heartbeat", daemon=True)
        worker_ready.connect(lambda **_: heartbeat.start(), weak=False)
        # Celery's advice to root is about an option that this command does not have.
        warnings.filterwarnings("ignore", category=SecurityWarning)
        os.environ["CELERY_SKIP_CHECKS"] = "1"
        alone = dict.fromkeys(("without_gossip", "without_mingle", "without_heartbeat"), True)
        name = f"{os.getpid()}@{socket.gethostname()}"
        with lasting_objects():
            worker = app.Worker(hostname=name, concurrency=slots, loglevel="WARNING", quiet=True, **alone)
        worker.start()
        sys.exit(worker.exitcode)


def _expects_routines() -> bool:
    """Only a guess, by which a home without routines is spared the launcher's time and memory."""
    contents = json.dumps([version.content for version in active_versions().values()])
    return 'routine":' in contents or '"extractor":' in contents


def _beat(slots: int) -> None:
    while True:
        try:
            workers.report_in(slots)
            note_alive("worker")
        except DatabaseError as error:
            logger.warning("The worker could not report in: %s", error)
        # A forked replacement for a dead pool process must not inherit an open connection.
        connection.close()
        time.sleep(workers.HEARTBEAT_SECONDS)
