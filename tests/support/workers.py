"""The two workers that `live` tests run on: one in the test process, and a real one."""

import os
import socket
import threading
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from unittest.mock import patch

import pytest
from django.db import connection, connections
from django.utils import timezone

from etlapp.admin import worker
from etlapp.automation.supervisor import supervised
from etlapp.loads.jobs import workers
from etlapp.loads.models import Worker
from tests.support.programs import wait_until


class InlineWorker:
    """Takes the broker's place. Whoever sends a message waits until its task and all that follow have run.

    The tasks are the product's. They run in a thread of their own, so that as on a real worker they know no
    logged-in user and see only what has been committed.
    """

    def __init__(self):
        self._messages = deque()
        self._thread = ThreadPoolExecutor(1, "inline-worker")
        self._own = self._thread.submit(threading.current_thread).result()

    @contextmanager
    def running(self):
        # It has no heartbeat, and must not count as silent in a long test.
        seen_at = timezone.now() + timedelta(hours=1)
        Worker.objects.create(host=socket.gethostname(), pid=os.getpid(), slots=1, seen_at=seen_at)
        with self._thread, patch.object(worker.app, "send_task", self._send):
            yield
            self._thread.submit(connections.close_all).result()

    def _send(self, name, arguments, **_):
        self._messages.append((name, arguments))
        if threading.current_thread() is not self._own:
            self._thread.submit(self._drain).result()

    def _drain(self):
        while self._messages:
            name, arguments = self._messages.popleft()
            try:
                worker.app.tasks[name].run(*arguments)
            except Exception as fault:
                # The sender would take an exception for the broker's, and wait for the request for ever.
                pytest.fail(f"{name} has raised {fault!r}")


class SharedWorker(ExitStack):
    """A worker's process and a sweeper. Files that follow each other share it, as it is slow to start."""

    row = None

    def start(self, django_db_blocker):
        self.enter_context(django_db_blocker.unblock())
        self.enter_context(supervised([["worker"]]))
        self.callback(connection.close)
        self.callback(setattr, self, "row", None)
        self.row = wait_until(workers.alive, "the worker")[0]

    def report_in(self):
        """Emptying the database has removed its row, and its next heartbeat is seconds away."""
        row = self.row
        Worker.objects.update_or_create(host=row.host, pid=row.pid, defaults={"slots": row.slots})
