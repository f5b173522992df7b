"""The last step of a rule: its value in the type of the target field."""

from dataclasses import replace
from decimal import Decimal

import numpy as np
import pyarrow as pa

from etlcore.casting import Failure, cast
from etlcore.fields import MAX_PRECISION, Field, FieldType
from etlcore.formulas.language import terms
from etlcore.formulas.language.exact import Exact
from etlcore.formulas.language.failures import SHIFT_LOSES_DIGITS, failing
from etlcore.formulas.language.frame import Frame
from etlcore.formulas.language.terms import FLOAT, INT, NOTHING, Term
from etlcore.rounding import Origin, Roundings, cast_rounding, constant_roundings, rounding_of, roundings

# Text goes into any field, and anything into a text field, value by value.
_TARGETS = {
    "int": ("int", "dec", "float", "numc", "date", "time", "timestamp", "bool"),
    "dec": ("int", "dec", "float", "numc", "timestamp"),
    "float": ("int", "dec", "float", "numc"),
    "date": ("date", "timestamp", "numc", "int"),
    "time": ("time", "numc", "int"),
    "timestamp": ("timestamp",),
    "bool": ("bool", "int"),
}
_REMEDIES = {
    ("timestamp", "date"): "DATECONV gives its day.",
    ("timestamp", "time"): "TIME_FORMAT(x, 'HHMMSS') gives its time.",
}


def in_field_type(term: Term, target: Field) -> Term:
    _check(term, target)
    is_literal = term.constant is not None and (term.is_whole or target.type.kind != "int")
    if term.type.is_number and not term.field and not is_literal:
        return _number(terms.to_number(term, ""), target)
    return _moved(term, target)


def natural_type(term: Term, target: Field) -> FieldType:
    """The type that holds any result, as far as a field can."""
    if term.type == NOTHING:
        return target.type
    if term.type.kind != "dec" or term.field:
        return term.type
    if term.is_whole and term.digits <= 18:
        return INT
    scale = min(term.type.scale, max(MAX_PRECISION - term.digits, 10))
    return FieldType("dec", min(term.digits + scale, MAX_PRECISION), scale)


def _check(term: Term, target: Field) -> None:
    kind = "int" if term.type.is_number and term.is_whole else term.type.kind
    if kind in _TARGETS and target.type.kind not in ("char", "text", *_TARGETS[kind]):
        remedy = _REMEDIES.get((kind, target.type.kind), "Change the rule or the field's type.")
        raise term.refuse(
            f"The target field {target.name} is {target.type}, but {term.description}. {remedy}"
        )


def _moved(term: Term, target: Field) -> Term:
    if term.type == NOTHING:
        return terms.retyped(term, target.type)
    if term.constant is not None:
        return _constant(term.constant, terms.retyped(term, target.type), target)
    may_round = target.round or bool(term.field and term.field.round)

    def run(frame: Frame) -> pa.Array:
        values = term.run(frame)
        typed = (cast_rounding if may_round else cast)(values, target.type)
        if not may_round:
            frame.outcome.rounded = roundings(values, typed, target.type)
        return frame.accept(typed)

    return Term(target.type, run, term.node)


def _constant(text: str, literal: Term, target: Field) -> Term:
    def run(frame: Frame) -> pa.Array:
        frame.outcome.rounded = constant_roundings(text, target, len(frame))
        return literal.run(frame)

    return replace(literal, run=run)


def _moved_roundings(numbers: Exact, term: Term, target: FieldType) -> Roundings:
    if numbers.is_moved is False or term.is_whole or target.kind == "float":
        return {}
    if term.type != FLOAT and not term.is_fraction and term.type.scale <= target.scale:
        return {}
    rows = np.flatnonzero(numbers.moves & numbers.needs_more_than(target.scale))
    origin: Origin = "float" if term.type == FLOAT else "text" if term.is_fraction else "exact"
    afters = map(Decimal, numbers.take(rows).text(target.scale).to_pylist())
    changes = zip(rows.tolist(), numbers.decimals(rows), afters, strict=True)
    return {row: found for row, before, after in changes if (found := rounding_of(before, after, origin))}


def _number(term: Term, field: Field) -> Term:
    target = field.type

    def rounded(frame: Frame) -> Exact:
        numbers: Exact = term.run(frame)
        is_guarded = (frame.outcome.has_long_shift & ~frame.outcome.is_divided)[frame.rows]
        if is_guarded.any():
            loses = is_guarded & numbers.needs_more_than(target.scale)
            frame.reject(failing(loses, lambda row: _lost_digits(numbers.shown(row), target)))
        if not field.round:
            frame.outcome.rounded = _moved_roundings(numbers, term, target)
        return numbers

    def run(frame: Frame) -> pa.Array:
        if target.is_number:
            return frame.accept(rounded(frame).typed(target))
        return frame.accept(cast(rounded(frame).text(0), target))

    if target.kind in ("char", "text", "timestamp"):
        return _moved(terms.written(term), field)
    return Term(target, run, term.node)


def _lost_digits(amount: str, target: FieldType) -> Failure:
    text = f"The shifted amount {amount} would lose digits in {target}. Widen the field, or use ROUND."
    return Failure(SHIFT_LOSES_DIGITS, amount, text)
