"""Why a rule fails on a row, and how a function of single values runs on columns."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from etlcore.casting import WRONG_KIND, Cast, Failure
from etlcore.formulas.lookups.matching import groups
from etlcore.messages import MessageKind

# The causes, which are message numbers under the id RULE. They follow those of casting, under VALUE.
DIVISION_BY_ZERO = 11
TOO_MANY_DIGITS = 12
BAD_ARGUMENT = 13
OUTSIDE_CALENDAR = 14
NOT_CONVERTIBLE = 15
SHIFT_LOSES_DIGITS = 16
NO_RATE = 17
NO_UNIT_FACTOR = 18
NO_FISCAL_PERIOD = 19
LOOKUP_MISS = 20
SKIPPED_AS_ERROR = 21
NO_FACTORS = 22  # No fault of a record, so it turns the request red.


class RowError(Exception):
    """A value that a function cannot convert."""

    def __init__(self, number: int, value: object, text: str) -> None:
        super().__init__(text)
        self.failure = Failure(number, str(value), text)


def message_kind(failure: Failure, message_type: str = "E") -> MessageKind:
    return MessageKind(message_type, "VALUE" if failure.number <= WRONG_KIND else "RULE", failure.number)


def failing(mask: np.ndarray, explain: Callable[[int], Failure]) -> dict[int, Failure]:
    return {row: explain(row) for row in np.flatnonzero(mask).tolist()}


def each_distinct(
    function: Callable[..., Any], *columns: pa.Array, empty: Any = None
) -> tuple[list[Any], np.ndarray, dict[int, Failure]]:
    """One call for each distinct row. Gives the results, each row's index into them, and the failures."""
    group_of_row, examples = groups(columns)
    results, failed = [], {}
    for values in zip(*(column.take(examples).to_pylist() for column in columns), strict=True):
        try:
            results.append(function(*values))
        except RowError as error:
            failed[len(results)] = error.failure
            results.append(empty)
    failures = failing(np.isin(group_of_row, list(failed)), lambda row: failed[group_of_row[row]])
    return results, group_of_row, failures


def map_distinct(function: Callable[..., Any], data_type: pa.DataType, *columns: pa.Array) -> Cast:
    empty = "" if data_type == pa.string() else None
    results, indices, failures = each_distinct(function, *columns, empty=empty)
    return Cast(pa.array(results, data_type).take(indices), failures)
