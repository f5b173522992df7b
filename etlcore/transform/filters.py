"""Selections by SIGN, OPTION, LOW and HIGH."""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import cast, quoted
from etlcore.columns import contiguous
from etlcore.definitions.loads import Selection
from etlcore.errors import LoadlightError
from etlcore.fields import FieldType
from etlcore.staging.padding import unpadded

RANGES = ("BT", "NB")
PATTERNS = ("CP", "NP")

_COMPARISONS = {"EQ": pc.equal, "GT": pc.greater, "GE": pc.greater_equal, "LT": pc.less, "LE": pc.less_equal}
_OPPOSITES = {"NE": "EQ", "NB": "BT", "NP": "CP"}
# What an empty value compares as.
_INITIAL = {"date": date.min, "timestamp": datetime.min.replace(tzinfo=UTC), "bool": False, "float": 0.0}


class FieldFilter:
    """Passes a value if some I line matches, or there is none, and no E line does."""

    def __init__(self, field_type: FieldType, selections: Sequence[Selection]) -> None:
        self._type = field_type
        self._including = [_Line(field_type, line) for line in selections if line.sign == "I"]
        self._excluding = [_Line(field_type, line) for line in selections if line.sign == "E"]

    def passes(self, column: pa.Array | pa.ChunkedArray) -> pa.Array:
        values = _without_nulls(contiguous(column), self._type)
        if self._type.kind == "char":  # A store may hold padding, which the bounds have lost.
            values = unpadded(values)[0]
        passed = _any(self._including, values) if self._including else pa.repeat(True, len(values))
        return pc.and_not(passed, _any(self._excluding, values)) if self._excluding else passed


class _Line:
    def __init__(self, field_type: FieldType, selection: Selection) -> None:
        self.is_negated = selection.option in _OPPOSITES
        self.option = _OPPOSITES.get(selection.option, selection.option)
        if self.option == "CP":
            self.pattern = pattern_regex(pattern_of(selection, field_type))
        else:
            self.low, self.high = bound(selection.low, field_type), bound(selection.high, field_type)

    def matches(self, values: pa.Array) -> pa.Array:
        if self.option == "CP":
            matched = pc.match_substring_regex(values, self.pattern)
        elif self.option == "BT":
            matched = pc.and_(pc.greater_equal(values, self.low), pc.less_equal(values, self.high))
        else:
            matched = _COMPARISONS[self.option](values, self.low)
        return pc.invert(matched) if self.is_negated else matched


def bound(text: str, field_type: FieldType) -> pa.Scalar:
    """LOW or HIGH in the field's type."""
    typed = cast(pa.array([text.rstrip(" ") if field_type.kind == "char" else text]), field_type)
    if typed.failures:
        raise LoadlightError(
            f"{quoted(text)} is no value of the type {field_type}. "
            "Keep to its length, and write numbers as 1234.56 and dates as 2024-03-02."
        )
    value = _without_nulls(typed.values, field_type)[0]
    if field_type.kind in ("int", "dec") and text.strip() and Decimal(text) != value.as_py():
        # Rounding the bound would let other records pass than the ones asked for.
        raise LoadlightError(f'"{text}" has more decimals than the field\'s type {field_type}.')
    return value


def pattern_of(selection: Selection, field_type: FieldType) -> str:
    return re.sub(r"(?<!#) +$", "", selection.low) if field_type.kind == "char" else selection.low


def pattern_regex(pattern: str) -> str:
    """`*` is any run, `+` one character and `#` an escape."""
    pieces = re.findall(r"#.|\*+|.", pattern, flags=re.DOTALL)
    if pieces[-1:] == ["#"]:
        raise LoadlightError(f'The pattern "{pattern}" ends in the escape character. Write ## for a #.')
    wildcards = {"*": ".*", "+": "."}
    body = "".join(wildcards.get(piece[0], f"\\x{{{ord(piece[-1]):x}}}") for piece in pieces)
    return rf"(?s)\A{body}\z"


def _any(lines: Sequence[_Line], values: pa.Array) -> pa.Array:
    return reduce(pc.or_, (line.matches(values) for line in lines))


def _without_nulls(values: pa.Array, field_type: FieldType) -> pa.Array:
    if not values.null_count:
        return values
    return values.fill_null(pa.scalar(_INITIAL.get(field_type.kind, 0), values.type))
