"""Finds the values that lose digits on their way into a field, and says so.

A calculation rounds to its target's decimals. A value that is only moved holds the request instead.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from decimal import Context, Decimal
from functools import reduce
from itertools import islice
from typing import Literal, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import Cast, as_text, cast
from etlcore.columns import contiguous
from etlcore.definitions.flow import Reference
from etlcore.fields import MAX_PRECISION, Field, FieldType
from etlcore.messages import EXAMPLES, Finding, MessageKind
from etlcore.remedies import Setting
from etlcore.wider_types import Need, for_numbers

ROUNDED_ON_READING = MessageKind("W", "ROUND", 1)
ROUNDED_BY_RULE = MessageKind("W", "ROUND", 2)
ROUNDED_BY_ROUTINE = MessageKind("W", "ROUND", 3)
ROUNDED_AS_SHOWN = MessageKind("I", "ROUND", 4)

# What a number was before. Text may have been written from a float or from an exact number.
Origin = Literal["exact", "float", "text"]

EXACT = Context(prec=2000)
_FLOAT_DIGITS = 15
_AS_A_FLOAT_SHOWS = Context(prec=_FLOAT_DIGITS)
_NEGLIGIBLE = Decimal("0.0001")
_FLOATS_KEEP_ALL_THAT_COUNTS = 1e11  # Below this, a float is off by far less than the negligible.
_CUT_OFF = {"timestamp": r"[.,][0-9]{6}0*[1-9]", "time": r"\.0*[1-9]"}


class Rounding(NamedTuple):
    before: str
    after: str
    difference: Decimal | None = None  # A point in time has none.


Roundings = dict[int, Rounding]  # By row index.


def roundings(given: pa.Array | pa.ChunkedArray, typed: Cast, field_type: FieldType) -> Roundings:
    """The values that `fit` has changed by more than a float's noise."""
    if field_type.kind == "float":
        return _blurred(contiguous(given), typed.values)
    if not typed.may_be_rounded or field_type.kind not in ("int", "dec", *_CUT_OFF):
        return {}
    text = as_text(given)
    if field_type.kind in _CUT_OFF:
        is_cut = pc.match_substring_regex(text, _CUT_OFF[field_type.kind])
        cut = _pairs(text, typed.values, is_cut)
        return {row: Rounding(before, after) for row, before, after in cut if row not in typed.failures}
    has_more = pc.match_substring_regex(text, rf"\.[0-9]{{{field_type.scale}}}0*[1-9]|[0-9.][eE]")
    origin = _origin_of(given.type)
    return {
        row: rounding
        for row, before, after in _pairs(text, typed.values, has_more)
        if (rounding := rounding_of(Decimal(before), Decimal(after), origin))
    }


def rounding_of(before: Decimal, after: Decimal, origin: Origin) -> Rounding | None:
    difference = EXACT.subtract(after, before)
    if not difference or _is_noise(before, after, origin):
        return None
    return Rounding(format(before, "f"), format(after, "f"), difference)


def constant_roundings(text: str, field: Field, rows: int = 1) -> Roundings:
    given = pa.array([text])
    found = {} if field.round else roundings(given, cast(given, field.type), field.type)
    return dict.fromkeys(range(rows), found[0]) if found else {}


def cast_unrounded(column: pa.Array | pa.ChunkedArray, field_type: FieldType) -> tuple[pa.Array, list[int]]:
    """For values to search by. Also gives the rows that no stored value can equal."""
    typed = cast(column, field_type)
    return typed.values, [*typed.failures, *roundings(column, typed, field_type)]


def cast_rounding(column: pa.Array, field_type: FieldType) -> Cast:
    """For a field with `round: true`. `fit` takes no text with decimals for a whole number or a time."""
    typed = cast(column, field_type)
    if not typed.failures or field_type.kind not in ("int", "time"):
        return typed
    text = as_text(column)
    if field_type.kind == "time":
        return cast(pc.replace_substring_regex(text, r"(:[0-9]{2}:[0-9]{2})\.[0-9]+$", r"\1"), field_type)
    wholes = cast(text, FieldType("dec", MAX_PRECISION)).values
    return cast(pc.if_else(wholes.is_valid(), as_text(wholes), text), field_type)


