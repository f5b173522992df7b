"""The launcher: forks a child for each launch, and ends with its worker."""

import gc
import json
import os
import signal
import socket
import sys
from contextlib import suppress
from typing import Any

from etlcore.sandbox.child.bootstrap import become_child
from etlcore.sandbox.protocol.launching import NUMBER, receive_launch


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is for the worker, which may finish its jobs first.
    if sys.platform == "linux":  # The system libraries of macOS do not survive a fork.
        gc.disable()
        from etlcore.sandbox.child.server import prepare

        prepare()
        gc.enable()
    with suppress(ConnectionError), socket.socket(fileno=int(sys.argv[1])) as control:
        launched = _obey(control)
        if launched:
            control.close()
            become_child(*launched)
    os._exit(0)


def _obey(control: socket.socket) -> tuple[dict[str, Any], list[int]] | None:
    """Returns in each child with its launch, and in the launcher when the worker has gone."""
    while True:
        text, descriptors = receive_launch(control)
        if not text:
            return None
        launch = json.loads(text)
        if "reap" in launch:
            answer = os.waitstatus_to_exitcode(os.waitpid(launch["reap"], 0)[1])
        elif not (answer := _fork()):
            return launch, descriptors
        for descriptor in descriptors:
            os.close(descriptor)
        control.sendall(NUMBER.pack(answer))


def _fork() -> int:
    try:
        return os.fork()
    except OSError as error:
        return -(error.errno or 1)


if __name__ == "__main__":
    main()
