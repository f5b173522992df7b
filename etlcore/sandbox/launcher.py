"""The worker's end of the launcher: a process that has imported pandas once, and forks each child.

It runs no routine itself, so every child starts from the same clean state, in milliseconds.
"""

import atexit
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from etlcore.sandbox.protocol.launching import NUMBER, send_launch

_START_SECONDS = 120


class Launcher:
    def __init__(self) -> None:
        self._socket, theirs = socket.socketpair()
        self._socket.settimeout(_START_SECONDS)
        self._turn = threading.Lock()
        atexit.register(self._end)
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "etlcore.sandbox.child", str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=_environment(),
            )

    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def fork(self, rules: dict[str, Any], temporary: str, descriptors: Sequence[int]) -> int:
        """The child's pid. It stays taken until `reap`, even if the child ends. Raises OSError."""
        launch = {"rules": rules, "temporary": temporary, "folder": str(Path.cwd()), "path": sys.path}
        pid = self._ask(launch, descriptors)
        if pid < 0:
            raise OSError(-pid, os.strerror(-pid))
        return pid

    def reap(self, pid: int) -> int:
        """The exit code of a child that has ended or been killed. A negative one is a signal."""
        try:
            return self._ask({"reap": pid})
        except OSError:
            return -signal.SIGKILL

    def _ask(self, launch: dict[str, Any], descriptors: Sequence[int] = ()) -> int:
        with self._turn:
            try:
                send_launch(self._socket, json.dumps(launch).encode(), descriptors)
                if not (answer := self._socket.recv(NUMBER.size)):
                    raise ConnectionError("the launcher has ended, and the worker's output may say why")
            except BaseException:  # A late answer would be taken for that to the next launch.
                self._end()
                raise
        return NUMBER.unpack(answer)[0]

    def _end(self) -> None:
        self._socket.close()
        self._process.kill()
        self._process.wait()


_launcher: Launcher | None = None
_starting = threading.Lock()


def launcher() -> Launcher:
    """This process's own, which ends with it. Returns at once, while a new one still does its imports."""
    global _launcher
    with _starting:
        if _launcher is None or _launcher.has_ended():
            _launcher = Launcher()
        return _launcher


def _environment() -> dict[str, str]:
    """None of the worker's settings or secrets, and nothing that differs from one worker to the next."""
    return {
        "PATH": os.defpath,
        "PYTHONPATH": os.pathsep.join(entry or "." for entry in sys.path),
        "PYTHONHASHSEED": "0",
        "PYTHONUTF8": "1",
        "TZ": "UTC",
        # Packages run side by side already.
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }
