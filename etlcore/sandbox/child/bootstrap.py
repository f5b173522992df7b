"""Ties a forked process to its worker and confines it, before it runs anything."""

import faulthandler
import fcntl
import os
import resource
import select
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from etlcore.sandbox.child import landlock


def become_child(launch: Mapping[str, Any], descriptors: Sequence[int]) -> None:
    channel, lifeline, stack, output = descriptors
    os.setsid()
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(output, stream.fileno())
    os.close(output)
    os.chdir(launch["folder"])
    sys.path[:] = launch["path"]
    os.environ["TMPDIR"] = tempfile.tempdir = launch["temporary"]
    signal.signal(signal.SIGINT, signal.default_int_handler)
    _die_with_worker(lifeline)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(OSError):  # Should memory run out before the worker notices, Linux ends this process first.
        Path("/proc/self/oom_score_adj").write_text("1000")
    # Threads that exist already would stay free. A fork has left only this one.
    landlock.confine(launch["rules"], landlock.abi())
    faulthandler.enable(stack)
    signal.signal(signal.SIGUSR1, signal.SIG_DFL)
    faulthandler.register(signal.SIGUSR1, stack, chain=True)
    sys.stdout = sys.stderr  # One stream, written line by line, so that a killed routine's output is kept.

    from etlcore.sandbox.child.server import serve

    serve(socket.socket(fileno=channel))


def _die_with_worker(lifeline: int) -> None:
    """Only the worker holds the other end of the lifeline, so it closes however the worker ends.

    PR_SET_PDEATHSIG would fire when the thread that started this process ends, and spare its descendants.
    """

    def wait_and_die() -> None:
        os.read(lifeline, 1)
        os.killpg(0, signal.SIGKILL)

    if sys.platform != "linux":
        threading.Thread(target=wait_and_die, daemon=True).start()
        return
    # The kernel sends the signal itself, which works even while a routine holds the interpreter's lock.
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
    fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    closed_already = select.poll()
    closed_already.register(lifeline)
    if closed_already.poll(0):
        wait_and_die()
