"""Exact arithmetic on Arrow columns, whose own decimal types run out of digits after a step or two."""

import operator
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from etlcore.columns import contiguous

MAX_DIGITS = 76
QUOTIENT_SCALE = 24  # Cut off there, never rounded, so that rounding the quotient later is exact.
_MAX_SCALE = 38  # The most that a field can have. Python's own quotients are cut off there.
_ROOM_FOR_SUMS = 8

OPERATIONS: dict[Callable[..., Any], Callable[..., Any]] = {
    operator.add: pc.add_checked,
    operator.sub: pc.subtract_checked,
    operator.mul: pc.multiply_checked,
    operator.truediv: pc.divide_checked,
}


class TooManyDigitsError(ValueError):
    def __str__(self) -> str:
        return f"A number is infinite, or has more than {MAX_DIGITS} digits."


def as_decimal(value: Any) -> Decimal | None:
    """A float counts as the number that it prints as. Raises TypeError for anything but a number or null."""
    if isinstance(value, Decimal):
        return None if value.is_nan() else value
    if isinstance(value, int | np.integer | np.bool_):
        return Decimal(int(value))
    if pd.isna(value) is True:
        return None
    if isinstance(value, float | np.floating):
        return Decimal(str(value))
    raise TypeError(f"{value!r} is not a number")


def exact_column(values: Any) -> pa.Array:
    """Any numbers as a decimal column with no more digits than they need. One number gives one row."""
    dtype = getattr(values, "dtype", None)
    is_integers = dtype is not None and dtype.kind in "iu" and values.ndim == 1
    if is_integers or isinstance(dtype, pd.ArrowDtype):
        values = pa.array(values)
    if isinstance(values, pa.Array | pa.ChunkedArray):
        column = contiguous(values)
        if pa.types.is_integer(column.type):
            return _narrowed(column.cast(pa.decimal128(20, 0)))
        if pa.types.is_decimal(column.type) and column.type.scale >= 0:
            return _narrowed(column)
        values = column.to_pylist()
    numbers = [as_decimal(value) for value in (values if pd.api.types.is_list_like(values) else [values])]
    texts = pa.array([None if number is None else _digits(number) for number in numbers], pa.string())
    whole = max((number.adjusted() + 1 for number in numbers if number), default=1)
    fractions = pc.utf8_length(pc.replace_substring_regex(texts, r"^[^.]*\.?", ""))
    return texts.cast(_decimal_type(whole, pc.max(fractions).as_py() or 0))


def in_one_type(first: pa.Array, second: pa.Array) -> tuple[pa.Array, pa.Array]:
    common = _roomy_type(max(_whole(first), _whole(second)), max(first.type.scale, second.type.scale))
    return first.cast(common), second.cast(common)


def calculate(operation: Callable[..., Any], left: pa.Array, right: pa.Array) -> pa.Array:
    """Takes columns from `exact_column`; one of a single row stands for all rows."""
    left_scale = left.type.scale
    if operation is operator.truediv:
        # Arrow gives a quotient the dividend's decimals, and one more than the divisor has whole digits.
        left_scale = max(left_scale, QUOTIENT_SCALE - _whole(right) - 1)
    digits = _whole(left) + left_scale + right.type.precision + 1
    if digits > MAX_DIGITS:
        raise TooManyDigitsError
    of_width = pa.decimal128 if digits <= 38 and operation is not operator.truediv else pa.decimal256
    operands = [
        left.cast(of_width(_whole(left) + left_scale, left_scale)),
        right.cast(of_width(right.type.precision, right.type.scale)),
    ]
    if len(left) != len(right):
        operands = [operand[0] if len(operand) == 1 else operand for operand in operands]
    result = OPERATIONS[operation](*operands)
    scale = QUOTIENT_SCALE if operation is operator.truediv else result.type.scale
    return result.cast(_roomy_type(_whole(result), scale), safe=False)


def rounded(column: pa.Array, places: int) -> pa.Array:
    """Half away from zero, to a column of that many decimals."""
    # Without room for the carry, Arrow rounds 9.995 to 0.
    whole = max(_whole(column), -places) + 1
    wide = column.cast(_decimal_type(whole, column.type.scale))
    result = pc.round(wide, places, "half_towards_infinity") if places < column.type.scale else wide
    return result.cast(_roomy_type(whole, max(places, 0)))


def _digits(number: Decimal) -> str:
    if not number.is_finite() or abs(number.adjusted()) > MAX_DIGITS:
        raise TooManyDigitsError
    whole, point, fraction = format(number, "f").partition(".")
    return whole + point + fraction[:_MAX_SCALE]


def _narrowed(column: pa.Array) -> pa.Array:
    ends = [end for end in pc.min_max(column).as_py().values() if end]
    whole = max((end.adjusted() + 1 for end in ends), default=1)
    return column.cast(_decimal_type(whole, min(column.type.scale, _MAX_SCALE)), safe=False)


def _whole(column: pa.Array) -> int:
    return column.type.precision - column.type.scale


def _decimal_type(whole: int, scale: int) -> pa.DataType:
    digits = max(whole, 1) + scale
    if digits > MAX_DIGITS:
        raise TooManyDigitsError
    return pa.decimal128(digits, scale) if digits <= 38 else pa.decimal256(digits, scale)


def _roomy_type(whole: int, scale: int) -> pa.DataType:
    digits = _decimal_type(whole, scale).precision
    return pa.decimal128(38, scale) if digits + _ROOM_FOR_SUMS <= 38 else pa.decimal256(MAX_DIGITS, scale)
