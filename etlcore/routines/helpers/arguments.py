"""Lets a helper take single values and Series in any mix."""

from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa
from pandas.api.types import is_list_like

from etlcore.errors import LoadlightError
from etlcore.fields import FieldType
from etlcore.routines.results import cast_returned
from etlcore.routines.runtime.values import from_series, to_series

NOT_GIVEN: Any = object()  # Where None is a value like any other.


def is_single(*arguments: Any) -> bool:
    return not any(map(is_list_like, arguments))


def aligned(*arguments: Any) -> list[pd.Series]:
    """Each argument as a Series with the index of the first Series among them. Single values are repeated."""
    given = [each for each in arguments if is_list_like(each)]
    indexes = [each.index for each in given if isinstance(each, pd.Series)]
    index = indexes[0] if indexes else pd.RangeIndex(len(given[0]) if given else 1)
    if any(len(each) != len(index) for each in given) or not all(map(index.equals, indexes)):
        raise LoadlightError(
            "The columns must have the same rows, in the same order. Take them from one frame."
        )
    if any(isinstance(each, pd.DataFrame) for each in given):
        raise LoadlightError("Pass single columns, as in package.amount, not a DataFrame.")
    return [
        each if isinstance(each, pd.Series) else pd.Series(each, index=index, dtype=object)
        for each in arguments
    ]


def as_type(series: pd.Series, field_type: FieldType) -> pa.Array:
    typed = cast_returned(from_series(series, field_type.kind), field_type)
    for failure in typed.failures.values():
        raise LoadlightError(failure.text)
    return typed.values


def for_each_distinct(function: Callable[..., Any], arguments: Sequence[Any], result: pa.DataType) -> Any:
    if is_single(*arguments):
        return function(*arguments)
    columns = aligned(*arguments)
    rows = list(zip(*(column.tolist() for column in columns), strict=True))
    results = {row: function(*row) for row in dict.fromkeys(rows)}
    return to_series(pa.array([results[row] for row in rows], result), columns[0].index)
