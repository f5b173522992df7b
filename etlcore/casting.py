"""Makes any Arrow column a column of a field type, and says which values do not fit and why.

Ordinary values take column operations. Only the odd ones are read one by one, each distinct one once.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.columns import arrow_type, as_grid, byte_lengths, bytes_of, contiguous, empty_column
from etlcore.fields import FieldType
from etlcore.remedies import Remedy

# The causes, which are message numbers under the id VALUE.
TOO_LONG, NO_NUMBER, OVERFLOW, NO_DATE, NO_TIME, NO_TIMESTAMP, NO_BOOL, NO_DIGITS, NOT_WHOLE = range(1, 10)
WRONG_KIND, LOST_DIGITS = 10, 11

SHOWN_CHARACTERS = 80

_MANY = 100  # From this many odd values on, rounding the whole column is quicker than one by one.
_WIDE = Context(prec=120, rounding=ROUND_HALF_UP)
_NUMBER = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]{1,4})?")
_DATE = re.compile(r"[0-9]{8}|[0-9]{4}-[0-9]{2}-[0-9]{2}")
_TIME = r"([01][0-9]|2[0-3])[0-5][0-9][0-5][0-9]|240000"
_CLOCK = re.compile(r"([0-9]{1,2}):([0-9]{2})(?::([0-9]{2})(?:\.0+)?)?")
_UTC_TIMESTAMP = r"^[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]{1,6})?Z?$"
_BOOLS = {"true": True, "x": True, "1": True, "false": False, "0": False}
_NO_TEXT = pa.scalar(None, pa.string())


@dataclass(frozen=True)
class Failure:
    number: int
    value: str
    text: str
    remedies: tuple[Remedy, ...] = ()


@dataclass(frozen=True)
class Cast:
    values: pa.Array
    failures: dict[int, Failure]  # By row index. Such rows hold the empty value.
    may_be_rounded: bool = False  # Spares most columns the search for values that lost digits.


class _MisfitError(Exception):
    def __init__(self, number: int, reason: str) -> None:
        self.number, self.reason = number, reason


def cast(column: pa.Array | pa.ChunkedArray, field_type: FieldType) -> Cast:
    column = _plain(column)
    if column.null_count == len(column):
        return Cast(empty_column(field_type, len(column)), {})
    if column.type == pa.string():
        return _cast_text(column, field_type)
    if pa.types.is_nested(column.type) or pa.types.is_duration(column.type) or _is_bytes(column.type):
        return _refuse_kind(column, field_type)
    if field_type.kind in ("int", "dec") and _is_exact(column.type):
        return _cast_exact(column, field_type)
    if column.type == arrow_type(field_type) and _is_in_range(column):
        return Cast(column, {})
    typed = _cast_text(_text_for(column, field_type), field_type)
    return replace(typed, may_be_rounded=True) if pa.types.is_floating(column.type) else typed


def as_text(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Canonical text, which `fit` reads back. Null is blank."""
    column = _plain(column)
    text = column.cast(pa.string())
    if pa.types.is_timestamp(column.type):
        text = pc.replace_substring_regex(text, r"^(\S+) ([0-9:]+)(?:\.0+|(\.[0-9]+))Z$", r"\1T\2\3Z")
    elif pa.types.is_decimal(column.type) and not 0 <= column.type.scale <= 6:
        text = _without_exponent(text, "E")
    elif pa.types.is_floating(column.type):
        text = _without_exponent(pc.if_else(pc.equal(text, "-0"), "0", text), "e")
    return text.fill_null("") if text.null_count else text


def quoted(value: str) -> str:
    """A value as a message shows it."""
    return f'"{value[:SHOWN_CHARACTERS]}…"' if len(value) > SHOWN_CHARACTERS else f'"{value}"'


