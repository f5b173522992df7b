"""A compiled part of a formula, and how it serves where a value of some kind is wanted."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import Cast, as_text, cast
from etlcore.columns import empty_column
from etlcore.fields import MAX_LENGTH, Field, FieldType
from etlcore.formulas.language.exact import Exact, numbers_of
from etlcore.formulas.language.frame import Frame
from etlcore.formulas.language.syntax import FormulaError, Node
from etlcore.formulas.patterns import date_digits

TEXT, INT, FLOAT, BOOL = FieldType("text"), FieldType("int"), FieldType("float"), FieldType("bool")
DATE, TIME, TIMESTAMP = FieldType("date"), FieldType("time"), FieldType("timestamp")
NOTHING = FieldType("nothing")  # The type of SKIP_RECORD() and its like, which may stand for any value.

DECIMALS_OF_A_FRACTION_AS_TEXT = 15

_KINDS = {
    **dict.fromkeys(("char", "text"), "text"),
    **dict.fromkeys(("int", "dec", "float"), "a number"),
    "numc": "a numc",
    "time": "a time",
    "date": "a date",
    "timestamp": "a timestamp",
    "bool": "a test",
}


@dataclass(frozen=True)
class Term:
    type: FieldType  # A dec may have more digits here than a field can.
    run: Callable[[Frame], Any]  # Gives an Arrow array or, for a number, perhaps an Exact.
    node: Node
    is_fraction: bool = False  # A number with no fixed count of decimals, such as a quotient.
    field: Field | None = None  # The field whose values these are.
    constant: str | None = None  # Its canonical text, if it is a literal.

    @property
    def is_numeric(self) -> bool:
        return self.type.is_number or self.type.kind == "numc"

    @property
    def is_whole(self) -> bool:
        return self.is_numeric and self.type != FLOAT and not self.type.scale and not self.is_fraction

    @property
    def is_text_literal(self) -> bool:
        return self.node.kind == "text"

    @property
    def digits(self) -> int:
        """The most that can stand before the point."""
        return 19 if self.type.kind in ("int", "float") else self.type.length - self.type.scale

    @property
    def description(self) -> str:
        return f"{self.field.name} is {self.type}" if self.field else f"this is {_KINDS[self.type.kind]}"

    def then(self, result: FieldType, step: Callable[[Any], Any]) -> "Term":
        return derived(self.node, result, step, self)

    def refuse(self, text: str) -> FormulaError:
        return FormulaError.at(self.node, text)


def derived(node: Node, result: FieldType, step: Callable[..., Any], *terms: Term) -> Term:
    """Runs the step on the terms' values. If it gives a Cast, the failures reject their rows."""

    def run(frame: Frame) -> Any:
        value = step(*[term.run(frame) for term in terms])
        return frame.accept(value) if isinstance(value, Cast) else value

    return Term(result, run, node)


def char(length: int | None) -> FieldType:
    return TEXT if length is None or length > MAX_LENGTH else FieldType("char", max(length, 1))


def numc(length: int) -> FieldType:
    return FieldType("numc", length)


def dec(digits: int, scale: int = 0) -> FieldType:
    return FieldType("dec", max(digits, 1) + scale, scale)


def width(field_type: FieldType) -> int | None:
    """The most characters that a value has as text; None if there is no limit."""
    if field_type.kind == "dec":
        return field_type.length + len("-0.")
    return field_type.length or {"int": 20, "time": 6, "date": 10, "timestamp": 27, "bool": 5}.get(
        field_type.kind
    )


def literal(node: Node, text: str, field_type: FieldType) -> Term:
    typed = cast(pa.array([text]), field_type)
    if typed.failures:
        raise FormulaError.at(node, typed.failures[0].text)
    return Term(field_type, lambda frame: pa.repeat(typed.values[0], len(frame)), node, constant=text)


def retyped(term: Term, field_type: FieldType) -> Term:
    """A literal is cast now; other values that do not fit reject their rows."""
    if term.type == NOTHING:
        return term.then(field_type, lambda nothing: empty_column(field_type, len(nothing)))
    if term.constant is not None:
        return literal(term.node, term.constant, field_type)
    return term.then(field_type, lambda values: cast(values, field_type))


