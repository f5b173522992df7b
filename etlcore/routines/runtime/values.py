"""Between Arrow and what routines hold: DataFrames, Series and plain values. No digit is lost either way."""

import reprlib
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from etlcore.routines.results import ROUNDED_FROM_TEXT

_NULLS = (type(None), type(pd.NA), type(pd.NaT))
_PLAIN_TYPES = (
    pa.types.is_string,
    pa.types.is_integer,
    pa.types.is_floating,
    pa.types.is_decimal,
    pa.types.is_boolean,
    pa.types.is_date,
    pa.types.is_timestamp,
)


def to_frame(table: pa.Table | Mapping[str, pa.ChunkedArray]) -> pd.DataFrame:
    names = table.column_names if isinstance(table, pa.Table) else table
    return pd.DataFrame({name: pd.arrays.ArrowExtensionArray(table[name]) for name in names}, copy=False)


def to_series(column: pa.Array | pa.ChunkedArray, index: pd.Index | None = None) -> pd.Series:
    return pd.Series(pd.arrays.ArrowExtensionArray(column), index=index, copy=False)


def to_values(column: pa.Array | pa.ChunkedArray) -> list[Any]:
    """As `to_pylist`, by faster ways."""
    if pa.types.is_decimal(column.type):
        return [text and Decimal(text) for text in to_values(column.cast(pa.string()))]
    if pa.types.is_date32(column.type):
        return column.to_numpy(zero_copy_only=False).tolist()
    return column.to_pylist()


def from_series(series: pd.Series, kind: str = "") -> pa.Array | pa.ChunkedArray:
    """`kind` is that of the field for which the values are meant."""
    if series.dtype != object and not isinstance(series.dtype, pd.CategoricalDtype):
        try:
            return from_arrow(pa.array(series.array, from_pandas=True), kind)
        except pa.ArrowException:
            pass
    return from_values(series.astype(object).tolist(), kind)


def from_arrow(column: pa.Array | pa.ChunkedArray, kind: str = "") -> pa.Array | pa.ChunkedArray:
    if pa.types.is_large_string(column.type) or pa.types.is_null(column.type):
        return column.cast(pa.string())
    if any(is_type(column.type) for is_type in _PLAIN_TYPES):
        return column
    return from_values(column.to_pylist(), kind)


def from_values(values: Sequence[Any], kind: str = "") -> pa.Array:
    """Values of several types become a struct with a member for each, so that each converts as if alone."""
    try:
        return _by_type(values, kind)
    except UnicodeEncodeError:  # Half of a surrogate pair is no text, and fails as its bytes do.
        return _by_type(
            [_text_or_bytes(value) if isinstance(value, str) else value for value in values], kind
        )


def _text_or_bytes(text: str) -> str | bytes:
    encoded = text.encode(errors="backslashreplace")
    return text if encoded.decode() == text else encoded


def _by_type(values: Sequence[Any], kind: str) -> pa.Array:
    members = {value_type: _member(value_type) for value_type in set(map(type, values))}
    names = sorted({name for name in members.values() if name})
    if not names:
        return pa.nulls(len(values), pa.string())
    parts = {}
    for name in names:
        is_whole = all(member == name or each is type(None) for each, member in members.items())
        own = values if is_whole else [value if members[type(value)] == name else None for value in values]
        parts[name] = _CONVERTERS[name](own, kind)
    if len(names) == 1 and names != ["unusable"] and (names[0], kind) not in ROUNDED_FROM_TEXT:
        return parts[names[0]]
    is_null = np.logical_and.reduce(
        [part.is_null().to_numpy(zero_copy_only=False) for part in parts.values()]
    )
    return pa.StructArray.from_arrays(list(parts.values()), names, mask=pa.array(is_null))


def _member(value_type: type) -> str | None:
    if value_type in _NULLS:
        return None
    return next((name for name, types in _MEMBERS if issubclass(value_type, types)), "unusable")


def _texts(values: Sequence[Any], kind: str) -> pa.Array:
    return pa.array(values, pa.string())


def _integers(values: Sequence[Any], kind: str) -> pa.Array:
    try:
        return pa.array(values, pa.int64())
    except (OverflowError, pa.ArrowInvalid):
        return _decimals([None if value is None else Decimal(int(value)) for value in values], kind)


def _decimals(values: Sequence[Any], kind: str) -> pa.Array:
    # As text each keeps its own digits. Whole-number fields need to know that "12.00" was a number.
    if kind in ("numc", "date", "time", "bool"):
        values = [int(value) if _is_whole(value) else value for value in values]
    texts = [None if value is None else str(value) for value in values]
    return pa.array(
        [_plain(text) if text and ("E" in text or "N" in text) else text for text in texts], pa.string()
    )


def _is_whole(value: Decimal | None) -> bool:
    return value is not None and value.is_finite() and value.adjusted() < 100 and value == int(value)


def _plain(text: str) -> str | None:
    number = Decimal(text)
    if number.is_nan():
        return None
    if number.adjusted() < -100:
        return "0"
    return format(number, "f") if number.adjusted() < 100 else text


def _timestamps(values: Sequence[Any], kind: str) -> pa.Array:
    """A time without a zone is taken as UTC."""
    stamps = [pd.Timestamp(value) if isinstance(value, np.datetime64) else value for value in values]
    return pa.array(stamps, pa.timestamp("us", tz="UTC"), from_pandas=True)


def _times(values: Sequence[Any], kind: str) -> pa.Array:
    layout = "%H:%M:%S.%f" if kind == "time" else "%H%M%S"
    return pa.array([value and value.strftime(layout) for value in values], pa.string())


def _each(convert: Callable[[Any], Any], arrow_type: pa.DataType) -> Callable[[Sequence[Any], str], pa.Array]:
    return lambda values, kind: pa.array(
        [None if value is None else convert(value) for value in values], arrow_type, from_pandas=True
    )


# In this order, as a bool is an int and a datetime is a date.
_MEMBERS: tuple[tuple[str, type | tuple[type, ...]], ...] = (
    ("text", str),
    ("bool", (bool, np.bool_)),
    ("unusable", np.timedelta64),
    ("int", (int, np.integer)),
    ("decimal", Decimal),
    ("float", (float, np.floating)),
    ("timestamp", (datetime, np.datetime64)),
    ("date", date),
    ("time", time),
)
_CONVERTERS = {
    "text": _texts,
    "bool": _each(bool, pa.bool_()),
    "int": _integers,
    "decimal": _decimals,
    "float": _each(float, pa.float64()),
    "timestamp": _timestamps,
    "date": lambda values, kind: pa.array(values, pa.date32()),
    "time": _times,
    "unusable": _each(lambda value: f"{reprlib.repr(value)} ({type(value).__name__})", pa.string()),
}
