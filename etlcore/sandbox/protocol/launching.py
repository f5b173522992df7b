"""What a worker sends its launcher: a length, open files, and that much JSON. The answer is one number."""

import socket
import struct
from collections.abc import Sequence

NUMBER = struct.Struct("<i")
_MAX_DESCRIPTORS = 4


def send_launch(control: socket.socket, launch: bytes, descriptors: Sequence[int]) -> None:
    socket.send_fds(control, [NUMBER.pack(len(launch))], descriptors)
    control.sendall(launch)


def receive_launch(control: socket.socket) -> tuple[bytes, list[int]]:
    """Empty once the worker has gone."""
    length, descriptors, _, _ = socket.recv_fds(control, NUMBER.size, _MAX_DESCRIPTORS)
    return length and control.recv(NUMBER.unpack(length)[0], socket.MSG_WAITALL), descriptors
