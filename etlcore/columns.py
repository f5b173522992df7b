"""How fields are held in Arrow."""

from collections.abc import Iterable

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
