"""Makes ordinary pandas code exact on Arrow columns, in the routine's process only.

As it comes, pandas turns `amount * 1.19` into floats, runs out of digits after three factors, rounds half
to even, and refuses to assign a value with one decimal more than the column has. Here a column widens to
hold what it is given, and the field's type has its say once, when the routine returns.
"""

import operator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.arrays import ArrowExtensionArray
from pandas.core import roperator
from pandas.core.internals.blocks import EABackedBlock, ExtensionBlock
from pandas.core.internals.managers import BlockManager

from etlcore.routines.exact_pandas import column_comparisons, decimals, statistics
from etlcore.routines.exact_pandas.patching import (
    Method,
    fits_beside,
    from_objects,
    involves_decimals,
    is_decimal,
    is_exact,
    objects,
    wrap,
)

_REFLECTED = {
    roperator.radd: operator.add,
    roperator.rsub: operator.sub,
    roperator.rmul: operator.mul,
    roperator.rtruediv: operator.truediv,
}
_REFUSALS = (TypeError, ValueError, OverflowError, NotImplementedError)


def install() -> None:
    for owner, name, method in (
        (ArrowExtensionArray, "_arith_method", _arithmetic),
        (ArrowExtensionArray, "_validate_setitem_value", _assignable),
        (ArrowExtensionArray, "_accumulate", _accumulate),
        (ArrowExtensionArray, "_groupby_op", _by_group),
        (ArrowExtensionArray, "round", _round),
        (pd.ArrowDtype, "_get_common_dtype", _common_dtype),
        (EABackedBlock, "setitem", _widening("value", 1)),
        (EABackedBlock, "putmask", _widening("new", 1)),
        (EABackedBlock, "where", _widening("other", 0)),
        (ExtensionBlock, "fillna", _widening("value", 0)),
        (ExtensionBlock, "replace", _widening("value", 1)),
        (ExtensionBlock, "replace_list", _widening("dest_list", 1)),
        (BlockManager, "column_setitem", _set_in_column),
        (pd.DataFrame, "round", _round_frame),
    ):
        wrap(owner, name, method)
    column_comparisons.install()
    statistics.install()


def _arithmetic(array: Any, original: Method, other: Any, op: Method) -> Any:
    if not involves_decimals(array, other) or not fits_beside(array, other):
        return original(array, other, op)
    forward = _REFLECTED.get(op, op)
    with suppress(decimals.TooManyDigitsError):
        if forward in decimals.OPERATIONS:
            operands = [decimals.exact_column(array), decimals.exact_column(other)]
            return ArrowExtensionArray(decimals.calculate(forward, *operands[:: 1 if forward is op else -1]))
    return from_objects(op(objects(array), objects(other)))


def _assignable(array: Any, original: Method, value: Any) -> Any:
    """Refuses what the column cannot hold exactly, so that it is widened."""
    if not is_exact(array) or isinstance(value, pa.Scalar) or (type(value) is int and not is_decimal(array)):
        return original(array, value)
    exact = decimals.exact_column(value).cast(array.dtype.pyarrow_dtype)
    return exact if pd.api.types.is_list_like(value) else exact[0]


def _widening(parameter: str, position: int) -> Method:
    def method(block: Any, original: Method, *arguments: Any, **keywords: Any) -> Any:
        if not isinstance(block.dtype, pd.ArrowDtype):
            return original(block, *arguments, **keywords)
        with suppress(*_REFUSALS):
            return original(block, *arguments, **keywords)
        value = keywords[parameter] if parameter in keywords else arguments[position]
        widened = block.astype(_dtype_for(block.values, value))
        if isinstance(widened.dtype, pd.ArrowDtype):
            return original(widened, *arguments, **keywords)
        return getattr(widened, original.__name__)(*arguments, **keywords)

    return method


def _set_in_column(
    manager: Any, original: Method, column: int, *arguments: Any, inplace_only: bool = False
) -> None:
    is_arrow = isinstance(manager.blocks[manager.blknos[column]].dtype, pd.ArrowDtype)
    original(manager, column, *arguments, inplace_only=inplace_only and not is_arrow)


def _dtype_for(array: Any, value: Any) -> Any:
    if is_exact(array):
        with suppress(*_REFUSALS):
            given = decimals.exact_column(value.ravel() if isinstance(value, np.ndarray) else value)
            return pd.ArrowDtype(decimals.in_one_type(decimals.exact_column(array), given)[0].type)
    return np.dtype(object)


def _accumulate(array: Any, original: Method, name: str, **options: Any) -> Any:
    if not is_decimal(array):
        return original(array, name, **options)
    return from_objects(_running(objects(array), name, np.zeros(len(array), dtype=int), options))


def _running(values: np.ndarray, name: str, groups: np.ndarray, options: dict[str, Any]) -> np.ndarray:
    steps: dict[str, Method] = {"cumsum": operator.add, "cumprod": operator.mul, "cummin": min, "cummax": max}
    so_far: dict[int, Any] = {-1: pd.NA}  # Rows of no group.
    for row, (group, value) in enumerate(zip(groups.tolist(), values, strict=True)):
        if value is pd.NA:
            if not options.get("skipna", True):
                so_far[group] = pd.NA
        elif so_far.get(group) is pd.NA:
            values[row] = pd.NA
        else:
            values[row] = so_far[group] = steps[name](so_far[group], value) if group in so_far else value
    return values


def _by_group(array: Any, original: Method, *, how: str, ids: np.ndarray, **options: Any) -> Any:
    if is_decimal(array) and how.startswith("cum"):
        return from_objects(_running(objects(array), how, ids, options))
    if is_decimal(array) and how in ("idxmin", "idxmax", "rank"):
        array = pd.Series(array).rank(method="dense").array  # Only their order matters.
    if is_decimal(array) and how == "mean":
        sums = original(array, how="sum", ids=ids, **options | {"min_count": 1})
        counts = np.bincount(ids[(ids >= 0) & ~array.isna()], minlength=len(sums))
        return sums / np.maximum(counts, 1)
    return original(array, how=how, ids=ids, **options)


def _round(array: Any, original: Method, *arguments: Any, **keywords: Any) -> Any:
    if not is_decimal(array):
        return original(array, *arguments, **keywords)
    places = arguments[0] if arguments else keywords.get("decimals", 0)
    return ArrowExtensionArray(decimals.rounded(decimals.exact_column(array), places))


def _round_frame(frame: Any, original: Method, decimals: Any = 0, *arguments: Any, **keywords: Any) -> Any:
    """Given places for each column, pandas skips those of decimals."""
    result = original(frame, decimals, *arguments, **keywords)
    for name, places in decimals.items() if isinstance(decimals, dict | pd.Series) else ():
        if name in frame and is_decimal(frame[name]):
            result[name] = frame[name].round(places)
    return result


def _common_dtype(dtype: Any, original: Method, dtypes: list[Any]) -> Any:
    """Beside floats, big integers would lose digits; as objects they keep them."""
    kinds = {each.kind for each in dtypes}
    return None if "f" in kinds and kinds & {"i", "u"} else original(dtype, dtypes)
