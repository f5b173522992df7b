"""Running Loadlight's processes beside a sweeper, and leaving none of them behind."""

import logging
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from django.conf import settings

from etlapp.automation.sweeping import sweep_until
from etlapp.loads.jobs.sweeper import release_jobs

RESTART_SECONDS = 1
_SUPERVISED = "LOADLIGHT_SUPERVISED"

logger = logging.getLogger(__name__)


class _Child:
    def __init__(self, arguments: Sequence[str], descriptors: Sequence[int]) -> None:
        self.arguments, self.descriptors = arguments, descriptors
        self.process = self._start()

    def restart_if_ended(self) -> None:
        if (status := self.process.poll()) is not None:
            logger.warning(
                "The %s process ended with status %s. Starting it again.", self.arguments[0], status
            )
            self._kill()
            self.process = self._start()

    def stop(self) -> None:
        """At once: work is committed in transactions, so there is nothing to shut down in order."""
        pids = [self.process.pid]
        with suppress(psutil.NoSuchProcess):
            pids += [child.pid for child in psutil.Process(self.process.pid).children()]
        self._kill()
        release_jobs(socket.gethostname(), pids)

    def _start(self) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [sys.executable, "-m", "etlapp", *self.arguments],
            # Python puts this folder first on its path, so no file of the user's can shadow a module.
            cwd=Path(__file__).parents[2],
            env=os.environ | {"LOADLIGHT_HOME": str(settings.HOME), _SUPERVISED: "1"},
            stdin=subprocess.PIPE,
            stdout=sys.__stderr__,
            pass_fds=self.descriptors,
            process_group=0,
        )

    def _kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()


@contextmanager
def supervised(commands: Sequence[Sequence[str]], descriptors: Sequence[int] = ()) -> Iterator[None]:
    children = [_Child(arguments, descriptors) for arguments in commands]
    is_stopped = threading.Event()
    threads = [
        threading.Thread(target=sweep_until, args=[is_stopped], name="sweeper"),
        threading.Thread(target=_watch, args=[children, is_stopped], name="supervisor"),
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        is_stopped.set()
        for thread in threads:
            thread.join()
        for child in children:
            child.stop()


def end_with_supervisor() -> None:
    """In a supervised process: ends it when the supervisor's pipe closes, as it does even on kill -9."""

    def wait() -> None:
        os.read(sys.stdin.fileno(), 1)
        os.killpg(0, signal.SIGKILL)

    if os.environ.pop(_SUPERVISED, None):
        threading.Thread(target=wait, name="lifeline", daemon=True).start()


def _watch(children: list[_Child], is_stopped: threading.Event) -> None:
    while not is_stopped.wait(RESTART_SECONDS):
        for child in children:
            child.restart_if_ended()
