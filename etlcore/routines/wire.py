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


def send_frame(
    write: Callable[[memoryview], None], header: Mapping[str, Any], table: pa.Table | None
) -> None:
    text = json.dumps(header).encode()
    body = memoryview(b"" if table is None else _serialize(table))
    write(memoryview(_SIZES.pack(len(text), len(body)) + text))
    if body:
        write(body)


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


def _serialize(table: pa.Table) -> pa.Buffer:
    def write(sink: pa.NativeFile) -> None:
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)

    # Measuring first copies nothing, whereas a growing buffer copies the data again and again.
    write(measure := pa.MockOutputStream())
    buffer = pa.allocate_buffer(measure.size())
    write(pa.FixedSizeBufferWriter(buffer))
    return buffer


def _deserialize(body: pa.Buffer) -> pa.Table:
    return pa.ipc.open_stream(body, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()
