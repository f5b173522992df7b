"""Columns of exact fractions, so that a formula rounds once, at its end.

Numerators and denominators are 64-bit integers while they provably fit, and Python's own beyond that.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import OVERFLOW, Cast, Failure, as_text, cast, quoted
from etlcore.columns import arrow_type
from etlcore.fields import MAX_PRECISION, FieldType
from etlcore.formulas.language.failures import each_distinct, failing
from etlcore.rounding import EXACT

_INT64 = 2**63
_EXACT_IN_A_FLOAT = 2**53


@dataclass(frozen=True)
class Exact:
    numerators: np.ndarray
    denominators: np.ndarray  # Positive. A single one serves all rows.
    is_null: np.ndarray | None = None  # Such rows hold zero, and arithmetic forgets that they were null.
    is_moved: np.ndarray | bool = (
        False  # Which rows have their digits as they came. Arithmetic forgets this too.
    )

    @classmethod
    def of(cls, column: pa.Array) -> "Exact":
        """From integers, decimals of up to 38 digits, or finite floats by their shortest repr."""
        is_null = np.asarray(column.is_null()) if column.null_count else None
        filled = column if is_null is None else column.fill_null(pa.scalar(0, column.type))
        if pa.types.is_floating(column.type):
            return replace(_of_floats(filled), is_null=is_null)
        if pa.types.is_decimal(column.type):
            return cls(_unscaled(filled), wholes([10**column.type.scale]), is_null)
        return cls(_compact(np.asarray(filled)), wholes([1]), is_null)

    @classmethod
    def repeat(cls, number: Fraction | int, length: int) -> "Exact":
        return cls(np.broadcast_to(wholes([number.numerator]), length), wholes([number.denominator]))

    @classmethod
    def pick(cls, numbers: Sequence[Fraction], indices: np.ndarray) -> "Exact":
        numerators = wholes([number.numerator for number in numbers])
        return cls(numerators, wholes([number.denominator for number in numbers])).take(indices)

    @classmethod
    def concatenate(cls, first: "Exact", second: "Exact") -> "Exact":
        parts = (first, second)
        if len(first.denominators) == len(second.denominators) == 1:
            *numerators, denominators = first._in_common_with(second)
        else:
            numerators = [part.numerators for part in parts]
            denominators = np.concatenate([np.broadcast_to(part.denominators, len(part)) for part in parts])
        nulls = np.concatenate([part.nulls for part in parts])
        return cls(
            np.concatenate(numerators), denominators, nulls, np.concatenate([part.moves for part in parts])
        )

    def __len__(self) -> int:
        return len(self.numerators)

    @property
    def nulls(self) -> np.ndarray:
        return np.zeros(len(self), bool) if self.is_null is None else self.is_null

    @property
    def moves(self) -> np.ndarray:
        return np.broadcast_to(self.is_moved, len(self))

    @property
    def is_zero(self) -> np.ndarray:
        return self.numerators == 0

    @property
    def signs(self) -> np.ndarray:
        return np.sign(self.numerators).astype(np.int64)

    def take(self, indices: np.ndarray) -> "Exact":
        denominators = self.denominators if len(self.denominators) == 1 else self.denominators[indices]
        is_null = None if self.is_null is None else self.is_null[indices]
        is_moved = self.is_moved if isinstance(self.is_moved, bool) else self.is_moved[indices]
        return Exact(self.numerators[indices], denominators, is_null, is_moved)

    def empty_like(self, other: "Exact") -> "Exact":
        """Null where the other is."""
        return self if other.is_null is None else replace(self.zeroed(other.is_null), is_null=other.is_null)

    def zeroed(self, mask: np.ndarray) -> "Exact":
        return Exact(np.where(mask, 0, self.numerators), np.where(mask, 1, self.denominators))

    def __neg__(self) -> "Exact":
        return Exact(-self.numerators, self.denominators, is_moved=self.is_moved)

    def __abs__(self) -> "Exact":
        return Exact(np.abs(self.numerators), self.denominators, is_moved=self.is_moved)

    def __add__(self, other: "Exact") -> "Exact":
        own, others, denominators = self._in_common_with(other)
        return Exact(_sum(own, others), denominators)

    def __sub__(self, other: "Exact") -> "Exact":
        return self + -other

    def __mul__(self, other: "Exact") -> "Exact":
        return Exact(
            _product(self.numerators, other.numerators), _product(self.denominators, other.denominators)
        )

    def __truediv__(self, other: "Exact") -> "Exact":
        """Gives zero where the other is zero; the caller decides what that means."""
        numerators = _product(self.numerators, _product(other.denominators, other.signs))
        return Exact(numerators, _product(self.denominators, np.maximum(np.abs(other.numerators), 1)))

    def floor(self) -> "Exact":
        return Exact(_compact(self.numerators // self.denominators), wholes([1]))

    def truncated(self) -> "Exact":
        return abs(self).floor() * Exact(self.signs, wholes([1]))

    def rounded(self, decimals: int | np.ndarray) -> "Exact":
        """Half away from zero."""
        factor = powers_of_ten(np.atleast_1d(decimals))
        scaled = self * factor
        if (scaled.denominators != 1).any():
            halves_up = _sum(np.abs(scaled.numerators), scaled.denominators // 2) // scaled.denominators
            scaled = Exact(_compact(halves_up) * scaled.signs, wholes([1]))
        numerators = _product(scaled.numerators, factor.denominators)
        return Exact(numerators, factor.numerators, self.is_null)

    def needs_more_than(self, decimals: int) -> np.ndarray:
        return _product(self.numerators, wholes([10**decimals])) % self.denominators != 0

    def reduced(self, digits: int) -> tuple["Exact", np.ndarray]:
        """In lowest terms if a row has more digits than that. Rows that still have are zeroed and named."""
        limit = 10**digits
        if max(_largest(self.numerators), _largest(self.denominators)) < limit:
            return self, np.zeros(len(self), bool)
        common = np.gcd(self.numerators.astype(object), self.denominators.astype(object))
        lowest = Exact(self.numerators // common, self.denominators // common)
        is_too_long = (np.abs(lowest.numerators) >= limit) | (lowest.denominators >= limit)
        return lowest.zeroed(is_too_long), is_too_long

    def typed(self, field_type: FieldType) -> Cast:
        """As an int, dec or float column."""
        if field_type.kind == "float":
            return self._floats()
        digits = self.rounded(field_type.scale).numerators
        if field_type.kind == "int":
            overflows = (digits >= _INT64) | (digits < -_INT64)
        else:
            overflows = np.abs(digits) >= 10**field_type.length
        digits, is_null = np.where(overflows, 0, digits), overflows | self.nulls
        failures = failing(overflows, lambda row: self._overflow(row, field_type))
        if field_type.kind == "int":
            return Cast(pa.array(digits.astype(np.int64), mask=is_null), failures)
        return Cast(_decimals(digits, is_null, arrow_type(field_type)), failures)

    def text(self, decimals: int) -> pa.Array:
        if (
            decimals <= MAX_PRECISION
            and _largest(digits := self.rounded(decimals).numerators) < 10**MAX_PRECISION
        ):
            return as_text(_decimals(digits, self.nulls, pa.decimal128(MAX_PRECISION, decimals)))
        texts = [_written(number, decimals) for number in self.rounded(decimals).numerators.tolist()]
        return as_text(pa.array(texts, pa.string(), mask=self.nulls))

    def decimals(self, rows: np.ndarray) -> list[Decimal]:
        """Of rows that were moved, whose decimals come to an end."""
        denominators = np.broadcast_to(self.denominators, len(self))[rows]
        return list(map(EXACT.divide, self.numerators[rows].tolist(), denominators.tolist()))

    def shown(self, row: int) -> str:
        """For a message."""
        numerator, denominator = (
            int(self.numerators[row]),
            int(self.denominators[row % len(self.denominators)]),
        )
        digits = (abs(numerator) * 10**12 + denominator // 2) // denominator
        return _written(-digits if numerator < 0 else digits, 12).rstrip("0").rstrip(".")

    def _overflow(self, row: int, field_type: FieldType) -> Failure:
        shown = self.shown(row)
        return Failure(OVERFLOW, shown, f"{quoted(shown)} is too large for {field_type}. Widen the field.")

    def _floats(self) -> Cast:
        if max(_largest(self.numerators), _largest(self.denominators)) <= _EXACT_IN_A_FLOAT:
            quotients = self.numerators.astype(float) / self.denominators.astype(float)
            return Cast(pa.array(quotients, mask=self.nulls), {})
        numerators, denominators = self.numerators.astype(object), self.denominators.astype(object)
        overflows = np.abs(numerators) > denominators * int(sys.float_info.max)
        quotients = (np.where(overflows, 0, numerators) / denominators).astype(float)
        failures = failing(overflows, lambda row: self._overflow(row, FieldType("float")))
        return Cast(pa.array(quotients, mask=overflows | self.nulls), failures)

    def _in_common_with(self, other: "Exact") -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Both numerators over the same denominators, and those."""
        own, others = self.denominators, other.denominators
        common = np.gcd(own, others) if len(own) == len(others) == 1 else 1
        own_factor, other_factor = others // common, own // common
        return (
            _product(self.numerators, own_factor),
            _product(other.numerators, other_factor),
            _product(own, own_factor),
        )


