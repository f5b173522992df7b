"""How fields are held in Arrow."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from etlcore.fields import Field, FieldType

_ARROW_TYPES = {
    "int": pa.int64(),
    "float": pa.float64(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us", tz="UTC"),
    "bool": pa.bool_(),
}


def arrow_type(field_type: FieldType) -> pa.DataType:
    if field_type.kind == "dec":
        return pa.decimal128(field_type.length, field_type.scale)
    return _ARROW_TYPES.get(field_type.kind, pa.string())


def arrow_schema(fields: Iterable[Field]) -> pa.Schema:
    return pa.schema([(field.name, arrow_type(field.type)) for field in fields])


def empty_column(field_type: FieldType, length: int) -> pa.Array:
    return pa.repeat(pa.scalar(field_type.empty, arrow_type(field_type)), length)


def counting(length: int, start: int = 0) -> pa.Array:
    return pa.arange(start, start + length)


def contiguous(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(column, pa.Array):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def bytes_of(texts: pa.Array) -> np.ndarray:
    """The UTF-8 of all cells, not copied."""
    data = texts.buffers()[2]
    if not len(texts) or data is None:
        return np.empty(0, np.uint8)
    bounds = _bounds(texts)
    return np.frombuffer(data, np.uint8)[bounds[0] : bounds[-1]]


def byte_lengths(texts: pa.Array) -> np.ndarray:
    return np.diff(_bounds(texts)) if len(texts) else np.empty(0, np.int32)


def cell_starts(texts: pa.Array) -> np.ndarray:
    """Where in `bytes_of` each cell starts."""
    bounds = _bounds(texts)
    return bounds[:-1] - bounds[0]


def as_grid(texts: pa.Array, width: int) -> np.ndarray | None:
    """A row of bytes for each cell, not copied. None unless every cell has that many."""
    if texts.null_count or (byte_lengths(texts) != width).any():
        return None
    return bytes_of(texts).reshape(len(texts), width)


def from_grid(grid: np.ndarray) -> pa.Array:
    rows, width = grid.shape
    bounds = np.arange(rows + 1, dtype=np.int32) * width
    return pa.StringArray.from_buffers(rows, pa.py_buffer(bounds), pa.py_buffer(np.ascontiguousarray(grid)))


def _bounds(texts: pa.Array) -> np.ndarray:
    return np.frombuffer(texts.buffers()[1], np.int32, len(texts) + 1, texts.offset * 4)
