"""What crosses between a worker and its child: frames of one JSON header and at most one Arrow table.

The worker sends a call. The child answers with any number of questions and notices, then with a result or
a fault. A call that streams is one more kind of notice.
"""

import json
import struct
from collections.abc import Callable, Mapping
from typing import Any

import pyarrow as pa

_SIZES = struct.Struct("<QQ")


class WireError(Exception):
    """The other side sent something that is no frame."""


class _Pieces(list[memoryview]):
    """A file that keeps what it is given. Arrow gives it the columns' own buffers, so none is copied."""

    closed = False

    def write(self, data: bytes | pa.Buffer) -> None:
        self.append(memoryview(data).cast("B"))


def send_frame(
    write: Callable[[memoryview], None], header: Mapping[str, Any], table: pa.Table | None
) -> None:
    text = json.dumps(header).encode()
    body = _Pieces()
    if table is not None:
        with pa.ipc.new_stream(body, table.schema) as writer:
            writer.write_table(table)
    write(memoryview(_SIZES.pack(len(text), sum(map(len, body))) + text))
    for piece in body:
        write(piece)


def receive_frame(fill: Callable[[memoryview], None], max_bytes: int) -> tuple[Any, pa.Table | None]:
    def read(size: int) -> pa.Buffer:
        buffer = pa.allocate_buffer(size)
        fill(memoryview(buffer).cast("B"))
        return buffer

    header_size, body_size = _SIZES.unpack(read(_SIZES.size))
    if not header_size or header_size + body_size > max_bytes:
        raise WireError(f"a frame of {header_size + body_size:,} bytes")
    text, body = read(header_size), read(body_size) if body_size else None
    try:
        return json.loads(text.to_pybytes()), None if body is None else _deserialize(body)
    except (ValueError, OSError, RecursionError, pa.ArrowException) as error:
        raise WireError(str(error)) from error


def _deserialize(body: pa.Buffer) -> pa.Table:
    return pa.ipc.open_stream(body, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()
