"""The child's end of the socket."""

import socket
import sys
import threading
from typing import Any

import pyarrow as pa

from etlcore.errors import LoadlightError
from etlcore.sandbox.protocol.wire import receive_frame, send_frame


class Worker:
    def __init__(self, channel: socket.socket) -> None:
        self._channel = channel
        self._asking = threading.Lock()  # A routine may have threads.

    def send(self, reply: str, table: pa.Table | None = None, /, **header: Any) -> None:
        send_frame(self._channel.sendall, {"reply": reply, **header}, table)

    def receive(self) -> tuple[dict[str, Any], pa.Table]:
        return receive_frame(self._fill, sys.maxsize)

    def ask(
        self, about: str, table: pa.Table | None = None, **header: Any
    ) -> tuple[dict[str, Any], pa.Table]:
        with self._asking:
            self.send("question", table, about=about, **header)
            answer, rows = self.receive()
        if "refusal" in answer:
            raise LoadlightError(answer["refusal"])
        return answer, rows

    def _fill(self, space: memoryview) -> None:
        while space:
            received = self._channel.recv_into(space)
            if not received:
                raise SystemExit
            space = space[received:]
