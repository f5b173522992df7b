"""How a file that was written earlier reads under a store's present fields."""

from collections.abc import Iterable, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.columns import arrow_type
from etlcore.fields import INTERNAL_PREFIX, Field, FieldType

REQUEST = "__request"
PART = "__part"  # Which file of a list a row is in.
ROW = "__row"  # Its place in that file, from 0.

# A column of such a name would hide the one by which DuckDB tells where a row stands.
_TAKEN_BY_DUCKDB = ("file_index", "file_row_number")


def layout_of(fields: Iterable[Field]) -> dict[str, str]:
    return {field.name: str(field.type) for field in fields}


def column_name(field_name: str) -> str:
    """What a field is called inside a file."""
    return INTERNAL_PREFIX + field_name if field_name.casefold() in _TAKEN_BY_DUCKDB else field_name


def spelling(layout: Mapping[str, object], field: Field) -> str | None:
    """The field's name at the time, or None if it did not exist yet."""
    if field.name in layout:
        return field.name
    return next((name for name in layout if name.casefold() == field.name.casefold()), None)


def widened(values: pa.Array, field_type: FieldType) -> pa.Array:
    if field_type.kind == "numc":
        return pc.ascii_lpad(values, field_type.length, "0")
    values = values.cast(arrow_type(field_type))
    return values.fill_null("") if field_type.is_text and values.null_count else values
