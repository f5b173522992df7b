"""Compares columns by what their values mean, where pandas would drop rows or find nothing without a word."""

import operator
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime, time
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import is_list_like, is_numeric_dtype
from pandas.arrays import ArrowExtensionArray
from pandas.core.arrays.masked import BaseMaskedArray
from pandas.core.ops import array_ops

from etlcore.errors import LoadlightError
from etlcore.routines.exact_pandas import decimals
from etlcore.routines.exact_pandas.patching import Method, fits_beside, involves_decimals, is_decimal, wrap
from etlcore.routines.exact_pandas.value_comparisons import beside, is_digits, is_number


def install() -> None:
    wrap(ArrowExtensionArray, "_cmp_method", _by_value)
    wrap(ArrowExtensionArray, "_cmp_method", _unequal_if_empty)
    wrap(BaseMaskedArray, "_cmp_method", _unequal_if_empty)
    wrap(pd.Series, "__invert__", _negated)
    wrap(pd.Series, "isin", _is_in)
    wrap(pd.Series, "map", _mapped)
    wrap(pd.Series, "replace", _replaced)
    array_ops.comp_method_OBJECT_ARRAY = partial(_objects_by_value, array_ops.comp_method_OBJECT_ARRAY)


def _unequal_if_empty(array: Any, original: Method, other: Any, op: Method) -> Any:
    """As in a field routine: an empty value differs from every value, and not from another empty one."""
    result = original(array, other, op)
    if op is operator.ne and hasattr(result, "isna") and (unknown := result.isna()).any():
        result = result.copy()
        result[unknown] = (array.isna() != pd.isna(other))[unknown]
    return result


def _negated(series: pd.Series, original: Method) -> pd.Series:
    """Or a row with an empty value would be in neither rows[unwanted] nor rows[~unwanted]."""
    return original(series.fillna(False) if series.dtype.kind == "b" and series.hasnans else series)


def _by_value(array: Any, original: Method, other: Any, op: Method) -> Any:
    if op in (operator.eq, operator.ne) and fits_beside(array, other):
        if _is_text(array) and _is_numeric(other):
            equal = (_as_numbers(array) == other).fillna(False)
            return equal if op is operator.eq else ~equal
        if _is_numeric(array) and _is_text(other):
            return op(other, array)
        if _is_numeric(array) and is_digits(other):
            other = decimals.Decimal(other)
    if involves_decimals(array, other) and fits_beside(array, other):
        with suppress(TypeError, decimals.TooManyDigitsError):
            own, theirs = decimals.in_one_type(decimals.exact_column(array), decimals.exact_column(other))
            other = ArrowExtensionArray(theirs if len(theirs) == len(own) else pa.repeat(theirs[0], len(own)))
            array = ArrowExtensionArray(own)
    elif array.dtype == pd.ArrowDtype(pa.date32()):
        # pandas finds a date unequal to any text or timestamp.
        if isinstance(other, datetime) and other is not pd.NaT and other.time() == time():
            other = other.date()
        elif isinstance(other, str):
            with suppress(ValueError):
                other = date.fromisoformat(other)
    return original(array, other, op)


def _objects_by_value(original: Method, op: Method, values: Any, other: Any) -> Any:
    if is_number(other):
        if decimals.Decimal in set(map(type, values.ravel())):
            other = decimals.as_decimal(other)
        values = np.frompyfunc(lambda value: beside(value, other), 1, 1)(values)
    return original(op, values, other)


def _is_in(series: pd.Series, original: Method, values: Any) -> pd.Series:
    if _is_text(series) and is_list_like(values):
        values = values if hasattr(values, "__len__") else list(values)
        if _are_numbers(values):
            return _number_objects(series).isin(list(map(decimals.as_decimal, values)))
    return original(series, values)


def _mapped(series: pd.Series, original: Method, *arguments: Any, **options: Any) -> pd.Series:
    table = arguments[0] if arguments else None
    if isinstance(table, Mapping | pd.Series) and _are_numbers(table.keys()):
        if _is_text(series):
            series = _number_objects(series)
        elif is_decimal(series) and type(table) is dict:
            arguments = ({decimals.as_decimal(key): value for key, value in table.items()}, *arguments[1:])
    return original(series, *arguments, **options)


def _replaced(series: pd.Series, original: Method, *arguments: Any, **options: Any) -> Any:
    sought = arguments[0] if arguments else options.get("to_replace")
    if _is_text(series) and _are_numbers(sought if is_list_like(sought) else [sought]):
        raise LoadlightError('This column holds text, as a numc does. Replace text such as "010", not 10.')
    return original(series, *arguments, **options)


def _is_text(values: Any) -> bool:
    dtype = getattr(values, "dtype", None)
    return isinstance(dtype, pd.StringDtype) or (isinstance(dtype, pd.ArrowDtype) and dtype.kind == "U")


def _is_numeric(values: Any) -> bool:
    if not is_list_like(values):
        return is_number(values)
    return hasattr(values, "dtype") and is_numeric_dtype(values.dtype) and values.dtype.kind != "b"


def _are_numbers(values: Any) -> bool:
    return len(values) > 0 and all(map(is_number, values))


def _as_numbers(texts: Any) -> ArrowExtensionArray:
    """Empty for a text that is not all digits."""
    column = pa.array(texts, pa.string())
    is_whole = pc.match_substring_regex(column, f"^[0-9]{{1,{decimals.MAX_DIGITS}}}$")
    return ArrowExtensionArray(pc.if_else(is_whole, column, None).cast(pa.decimal256(decimals.MAX_DIGITS, 0)))


def _number_objects(texts: pd.Series) -> pd.Series:
    numbers = [int(text) if is_digits(text) else None for text in texts.tolist()]
    return pd.Series(numbers, texts.index, dtype=object, name=texts.name)
