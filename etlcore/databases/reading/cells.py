"""From a driver's rows to canonical text. As text, a value that fits no type can be shown and mended."""

from collections.abc import Sequence
from datetime import date, time
from decimal import Decimal
from types import NoneType
from typing import Any

import pyarrow as pa

from etlcore.casting import as_text
from etlcore.fields import DEFECT

_ARROW_TYPES = {str: pa.string(), int: pa.int64(), float: pa.float64()}


def table_of(rows: Sequence[Sequence[Any]], takes_bytes: Sequence[bool]) -> pa.Table:
    """Columns named by their number, and DEFECT. `takes_bytes` says which have a field for hex digits."""
    columns, defects = {}, dict[int, str]()
    for number, values in enumerate(zip(*rows, strict=True)):
        try:
            columns[str(number)] = _column(values, takes_bytes[number])
        except UnicodeEncodeError:
            texts = [_text(value, takes_bytes[number]) for value in values]
            shown = [text.encode(errors="surrogateescape").decode(errors="replace") for text in texts]
            for row, (text, readable) in enumerate(zip(texts, shown, strict=True)):
                if text != readable:
                    defects[row] = f'The text "{readable[:80]}" is not UTF-8. Correct it in the database.'
            columns[str(number)] = pa.array(shown)
    noted = [defects.get(row) for row in range(len(rows))] if defects else [None] * len(rows)
    return pa.table(columns | {DEFECT: pa.array(noted, pa.string())})


def _column(values: Sequence[Any], takes_bytes: bool) -> pa.Array:
    kinds = set(map(type, values)) - {NoneType} or {str}
    if len(kinds) == 1 and (arrow_type := _ARROW_TYPES.get(kinds.pop())):
        try:
            return as_text(pa.array(values, arrow_type))
        except OverflowError:
            pass
    return pa.array([_text(value, takes_bytes) for value in values], pa.string())


def _text(value: Any, takes_bytes: bool) -> str:
    match value:
        case None:
            return ""
        case str():
            return value
        case bool():
            return str(value).lower()
        case float() | Decimal():
            return format(Decimal(repr(value).removesuffix(".0") if isinstance(value, float) else value), "f")
        case bytes() | bytearray() | memoryview():
            # Bare hex digits could pass for a number.
            return value.hex().upper() if takes_bytes else f"X'{value.hex().upper()}'"
        case date() | time():
            return value.isoformat()
    return str(value)
