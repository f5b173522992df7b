"""The worker's end of one child: starting it, talking to it under its limits, and ending it."""

import os
import selectors
import signal
import socket
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import psutil
import pyarrow as pa
from pydantic import ValidationError

from etlcore.routines.faults import Cause, RoutineFault
from etlcore.routines.places import Place, innermost_place
from etlcore.sandbox.confinement import in_force
from etlcore.sandbox.launcher import launcher
from etlcore.sandbox.protocol.replies import REPLY, Reply
from etlcore.sandbox.protocol.wire import WireError, receive_frame, send_frame
from etlcore.sandbox.scratch import Scratch

MAX_PRINTED_BYTES = 64 * 1024
_START_SECONDS = 120
_WATCH_SECONDS = 0.02
_FAMILY_SECONDS = 0.5  # Finding a process's descendants means listing all processes.
_SOCKET_BYTES = 4 * 2**20


class ChildProcess:
    """Any RoutineFault from here means that the child is of no further use."""

    def __init__(self, has_network: bool = False) -> None:
        try:
            self.scratch = Scratch(in_force().scratch)
        except OSError as error:
            text = f"Its folder could not be made: {error}. Check the free space of the home folder."
            raise RoutineFault(Cause.PROCESS, text) from error
        rules = in_force().rules(self.scratch.lent, self.scratch.temporary, has_network)
        self._socket, their_socket = socket.socketpair()
        their_lifeline, self._lifeline = os.pipe()
        self._output, their_output = os.pipe()
        self._stack, their_stack = os.pipe()
        for end in (self._socket, their_socket):
            end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SOCKET_BYTES)
        for descriptor in (self._output, self._stack):
            os.set_blocking(descriptor, False)
        self._socket.setblocking(False)
        passed = (their_socket.detach(), their_lifeline, their_stack, their_output)
        try:
            self._launcher = launcher()
            self._pid = self._launcher.fork(rules, str(self.scratch.temporary), passed)
        except OSError as error:
            self._release()
            raise RoutineFault(Cause.PROCESS, f"Its process could not be started: {error}.") from error
        finally:
            for descriptor in passed:
                os.close(descriptor)
        self._family = [psutil.Process(self._pid)]
        self._exit_code: int | None = None
        self._selector = selectors.PollSelector()
        self._selector.register(self._socket, selectors.EVENT_READ)
        self._selector.register(self._output, selectors.EVENT_READ)
        self._printed = bytearray()
        self._reaping = threading.Lock()
        self._is_ready = False
        self._limit(_START_SECONDS, memory_mb=2**20)

    def begin_call(self, seconds: float, memory_mb: int) -> None:
        """Starts the clock, once the child is ready."""
        if not self._is_ready:
            self._limit(_START_SECONDS, memory_mb)
            self.receive()
            self._is_ready = True
        self._limit(seconds, memory_mb)

    def send(self, header: Mapping[str, Any], table: pa.Table | None = None) -> None:
        send_frame(self._write, header, table)

    def receive(self) -> tuple[Reply, pa.Table | None]:
        try:
            header, table = receive_frame(self._fill, self._memory_mb * 2**20)
            if table is not None:
                table.validate(full=True)
            return REPLY.validate_python(header), table
        except (WireError, ValidationError, pa.ArrowException) as error:
            raise garbled() from error

    def take_printed(self) -> bytes:
        """At most one byte more than is shown, which tells that there was more."""
        self._drain_output()
        printed, self._printed = self._printed, bytearray()
        return bytes(printed)

    def has_ended(self) -> bool:
        # Not reaped here: while it is a zombie, no other process can be given its group's number.
        try:
            return self._family[0].status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    def kill(self) -> int:
        """Ends the child and all that it started, and gives its exit code. Any thread may call this."""
        with self._reaping:
            if self._exit_code is None:
                with suppress(psutil.NoSuchProcess):  # It may not lead its group yet.
                    self._family[0].kill()
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self._pid, signal.SIGKILL)
                self._exit_code = self._launcher.reap(self._pid)
            return self._exit_code

    def close(self) -> None:
        self.kill()
        self._selector.close()
        self._release()

    def _release(self) -> None:
        self._socket.close()
        for descriptor in (self._lifeline, self._output, self._stack):
            os.close(descriptor)
        self.scratch.close()

    def _limit(self, seconds: float, memory_mb: int) -> None:
        now = time.monotonic()
        self._seconds, self._deadline, self._memory_mb = seconds, now + seconds, memory_mb
        self._next_watch, self._next_family = now + _WATCH_SECONDS, now + _FAMILY_SECONDS

    def _write(self, data: memoryview) -> None:
        while data:
            try:
                data = data[self._socket.send(data) :]
            except BlockingIOError:
                self._wait(selectors.EVENT_WRITE)
            except ConnectionError:
                raise self._death() from None

    def _fill(self, space: memoryview) -> None:
        while space:
            self._wait(selectors.EVENT_READ)
            try:
                received = self._socket.recv_into(space)
            except BlockingIOError:
                continue
            except ConnectionError:
                received = 0
            if not received:
                raise self._death()
            space = space[received:]

    def _wait(self, event: int) -> None:
        self._selector.modify(self._socket, event)
        while True:
            ready = [key.fd for key, _ in self._selector.select(_WATCH_SECONDS)]
            if self._output in ready:
                self._drain_output()
            self._enforce_limits()
            if self._socket.fileno() in ready:
                return
            if not ready and self.has_ended():  # A process that it forked may still hold the socket.
                raise self._death()

    def _drain_output(self) -> None:
        with suppress(BlockingIOError):
            data = os.read(self._output, 2**20)
            self._printed += data[: MAX_PRINTED_BYTES + 1 - len(self._printed)]
            if not data and self._output in self._selector.get_map():
                self._selector.unregister(self._output)

    def _enforce_limits(self) -> None:
        now = time.monotonic()
        if now < self._next_watch:
            return
        self._next_watch = now + _WATCH_SECONDS
        if self._resident_bytes(now) > self._memory_mb * 2**20:
            text = (
                f"It was stopped for using more than {self._memory_mb:,} MB of memory. Read less at a time, "
                'lower the load\'s "package_size" or raise its "routine_memory_mb".'
            )
            raise RoutineFault(Cause.MEMORY, text, self._current_place())
        if now > self._deadline:
            text = (
                f"It was stopped after {self._seconds:g} s on one package. Look for a loop that never ends. "
                'If it needs longer, raise the load\'s "routine_seconds".'
            )
            raise RoutineFault(Cause.DEADLINE, text, self._current_place())

    def _resident_bytes(self, now: float) -> int:
        if now > self._next_family:
            self._next_family = now + _FAMILY_SECONDS
            with suppress(psutil.Error):
                self._family[1:] = self._family[0].children(recursive=True)
        total = 0
        for process in self._family:
            with suppress(psutil.Error):
                total += process.memory_info().rss
        return total

    def _current_place(self) -> Place | None:
        """The child answers SIGUSR1 by writing its stack and ending."""
        with suppress(psutil.Error):
            self._family[0].send_signal(signal.SIGUSR1)
        self._await_end(seconds=0.1)
        return self._dumped_place()

    def _await_end(self, seconds: float) -> int:
        until = time.monotonic() + seconds
        while not self.has_ended() and time.monotonic() < until:
            time.sleep(0.002)
        return self.kill()

    def _dumped_place(self) -> Place | None:
        try:
            return innermost_place(os.read(self._stack, 2**16).decode(errors="replace"))
        except BlockingIOError:
            return None

    def _death(self) -> RoutineFault:
        code = self._await_end(seconds=1)
        how = f"with exit code {code}" if code >= 0 else f"by signal {-code} ({signal.strsignal(-code)})"
        if not self._is_ready:
            last_words = self.take_printed().decode(errors="replace").strip().rpartition("\n")[2]
            return RoutineFault(
                Cause.PROCESS, f"Its process ended {how} while starting. {last_words}".strip()
            )
        remedy = (
            "The system does that when it runs out of memory."
            if code == -signal.SIGKILL
            else "A routine must return; to stop the request, raise Abort."
        )
        return RoutineFault(Cause.EXIT, f"Its process ended {how}. {remedy}", self._dumped_place())


def garbled() -> RoutineFault:
    text = "Its process gave an answer that cannot be read. A routine must leave alone files it did not open."
    return RoutineFault(Cause.PROCESS, text)