def wholes(numbers: Sequence[int]) -> np.ndarray:
    return _compact(np.array(numbers, object))


def powers_of_ten(exponents: np.ndarray) -> Exact:
    lowest = int(exponents.min(initial=0))
    powers = [Fraction(10) ** exponent for exponent in range(lowest, int(exponents.max(initial=0)) + 1)]
    return Exact.pick(powers, exponents - lowest)


def numbers_of(column: pa.Array) -> tuple[Exact, dict[int, Failure]]:
    """From a column of numbers or of their canonical text."""
    if column.type != pa.string():
        return Exact.of(column), {}
    if pc.all(pc.ascii_is_decimal(column)).as_py() and pc.max(pc.binary_length(column)).as_py() <= 18:
        return Exact.of(column.cast(pa.int64())), {}
    if pc.all(pc.match_substring_regex(column, r"^(-?[0-9]{1,12}(\.[0-9]{1,6})?)?$")).as_py():
        return Exact.of(cast(column, FieldType("dec", 18, 6)).values), {}
    checked = cast(column, FieldType("float"))
    sound = pc.if_else(checked.values.is_null(), "0", column)
    numbers, indices, _ = each_distinct(lambda text: Fraction(Decimal(text.strip())), sound)
    return replace(
        Exact.pick(numbers, indices), is_null=np.asarray(checked.values.is_null())
    ), checked.failures