def unrounded_text(given: pa.Array, typed: Cast, field_type: FieldType) -> pa.Array:
    """A typed column as it is staged. Values that would be rounded keep their digits, to be counted."""
    text, rounded = as_text(typed.values), roundings(given, typed, field_type)
    return with_texts(text, {row: rounding.before for row, rounding in rounded.items()})


def with_texts(column: pa.Array, texts: dict[int, str]) -> pa.Array:
    if not texts:
        return column
    return pa.array([texts.get(row, text) for row, text in enumerate(column.to_pylist())], pa.string())


def rounding_finding(
    kind: MessageKind,
    cause: str,
    rounded: Roundings,
    advice: str = "",
    remedies: Iterable[Setting] = (),
    place: Callable[[int], str] = lambda row: "",
) -> Finding:
    differences = [each.difference for each in rounded.values() if each.difference is not None]
    examples = (f"{each.before} becomes {each.after}{place(row)}" for row, each in rounded.items())
    total = reduce(EXACT.add, differences) if differences else None
    shown = tuple(dict.fromkeys(islice(examples, EXAMPLES)))
    return Finding(kind, cause, len(rounded), "value", shown, total, advice, tuple(remedies))


def always_round(owner: Reference, field: Field) -> Setting:
    return Setting(
        f"Always round {field.name} of {owner.name}", (*owner, "fields", field.name, "round"), True
    )


def field_finding(
    kind: MessageKind,
    cause: str,
    owner: Reference,
    field: Field,
    rounded: Roundings,
    place: Callable[[int], str] = lambda row: "",
) -> Finding:
    advice = 'Give the field more digits or, if rounding is meant, "round: true".'
    finding = rounding_finding(kind, cause, rounded, advice, [always_round(owner, field)], place)
    wider = for_numbers(field.type, {each.before for each in rounded.values()})
    return replace(finding, need=Need(owner.name, field.name, wider).content()) if wider else finding


def _origin_of(data_type: pa.DataType) -> Origin:
    if pa.types.is_floating(data_type):
        return "float"
    return "exact" if pa.types.is_decimal(data_type) or pa.types.is_integer(data_type) else "text"


def _pairs(text: pa.Array, typed: pa.Array, chosen: pa.Array) -> Iterable[tuple[int, str, str]]:
    rows = pc.indices_nonzero(pc.and_(chosen, typed.is_valid()))
    befores, afters = pc.utf8_trim_whitespace(text.take(rows)), as_text(typed.take(rows))
    return zip(rows.to_pylist(), befores.to_pylist(), afters.to_pylist(), strict=True)


def _is_noise(before: Decimal, after: Decimal, origin: Origin) -> bool:
    """Whether all that goes lies beyond the 15 digits in which a float is right."""
    lost = EXACT.subtract(after, before).copy_abs()
    if origin == "float":
        return lost <= Decimal(5).scaleb(before.adjusted() - _FLOAT_DIGITS)
    if origin == "exact" or lost >= _NEGLIGIBLE:
        return False
    return _AS_A_FLOAT_SHOWS.plus(before) == after and _prints_a_float(before)


def _prints_a_float(number: Decimal) -> bool:
    digits = len(re.sub("0+$", "", "".join(map(str, number.as_tuple().digits))))
    return number in (Decimal(repr(float(number))), Decimal(f"{float(number):.{digits - 1}e}"))


def _blurred(given: pa.Array, floats: pa.Array) -> Roundings:
    """A float has 15 to 17 digits, which is too few for a long id or a huge amount."""
    if pa.types.is_floating(given.type) or pa.types.is_boolean(given.type):
        return {}
    is_large = pc.greater_equal(pc.abs(floats), _FLOATS_KEEP_ALL_THAT_COUNTS).fill_null(False)
    if not is_large.true_count:
        return {}
    found = {}
    for row, before, after in _pairs(as_text(given), floats, is_large):
        difference = EXACT.subtract(Decimal(after), Decimal(before))
        if difference.copy_abs() >= _NEGLIGIBLE and not _prints_a_float(Decimal(before)):
            found[row] = Rounding(before, after, difference)
    return found
