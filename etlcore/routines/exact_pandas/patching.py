"""What the changes to pandas have in common."""

from collections.abc import Callable
from functools import partialmethod
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.arrays import ArrowExtensionArray

from etlcore.routines.exact_pandas import decimals
from etlcore.routines.runtime.values import to_values

Method = Callable[..., Any]


def wrap(owner: type, name: str, method: Method) -> None:
    """`method` is called in place of the class's own, which it gets as its second argument."""
    setattr(owner, name, partialmethod(method, getattr(owner, name)))


def is_decimal(values: Any) -> bool:
    dtype = getattr(values, "dtype", None)
    return isinstance(dtype, pd.ArrowDtype) and pa.types.is_decimal(dtype.pyarrow_dtype)


def is_exact(values: Any) -> bool:
    return is_decimal(values) or (isinstance(values.dtype, pd.ArrowDtype) and values.dtype.kind in "iu")


def involves_decimals(array: Any, other: Any) -> bool:
    is_object = getattr(other, "dtype", None) == np.dtype(object)
    return is_decimal(array) or (
        is_exact(array) and (isinstance(other, decimals.Decimal) or is_object or is_decimal(other))
    )


def fits_beside(array: Any, other: Any) -> bool:
    return not pd.api.types.is_list_like(other) or (np.ndim(other) == 1 and len(other) == len(array))


def objects(values: Any) -> np.ndarray:
    """Python's Decimals, which can do all that Arrow's cannot, more slowly."""
    listed = to_values(pa.array(values)) if is_decimal(values) else values
    numbers = [
        decimals.as_decimal(each) for each in (listed if pd.api.types.is_list_like(listed) else [listed])
    ]
    return np.array([pd.NA if number is None else number for number in numbers], dtype=object)


def from_objects(values: np.ndarray) -> Any:
    try:
        return ArrowExtensionArray(decimals.exact_column(values))
    except decimals.TooManyDigitsError:
        return values
