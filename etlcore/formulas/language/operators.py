"""Arithmetic, joining, comparisons and the choice between branches."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import Failure
from etlcore.fields import FieldType
from etlcore.formulas.language import terms
from etlcore.formulas.language.exact import Exact
from etlcore.formulas.language.failures import DIVISION_BY_ZERO, TOO_MANY_DIGITS, failing
from etlcore.formulas.language.frame import Frame
from etlcore.formulas.language.syntax import Node
from etlcore.formulas.language.terms import (
    BOOL,
    DATE,
    FLOAT,
    NOTHING,
    TIME,
    TIMESTAMP,
    Term,
    derived,
    mask_of,
)

# Room for products of the largest and smallest floats.
MAX_DIGITS = 1500
DECIMALS_OF_A_QUOTIENT = 10

_COMPARISONS = {
    "=": "equal",
    "<>": "not_equal",
    "<": "less",
    "<=": "less_equal",
    ">": "greater",
    ">=": "greater_equal",
}
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_TOO_MANY_DIGITS = Failure(
    TOO_MANY_DIGITS, "", f"A step of the formula gives more than {MAX_DIGITS:,} digits. Use ROUND on the way."
)


def prefix(node: Node, operand: Term) -> Term:
    if node.value == "NOT":
        return derived(node, BOOL, pc.invert, terms.to_test(operand, "NOT"))
    number = terms.to_number(operand, f"The sign {node.value}")
    if node.value == "+":
        return replace(number, field=None)
    constant = None if operand.constant is None else f"-{operand.constant}".removeprefix("--")
    return replace(
        derived(node, number.type, operator.neg, number), is_fraction=number.is_fraction, constant=constant
    )


def operation(node: Node, operands: Sequence[Term]) -> Term:
    symbol = node.operators[0]
    if symbol in ("AND", "OR"):
        return _logic(node, [terms.to_test(operand, symbol) for operand in operands])
    if symbol == "&":
        return _joined(node, [terms.written(operand) for operand in operands])
    if symbol in _COMPARISONS:
        return comparison(node, symbol, *operands)
    beside = zip((symbol, *node.operators), operands, strict=True)
    return _arithmetic(node, [terms.to_number(operand, f"The operator {sign}") for sign, operand in beside])


def _logic(node: Node, tests: Sequence[Term]) -> Term:
    decisive = node.operators[0] == "OR"

    def run(frame: Frame) -> pa.Array:
        is_open = np.ones(len(frame), bool)
        for test in tests:
            if is_open.any():
                is_open[np.flatnonzero(is_open)] = mask_of(test.run(frame.where(is_open))) != decisive
        return pa.array(is_open != decisive)

    return Term(BOOL, run, node)


def _joined(node: Node, texts: Sequence[Term]) -> Term:
    widths = [terms.width(text.type) for text in texts]
    result = terms.char(None if None in widths else sum(filter(None, widths)))
    return derived(node, result, lambda *columns: pc.binary_join_element_wise(*columns, ""), *texts)


def _arithmetic(node: Node, numbers: Sequence[Term]) -> Term:
    def run(frame: Frame) -> Exact:
        result: Exact = numbers[0].run(frame)
        for symbol, number in zip(node.operators, numbers[1:], strict=True):
            value = number.run(frame)
            result = divided(frame, result, value) if symbol == "/" else _ARITHMETIC[symbol](result, value)
            result = bounded(frame, result)
        return result

    shape = numbers[0]
    for symbol, number in zip(node.operators, numbers[1:], strict=True):
        shape = replace(shape, type=_result_type(symbol, shape, number))
    is_fraction = "/" in node.operators or any(number.is_fraction for number in numbers)
    return Term(shape.type, run, node, is_fraction)


def bounded(frame: Frame, numbers: Exact) -> Exact:
    numbers, is_too_long = numbers.reduced(MAX_DIGITS)
    frame.reject(failing(is_too_long, lambda _: _TOO_MANY_DIGITS))
    return numbers


def divided(frame: Frame, dividend: Exact, divisor: Exact) -> Exact:
    def explain(row: int) -> Failure:
        shown = dividend.shown(row)
        return Failure(
            DIVISION_BY_ZERO, shown, f"{shown} cannot be divided by zero. Guard the division with IF."
        )

    frame.reject(failing(divisor.is_zero & ~dividend.is_zero, explain))
    frame.outcome.is_divided[frame.rows] = True
    return dividend / divisor


def _result_type(symbol: str, left: Term, right: Term) -> FieldType:
    scales = (left.type.scale, right.type.scale)
    if FLOAT in (left.type, right.type):
        return FLOAT
    if symbol == "*":
        return terms.dec(left.digits + right.digits, min(sum(scales), MAX_DIGITS))
    if symbol == "/":
        return terms.dec(left.digits + right.type.scale, max(left.type.scale, DECIMALS_OF_A_QUOTIENT))
    return terms.dec(max(left.digits, right.digits) + 1, max(scales))


def comparison(node: Node, symbol: str, left: Term, right: Term) -> Term:
    compare: Callable[..., pa.Array] = getattr(pc, _COMPARISONS[symbol])
    left, right = comparable(left, right, "compared")
    if left.type.is_number:
        return derived(node, BOOL, lambda first, second: compare((first - second).signs, 0), left, right)
    return derived(node, BOOL, lambda first, second: compare(_lowest(first), _lowest(second)), left, right)


def _lowest(values: pa.Array) -> pa.Array:
    """An empty date or timestamp comes before all others, as 00000000 does."""
    if not values.null_count:
        return values
    lowest = False if values.type == pa.bool_() else -(2 ** (values.type.bit_width - 1))
    return values.fill_null(pa.scalar(lowest, values.type))


def comparable(left: Term, right: Term, purpose: str) -> tuple[Term, Term]:
    left, right = _like(left, right), _like(right, left)
    if left.type.kind == right.type.kind == "numc":
        longer = terms.numc(max(left.type.length, right.type.length))
        return terms.retyped(left, longer), terms.retyped(right, longer)
    return _of_one_kind(left, right, purpose)


def _like(term: Term, other: Term) -> Term:
    """A literal, or a time or date held as text, in the type of the other side."""
    text = term.constant or ""
    if term.type == NOTHING or (term.is_text_literal and other.type in (DATE, TIME, TIMESTAMP, BOOL)):
        return term if other.type == NOTHING else terms.retyped(term, _holdable(other))
    if (
        term.is_text_literal
        and other.type.kind == "numc"
        and (not text or (text.isascii() and text.isdigit()))
    ):
        return terms.retyped(term, terms.numc(max(other.type.length, len(text))))
    if other.type == DATE and term.type in (terms.char(8), terms.numc(8)):
        return terms.retyped(term, DATE)
    if other.type == TIMESTAMP and term.type == DATE:
        return terms.retyped(term, TIMESTAMP)
    return term


def _holdable(term: Term) -> FieldType:
    return terms.dec(1) if term.type.is_number else term.type


def _of_one_kind(left: Term, right: Term, purpose: str) -> tuple[Term, Term]:
    if left.type == right.type == NOTHING:
        return terms.written(left), terms.written(right)
    if left.type.is_text and right.type.is_text:
        return left, right
    if left.is_numeric and right.is_numeric:
        return terms.to_number(left, ""), terms.to_number(right, "")
    if left.type == right.type:
        return left, right
    kinds = {left.type.kind, right.type.kind}
    hint = (
        " Put the number in single quotes, or read the text with TO_NUMBER."
        if kinds & {"char", "text"}
        else ""
    )
    hint = " Write a date as '2024-12-31', or read it with DATECONV." if "date" in kinds else hint
    one, other = (
        left.description.replace("this is", "one is"),
        right.description.replace("this is", "the other is"),
    )
    raise right.refuse(f"These cannot be {purpose}: {one} and {other}.{hint}")


def choice(node: Node, test: Term, then: Term, otherwise: Term) -> Term:
    """Each branch runs only on the rows that take it."""
    if not then.type == otherwise.type == NOTHING:
        then, otherwise = _of_one_kind(
            _branch(then, otherwise), _branch(otherwise, then), "the two results of IF"
        )

    def run(frame: Frame) -> Any:
        holds = mask_of(test.run(frame))
        if holds.all() or not holds.any():
            return (then if holds.all() else otherwise).run(frame)
        return merged(holds, then.run(frame.where(holds)), otherwise.run(frame.where(~holds)))

    return Term(common_type(then, otherwise), run, node, then.is_fraction or otherwise.is_fraction)


def _branch(term: Term, other: Term) -> Term:
    if term.constant == "" and other.type.is_number:
        return terms.retyped(term, _holdable(other))
    return term if term.type.is_text and other.type.is_text else _like(term, other)


def merged(mask: np.ndarray, where_true: Any, where_false: Any) -> Any:
    trues = np.cumsum(mask)
    order = np.where(mask, trues - 1, len(where_true) + np.arange(len(mask)) - trues)
    if isinstance(where_true, Exact):
        return Exact.concatenate(where_true, where_false).take(order)
    return pa.concat_arrays([where_true, where_false]).take(order)


def common_type(*alternatives: Term) -> FieldType:
    types = [term.type for term in alternatives]
    if all(one == types[0] for one in types):
        return types[0]
    if types[0].is_number:
        widest = terms.dec(max(term.digits for term in alternatives), max(one.scale for one in types))
        return FLOAT if FLOAT in types else widest
    return terms.char(reduce(lambda a, b: a and b and max(a, b), map(terms.width, types)))
