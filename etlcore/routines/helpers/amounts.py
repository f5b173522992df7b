"""Rounding, dividing and allocating, without losing a cent."""

import math
import operator
from collections import defaultdict
from collections.abc import Sequence
from decimal import ROUND_DOWN, ROUND_HALF_UP, Context, Decimal
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from etlcore.errors import LoadlightError
from etlcore.routines.exact_pandas import decimals
from etlcore.routines.exact_pandas.decimals import as_decimal, exact_column
from etlcore.routines.helpers.arguments import aligned, is_single
from etlcore.routines.runtime.values import to_series, to_values

_CUTTING = Context(prec=200, rounding=ROUND_DOWN)  # A routine may have changed the current context.


def round_commercial(value: Any, places: int = 2) -> Any:
    if is_single(value):
        number = as_decimal(value)
        return None if number is None else _to_places(number, places, ROUND_HALF_UP)
    (column,) = aligned(value)
    return to_series(decimals.rounded(exact_column(column), places), column.index)


def divide(dividend: Any, divisor: Any, places: int | None = None, if_zero: Any = 0) -> Any:
    if is_single(dividend, divisor, if_zero):
        top, bottom = as_decimal(dividend) or Decimal(0), as_decimal(divisor)
        quotient = _cut_quotient(top, bottom) if bottom else as_decimal(if_zero)
    else:
        tops, bottoms, _ = aligned(dividend, divisor, if_zero)
        divisors = exact_column(bottoms)
        is_zero = pc.equal(divisors, Decimal(0)).fill_null(True)
        operands = exact_column(tops).fill_null(Decimal(0)), pc.if_else(is_zero, None, divisors)
        quotients = to_series(_quotients(*operands), tops.index)
        quotient = quotients.mask(is_zero.to_numpy(zero_copy_only=False), if_zero)
    return quotient if places is None else round_commercial(quotient, places)


def allocate(total: Any, weights: Any, places: int = 2, by: Any = None) -> Any:
    if is_single(weights):
        raise LoadlightError("allocate needs a weight for each part, as a list or a column.")
    keys = [] if by is None else _key_columns(by)
    totals, shares, *keys = aligned(total, weights, *keys)
    groups = defaultdict(list)
    for row, key in enumerate(
        zip(*(column.tolist() for column in keys), strict=True) if keys else [()] * len(shares)
    ):
        groups[key].append(row)
    all_totals, all_weights = to_values(exact_column(totals)), to_values(exact_column(shares))
    parts: list[Decimal | None] = [None] * len(shares)
    for key, rows in groups.items():
        group = f" for {', '.join(map(str, key))}" if key else ""
        if len({all_totals[row] for row in rows}) > 1:
            raise LoadlightError(f'allocate was given several totals{group}. "by" says which rows share one.')
        whole_weights = _whole_numbers([all_weights[row] or Decimal(0) for row in rows])
        if all_totals[rows[0]] and not sum(whole_weights):
            raise LoadlightError(
                f"The weights{group} add up to zero, so {all_totals[rows[0]]} has nowhere to go."
            )
        for row, part in zip(rows, split(all_totals[rows[0]], whole_weights, places), strict=True):
            parts[row] = part
    is_column = isinstance(weights, pd.Series) or isinstance(total, pd.Series)
    return to_series(exact_column(parts), shares.index) if is_column else parts


def split(total: Decimal | None, weights: Sequence[int], places: int) -> Sequence[Decimal | None]:
    """By largest remainder. The parts of -x mirror those of x, so that a before image cancels its record."""
    if not total:
        return [total] * len(weights)
    places = max(places, _places(total))
    units, sign = abs(int(total.scaleb(places, _CUTTING))), -1 if total < 0 else 1
    whole = sum(weights)
    shares = [divmod(units * (weight if whole > 0 else -weight), abs(whole)) for weight in weights]
    parts = [part for part, _ in shares]
    by_remainder = sorted(range(len(shares)), key=lambda index: -shares[index][1])
    for index in by_remainder[: units - sum(parts)]:
        parts[index] += 1
    amounts = {part: Decimal(sign * part).scaleb(-places, _CUTTING) for part in set(parts)}
    return [amounts[part] for part in parts]


def _key_columns(by: Any) -> list[Any]:
    if isinstance(by, pd.DataFrame):
        return [column for _, column in by.items()]
    columns = by if isinstance(by, list | tuple) and by and isinstance(by[0], pd.Series) else [by]
    if is_single(*columns):
        raise LoadlightError('"by" takes the column itself, as in by=package.order.')
    return list(columns)


def _whole_numbers(numbers: list[Decimal]) -> list[int]:
    ratios = [number.as_integer_ratio() for number in numbers]
    common = math.lcm(*(denominator for _, denominator in ratios))
    return [numerator * (common // denominator) for numerator, denominator in ratios]


def _places(number: Decimal) -> int:
    return -int(number.normalize(_CUTTING).as_tuple().exponent)


def _quotients(tops: pa.Array, bottoms: pa.Array) -> pa.Array:
    try:
        return decimals.calculate(operator.truediv, tops, bottoms)
    except decimals.TooManyDigitsError:
        pairs = zip(to_values(tops), to_values(bottoms), strict=True)
        return exact_column([bottom and _cut_quotient(top, bottom) for top, bottom in pairs])


def _cut_quotient(top: Decimal, bottom: Decimal) -> Decimal:
    quotient = _CUTTING.divide(top, bottom)
    if _places(quotient) > decimals.QUOTIENT_SCALE:
        return _to_places(quotient, decimals.QUOTIENT_SCALE, ROUND_DOWN)
    return _to_places(quotient, max(_places(quotient), 0), ROUND_DOWN)


def _to_places(number: Decimal, places: int, rounding: str) -> Decimal:
    result = number.quantize(Decimal(1).scaleb(-places), rounding, _CUTTING)
    return _CUTTING.add(result, 0)  # Turns -0.00 into 0.00, and 1.2E+3 into 1200.