def _plain(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """One Arrow type for each kind of value."""
    column = contiguous(column)
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if isinstance(column.type, pa.BaseExtensionType):
        return pa.array([None if value is None else str(value) for value in column.to_pylist()], pa.string())
    if pa.types.is_large_string(column.type) or pa.types.is_string_view(column.type):
        return column.cast(pa.string())
    if pa.types.is_timestamp(column.type):
        return _in_utc(column)
    if pa.types.is_float16(column.type):
        column = column.cast(pa.float32())
    if pa.types.is_floating(column.type):
        return pc.if_else(pc.is_nan(column), None, column)  # NaN is how pandas says "missing".
    return column


def _in_utc(column: pa.Array) -> pa.Array:
    """In microseconds, unless that would cut a value."""
    moments = column.cast(pa.timestamp("us", tz="UTC"), safe=False)
    if column.type.unit != "ns":
        return moments
    finer = column.cast(pa.timestamp("ns", tz="UTC"))
    return moments if moments.cast(finer.type).equals(finer) else finer


def _is_exact(data_type: pa.DataType) -> bool:
    return bool(pa.types.is_integer(data_type) or pa.types.is_decimal(data_type))


def _is_bytes(data_type: pa.DataType) -> bool:
    return "binary" in str(data_type)


def _is_in_range(column: pa.Array) -> bool:
    if pa.types.is_boolean(column.type):
        return True
    if pa.types.is_floating(column.type):
        return not pc.any(pc.is_inf(column)).as_py()
    try:
        pc.min_max(column).as_py()
    except (OverflowError, ValueError):
        return False
    return True


def _without_exponent(text: pa.Array, letter: str) -> pa.Array:
    has_exponent = pc.match_substring(text, letter).fill_null(False)
    if not has_exponent.true_count:
        return text
    odd = text.filter(has_exponent).dictionary_encode()
    plain = pa.array([format(Decimal(value), "f") for value in odd.dictionary.to_pylist()])
    return pc.replace_with_mask(text, has_exponent, plain.take(odd.indices))


def _text_for(column: pa.Array, field_type: FieldType) -> pa.Array:
    """The text from which a value of another kind is read into this type."""
    kind = field_type.kind
    if pa.types.is_boolean(column.type) and (field_type.is_number or kind == "numc"):
        return as_text(column.cast(pa.int8()))
    if pa.types.is_boolean(column.type) and kind == "char" and field_type.length < len("false"):
        return pc.if_else(column, "X", "")
    text = as_text(column)
    holds_no_iso_date = kind in ("numc", "int", "dec") or (kind == "char" and field_type.length < 10)
    if pa.types.is_date(column.type) and holds_no_iso_date:
        return pc.replace_substring(text, "-", "")
    if pa.types.is_timestamp(column.type) and kind == "date":
        return pc.replace_substring(text, "T00:00:00Z", "")
    if pa.types.is_floating(column.type) and kind == "int":
        return as_text(pc.round(column, 0, "half_towards_infinity"))
    if _is_exact(column.type) and kind in ("numc", "date", "time", "timestamp", "bool"):
        text = pc.replace_substring_regex(text, r"\.0+$", "")
    return pc.utf8_lpad(text, 6, "0") if kind == "time" and _is_exact(column.type) else text


def _refuse_kind(column: pa.Array, field_type: FieldType) -> Cast:
    shown = {row: str(value) for row, value in enumerate(column.to_pylist()) if value is not None}
    reason = f"is of the kind {column.type}, which no {field_type} field can hold."
    failures = {row: Failure(WRONG_KIND, text, f"{quoted(text)} {reason}") for row, text in shown.items()}
    return Cast(empty_column(field_type, len(column)), failures)


def _cast_exact(column: pa.Array, field_type: FieldType) -> Cast:
    target = arrow_type(field_type)
    if column.type == target and field_type.kind == "int":
        return Cast(column, {})
    numbers = column.cast(pa.decimal128(20, 0)) if pa.types.is_integer(column.type) else column
    if not 0 <= numbers.type.scale < 75 or _largest(numbers).adjusted() + numbers.type.scale >= 74:
        return _cast_text(as_text(column), field_type)
    if has_more_decimals := numbers.type.scale > field_type.scale:
        # Arrow rounds 9.995 to 0 if its type has no room for the carry.
        wide = numbers.cast(pa.decimal256(76, numbers.type.scale), safe=False)
        numbers = pc.round(wide, field_type.scale, "half_towards_infinity")
    if _largest(numbers) < _bound(field_type):
        return Cast(numbers.cast(target, safe=False), {}, has_more_decimals)
    return replace(_cast_text(as_text(numbers), field_type), may_be_rounded=has_more_decimals)


def _largest(numbers: pa.Array) -> Decimal:
    return max(Decimal(end).copy_abs() for end in pc.min_max(numbers).as_py().values())


def _bound(field_type: FieldType) -> int:
    return 2**63 if field_type.kind == "int" else int(10 ** (field_type.length - field_type.scale))


def _cast_text(text: pa.Array, field_type: FieldType) -> Cast:
    text = text.fill_null("") if text.null_count else text
    read_column, read_value = _READERS[field_type.kind]
    values, is_read = read_column(text, field_type)
    may_be_rounded = False
    if field_type.kind == "dec" and is_read is not None and is_read.false_count >= _MANY:
        exact = is_read.true_count
        values, is_read = _with_rounded_decimals(text, field_type, values, is_read)
        may_be_rounded = is_read.true_count > exact
    if is_read is None or not is_read.false_count:
        return Cast(values, {}, may_be_rounded)
    is_odd = pc.invert(is_read)
    odd = _cast_distinct(text.filter(is_odd), field_type, read_value)
    if not is_read.true_count:
        return odd
    rows = pc.indices_nonzero(is_odd).to_pylist() if odd.failures else []
    failures = {rows[index]: failure for index, failure in odd.failures.items()}
    values = pc.replace_with_mask(values, is_odd, odd.values)
    return Cast(values, failures, may_be_rounded or odd.may_be_rounded)


def _cast_distinct(text: pa.Array, field_type: FieldType, read: Callable[[str, FieldType], Any]) -> Cast:
    encoded = text.dictionary_encode()
    values, failed = [], {}
    for index, value in enumerate(encoded.dictionary.to_pylist()):
        bare = value if field_type.kind == "char" else value.strip()
        try:
            values.append(read(bare, field_type) if bare else field_type.empty)
        except _MisfitError as misfit:
            values.append(field_type.empty)
            failed[index] = Failure(misfit.number, value, f"{quoted(value)} {misfit.reason}")
    indices = encoded.indices.to_pylist() if failed else []
    failures = {row: failed[index] for row, index in enumerate(indices) if index in failed}
    distinct = pa.array(values, arrow_type(field_type))
    return Cast(distinct.take(encoded.indices), failures, distinct.null_count < len(distinct))


# A column reader gives values, and a mask of the rows that it could read; None stands for all.
_Read = tuple[pa.Array, pa.Array | None]


def _chars(text: pa.Array, field_type: FieldType) -> _Read:
    if field_type.kind == "text" or byte_lengths(text).max() <= field_type.length:
        return text, None
    return text, pc.less_equal(pc.utf8_length(text), field_type.length)


def _char(text: str, field_type: FieldType) -> str:
    raise _MisfitError(TOO_LONG, f"has {len(text):,} characters, too many for {field_type}. Widen the field.")


def _numcs(text: pa.Array, field_type: FieldType) -> _Read:
    if as_grid(text, field_type.length) is not None and _is_all_digits(text):
        return text, None
    lengths = pc.binary_length(text)
    is_read = pc.and_(pc.ascii_is_decimal(text), pc.less_equal(lengths, field_type.length))
    if pc.min(lengths).as_py() < field_type.length:
        text = pc.ascii_lpad(text, field_type.length, "0")
    return text, is_read


def _is_all_digits(text: pa.Array) -> bool:
    data = bytes_of(text)
    return bool(data.min(initial=ord("0")) >= ord("0") and data.max(initial=0) <= ord("9"))


def _numc(text: str, field_type: FieldType) -> str:
    if not (text.isascii() and text.isdigit()):
        raise _MisfitError(
            NO_DIGITS, f"is not all digits, as {field_type} needs. A char field holds any text."
        )
    if len(digits := text.lstrip("0")) > field_type.length:
        raise _MisfitError(
            TOO_LONG, f"has {len(digits):,} digits, too many for {field_type}. Widen the field."
        )
    return digits.zfill(field_type.length)


def _cast_matching(text: pa.Array, pattern: str, data_type: pa.DataType) -> _Read:
    matches = pc.match_substring_regex(text, pattern)
    return (pc.if_else(matches, text, _NO_TEXT) if matches.false_count else text).cast(data_type), matches


def _ints(text: pa.Array, field_type: FieldType) -> _Read:
    return _cast_matching(text, r"^-?[0-9]{1,18}$", pa.int64())


def _decimals(text: pa.Array, field_type: FieldType) -> _Read:
    whole, scale = field_type.length - field_type.scale, field_type.scale
    before = f"[0-9]{{1,{whole}}}" if whole else "0"
    return _cast_matching(text, rf"^-?{before}(\.[0-9]{{0,{scale}}})?$", arrow_type(field_type))


def _with_rounded_decimals(
    text: pa.Array, field_type: FieldType, exact: pa.Array, is_exact: pa.Array
) -> tuple[pa.Array, pa.Array]:
    whole, scale = field_type.length - field_type.scale, field_type.scale
    if not 2 <= whole <= 37 or scale > 30:
        return exact, is_exact
    # One digit fewer before the point leaves room for the carry of rounding.
    pattern = rf"^-?[0-9]{{1,{whole - 1}}}(\.[0-9]{{0,30}})?$"
    numbers, is_read = _cast_matching(text, pattern, pa.decimal256(76, 30))
    rounded = pc.round(numbers, scale, "half_towards_infinity").cast(arrow_type(field_type), safe=False)
    return pc.coalesce(exact, rounded), pc.or_(is_exact, is_read)


def _floats(text: pa.Array, field_type: FieldType) -> _Read:
    return _cast_matching(text, r"^-?[0-9]{1,40}(\.[0-9]+)?([eE][+-]?[0-9]{1,2})?$", pa.float64())


def _number(text: str, field_type: FieldType) -> int | float | Decimal:
    if not _NUMBER.fullmatch(text):
        raise _MisfitError(NO_NUMBER, "is not a number.")
    number = Decimal(text)
    if field_type.kind == "float":
        if math.isfinite(float(number)):
            return float(number)
    elif number.copy_abs() <= _bound(field_type):
        rounded = number.quantize(Decimal(1).scaleb(-field_type.scale), context=_WIDE)
        if field_type.kind == "dec" and rounded.copy_abs() < _bound(field_type):
            return rounded
        if field_type.kind == "int" and rounded != number:
            raise _MisfitError(NOT_WHOLE, "is not a whole number. A dec field holds decimals.")
        if field_type.kind == "int" and rounded < _bound(field_type):
            return int(rounded)
    raise _MisfitError(OVERFLOW, f"is too large for {field_type}. Widen the field.")


def _times(text: pa.Array, field_type: FieldType) -> _Read:
    if (grid := as_grid(text, 6)) is not None and _is_all_digits(text):
        tens, hours, minutes, _, seconds, _ = grid.T - ord("0")
        return text, pa.array((tens * 10 + hours < 24) & (minutes < 6) & (seconds < 6))
    is_read = pc.match_substring_regex(text, f"^({_TIME})$")
    if not is_read.false_count:
        return text, None
    is_clock = pc.match_substring_regex(text, r"^([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]$")
    return pc.replace_substring(text, ":", ""), pc.or_(is_read, is_clock)


def _time(text: str, field_type: FieldType) -> str:
    clock = _CLOCK.fullmatch(text)
    digits = "".join(part.zfill(2) for part in clock.groups("00")) if clock else text
    if not re.fullmatch(_TIME, digits):
        raise _MisfitError(NO_TIME, "is not a time. Write it as HHMMSS or HH:MM:SS.")
    return digits


def _one_by_one(text: pa.Array, field_type: FieldType) -> _Read:
    """For types with few distinct values."""
    return text, pa.repeat(False, len(text))


def _date(text: str, field_type: FieldType) -> date | None:
    if text in ("0", "00000000", "0000-00-00"):
        return None
    if not _DATE.fullmatch(text):
        raise _MisfitError(NO_DATE, "is not a date.")
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise _MisfitError(NO_DATE, "is not a date: the calendar has no such day.") from None


def _timestamps(text: pa.Array, field_type: FieldType) -> _Read:
    is_read = pc.match_substring_regex(text, _UTC_TIMESTAMP)
    try:
        naive = pc.ascii_rtrim(pc.if_else(is_read, text, _NO_TEXT), "Z").cast(pa.timestamp("us"))
    except pa.ArrowInvalid:
        return _one_by_one(text, field_type)
    return naive.cast(arrow_type(field_type)), is_read


def _timestamp(text: str, field_type: FieldType) -> datetime | None:
    if text.startswith("0") and not text.strip("0.,:- T"):  # SAP's and MariaDB's initial values.
        return None
    iso = re.sub(r"^([0-9]{8})([0-9]{6})", r"\1T\2", text)  # SAP writes YYYYMMDDHHMMSS.
    try:
        moment = datetime.fromisoformat(iso if _DATE.match(iso) else "")
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise _MisfitError(NO_TIMESTAMP, "is not a timestamp. Write it as YYYY-MM-DD HH:MM:SS.") from None


def _bool(text: str, field_type: FieldType) -> bool:
    if text.lower() not in _BOOLS:
        raise _MisfitError(NO_BOOL, "is neither true nor false. Write true, false, X, 1 or 0.")
    return _BOOLS[text.lower()]


_READERS: dict[str, tuple[Callable[[pa.Array, FieldType], _Read], Callable[[str, FieldType], Any]]] = {
    "char": (_chars, _char),
    "text": (_chars, _char),
    "numc": (_numcs, _numc),
    "int": (_ints, _number),
    "dec": (_decimals, _number),
    "float": (_floats, _number),
    "time": (_times, _time),
    "date": (_one_by_one, _date),
    "timestamp": (_timestamps, _timestamp),
    "bool": (_one_by_one, _bool),
}