def to_number(term: Term, wanted_by: str) -> Term:
    """Gives an Exact."""
    if term.type == NOTHING:
        term = retyped(term, INT)
    if not term.is_numeric:
        hint = {"date": " Use ADD_TO_DATE or DATE_DIFF.", "bool": " Use IF(test, 1, 0)."}.get(
            term.type.kind, ""
        )
        hint = " TO_NUMBER reads a number from text, and & joins texts." if term.type.is_text else hint
        raise term.refuse(f"{wanted_by} needs a number, but {term.description}.{hint}")

    def run(frame: Frame) -> Exact:
        value = term.run(frame)
        if isinstance(value, Exact):
            return value
        numbers, failures = numbers_of(value)
        frame.reject(failures)
        return replace(numbers, is_moved=not (term.field and term.field.round))

    return replace(term, type=dec(term.digits) if term.type.kind == "numc" else term.type, run=run)


def to_whole(term: Term, wanted_by: str) -> Term:
    """Gives 64-bit integers without nulls."""
    number = to_number(term, wanted_by)
    if not number.is_whole:
        raise term.refuse(
            f"{wanted_by} needs a whole number, but this may have decimals. Use ROUND or TRUNC."
        )
    typed = number.then(INT, lambda numbers: numbers.typed(INT))
    return replace(typed.then(INT, lambda values: values.fill_null(0)), constant=term.constant)


def to_text(term: Term, wanted_by: str) -> Term:
    if term.type.kind in ("int", "dec", "float", "bool"):
        raise term.refuse(f"{wanted_by} needs text, but {term.description}. TO_TEXT writes it as text.")
    return written(term)


def to_code(term: Term, wanted_by: str) -> Term:
    """Text, or the digits of a whole number."""
    return written(term) if term.is_whole else to_text(term, wanted_by)


def written(term: Term) -> Term:
    """Any value as text. A date is YYYYMMDD, as in BW."""
    if term.type.is_text:
        return term
    if term.type == NOTHING:
        return retyped(term, char(1))
    if term.type == DATE:
        return term.then(char(8), date_digits)
    length = width(term.type)
    if term.is_fraction and term.type != FLOAT:
        length = term.digits + DECIMALS_OF_A_FRACTION_AS_TEXT + len("-.")
    return term.then(char(length), lambda values: _value_as_text(values, term))


def _value_as_text(values: Exact | pa.Array, term: Term) -> pa.Array | Cast:
    if not isinstance(values, Exact):
        return as_text(values)
    if term.type == FLOAT:
        floats = values.typed(FLOAT)
        return Cast(as_text(floats.values), floats.failures)
    if term.is_fraction:
        return pc.ascii_rtrim(pc.ascii_rtrim(values.text(DECIMALS_OF_A_FRACTION_AS_TEXT), "0"), ".")
    return values.text(term.type.scale)


def to_date(term: Term, wanted_by: str) -> Term:
    if term.type == DATE:
        return term
    if term.type == TIMESTAMP:
        return term.then(DATE, lambda moments: moments.cast(pa.date32()))
    if term.is_text_literal or term.type in (NOTHING, char(8), numc(8)):
        return retyped(term, DATE)
    hint = " DATECONV reads a date from text." if term.type.is_text else ""
    raise term.refuse(f"{wanted_by} needs a date, but {term.description}.{hint}")


def to_time(term: Term, wanted_by: str) -> Term:
    if term.type == TIME:
        return term
    if term.type == TIMESTAMP:
        return retyped(
            term.then(TEXT, lambda moments: pc.utf8_slice_codeunits(as_text(moments), 11, 19)), TIME
        )
    if term.is_text_literal or term.type in (NOTHING, char(6), numc(6), char(8)):
        return retyped(term, TIME)
    raise term.refuse(f"{wanted_by} needs a time, but {term.description}.")


def to_test(term: Term, wanted_by: str) -> Term:
    """Gives booleans without nulls."""
    if term.type not in (BOOL, NOTHING):
        raise term.refuse(f"{wanted_by} needs a test, such as A = 'X', but {term.description}.")
    return term.then(BOOL, lambda values: values.cast(pa.bool_()).fill_null(False))


def to_constant(term: Term, wanted_by: str) -> Term:
    if not term.is_text_literal:
        raise term.refuse(f"{wanted_by} needs a fixed text in single quotes.")
    return term


def mask_of(test: pa.Array) -> np.ndarray:
    return np.asarray(test, bool)
