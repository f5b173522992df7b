"""The last step of a rule: its value in the type of the target field."""

import pyarrow as pa

from etlcore.fields import MAX_PRECISION, Field, FieldType
from etlcore.fitting import Failure, fit
from etlcore.formulas import terms
from etlcore.formulas.exact import Exact
from etlcore.formulas.failures import SHIFT_LOSES_DIGITS, failing
from etlcore.formulas.frame import Frame
from etlcore.formulas.terms import INT, NOTHING, Term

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


def delivered(term: Term, target: Field) -> Term:
    _check(term, target)
    is_literal = term.constant is not None and (term.is_whole or target.type.kind != "int")
    if term.type.is_number and not term.field and not is_literal:
        return _number(terms.to_number(term, ""), target.type)
    return terms.retyped(term, target.type)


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


def _number(term: Term, target: FieldType) -> Term:
    def rounded(frame: Frame) -> Exact:
        numbers: Exact = term.run(frame)
        is_guarded = (frame.outcome.has_long_shift & ~frame.outcome.is_divided)[frame.rows]
        if is_guarded.any():
            loses = is_guarded & numbers.needs_more_than(target.scale)
            frame.reject(failing(loses, lambda row: _lost_digits(numbers.shown(row), target)))
        return numbers

    def run(frame: Frame) -> pa.Array:
        if target.is_number:
            return frame.accept(rounded(frame).fitted(target))
        return frame.accept(fit(rounded(frame).text(0), target))

    if target.kind in ("char", "text", "timestamp"):
        return terms.retyped(terms.written(term), target)
    return Term(target, run, term.node)


def _lost_digits(amount: str, target: FieldType) -> Failure:
    text = f"The shifted amount {amount} would lose digits in {target}. Widen the field, or use ROUND."
    return Failure(SHIFT_LOSES_DIGITS, amount, text)
