"""The blanks with which SAP fills a char field up to its length are no part of the value."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlcore.columns import bytes_of
from etlcore.fields import Field, Structure
from etlcore.messages import MessageKind

PADDING_REMOVED = MessageKind("I", "PADDING", 1)


def is_padded(field: Field, structure: Structure) -> bool:
    """A text keeps its blanks, as ABAP's string does, unless it is a currency or a unit."""
    if field.type.kind != "text":
        return field.type.kind == "char"
    return any(
        field.name.casefold() in (each.currency.casefold(), each.unit.casefold()) for each in structure
    )


def unpadded(column: pa.Array) -> tuple[pa.Array, int]:
    """Also gives the number of values that were padded."""
    if column.type != pa.string() or not np.any(bytes_of(column) == ord(" ")):
        return column, 0
    count = pc.ends_with(column, " ").true_count
    return pc.ascii_rtrim(column, " ") if count else column, count