def _largest(numbers: np.ndarray) -> int:
    return max(int(numbers.max(initial=0)), -int(numbers.min(initial=0)))


def _compact(numbers: np.ndarray) -> np.ndarray:
    return numbers.astype(np.int64 if _largest(numbers) < _INT64 else object, copy=False)


def _product(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    fits = object not in (first.dtype, second.dtype) and _largest(first) * _largest(second) < _INT64
    return first * second if fits else first.astype(object, copy=False) * second.astype(object, copy=False)


def _sum(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    fits = object not in (first.dtype, second.dtype) and _largest(first) + _largest(second) < _INT64
    return first + second if fits else first.astype(object, copy=False) + second.astype(object, copy=False)


def _written(digits: int, decimals: int) -> str:
    return format(Decimal(f"{Decimal(digits)}E-{decimals}"), "f")


def _of_floats(column: pa.Array) -> Exact:
    floats = np.asarray(column, float)
    largest = float(np.abs(floats).max(initial=0))
    # A decimal of up to 15 digits is the shortest repr of the float that is nearest to it.
    for scale in (10**decimals for decimals in range(0, 16, 3) if largest < 10 ** (15 - decimals)):
        digits = np.rint(floats * scale)
        if (digits / scale == floats).all():
            return Exact(digits.astype(np.int64), wholes([scale]))
    ratios = [Decimal(repr(number)).as_integer_ratio() for number in floats.tolist()]
    return Exact(wholes([ratio[0] for ratio in ratios]), wholes([ratio[1] for ratio in ratios]))


def _unscaled(column: pa.Array) -> np.ndarray:
    """Arrow holds a decimal as the low and the high word of its digits."""
    column = column.cast(pa.decimal128(MAX_PRECISION, column.type.scale))
    words = np.frombuffer(column.buffers()[1], np.int64, 2 * len(column), 16 * column.offset)
    low, high = words[0::2], words[1::2]
    if (high == low >> 63).all():
        return _compact(low)
    return (high.astype(object) << 64) + low.astype(np.uint64).astype(object)


def _decimals(digits: np.ndarray, is_null: np.ndarray, data_type: pa.DataType) -> pa.Array:
    digits = _compact(digits)
    if digits.dtype == object:
        low, high = (digits & (2**64 - 1)).astype(np.uint64).astype(np.int64), (digits >> 64).astype(np.int64)
    else:
        low, high = digits, digits >> 63
    validity = pa.array(~is_null).buffers()[1] if is_null.any() else None
    return pa.Array.from_buffers(
        data_type, len(digits), [validity, pa.py_buffer(np.stack([low, high], axis=1))]
    )
