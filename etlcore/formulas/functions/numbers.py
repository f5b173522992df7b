import operator
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from etlcore.casting import Failure
from etlcore.fields import MAX_PRECISION, FieldType
from etlcore.formulas.language import operators
from etlcore.formulas.language.entries import Call, Group
from etlcore.formulas.language.exact import Exact, numbers_of, wholes
from etlcore.formulas.language.failures import BAD_ARGUMENT, failing
from etlcore.formulas.language.frame import Frame
from etlcore.formulas.language.terms import Term, dec

GROUP = Group("Numbers")


def _shaped_like(call: Call, number: Term, step: Callable[[Exact], Exact]) -> Term:
    return replace(call.giving(number.type, step, number), is_fraction=number.is_fraction)


def _signs(numbers: Exact) -> Exact:
    return Exact(numbers.signs, wholes([1]))


@GROUP.define("ABS(x: number)", "Without its sign.", "ABS(-1.50)", "1.50")
def abs_(call: Call, number: Term) -> Term:
    return _shaped_like(call, number, abs)


@GROUP.define("NEGATIVE(x: number)", "With the opposite sign.", "NEGATIVE(1.50)", "-1.50")
def negative(call: Call, number: Term) -> Term:
    return _shaped_like(call, number, operator.neg)


@GROUP.define("SIGN(x: number)", "-1, 0 or 1.", "SIGN(-1.50)", "-1")
def sign(call: Call, number: Term) -> Term:
    return call.giving(dec(1), _signs, number)


@GROUP.define(
    "ROUND(x: number, decimals: whole?)",
    "Rounds half away from zero, to a whole number unless decimals are given. -2 rounds to hundreds.",
    "ROUND(1.005, 2)",
    "1.01",
)
def round_(call: Call, number: Term, decimals: Term | None = None) -> Term:
    refusal = f"ROUND takes -{MAX_PRECISION} to {MAX_PRECISION} decimals"
    if decimals is None or decimals.constant is not None:
        fixed = int(decimals.constant or 0) if decimals else 0
        if decimals and abs(fixed) > MAX_PRECISION:
            raise decimals.refuse(f"{refusal}.")
        result = dec(number.digits + 1, max(fixed, 0))
        return call.giving(result, lambda numbers: replace(numbers.rounded(fixed), is_null=None), number)

    def run(frame: Frame) -> Exact:
        numbers, places = number.run(frame), np.asarray(decimals.run(frame))
        is_odd = (places > MAX_PRECISION) | (places < -MAX_PRECISION)
        frame.reject(
            failing(
                is_odd, lambda row: Failure(BAD_ARGUMENT, str(places[row]), f"{refusal}, not {places[row]}.")
            )
        )
        return replace(numbers.rounded(np.where(is_odd, 0, places)), is_null=None)

    return Term(dec(number.digits + 1, number.type.scale), run, call.node, is_fraction=True)


@GROUP.define("TRUNC(x: number)", "The part before the point.", "TRUNC(-2.75)", "-2")
def trunc(call: Call, number: Term) -> Term:
    return call.giving(dec(number.digits), Exact.truncated, number)


@GROUP.define("FRAC(x: number)", "The part after the point, with the sign of `x`.", "FRAC(-2.75)", "-0.75")
def frac(call: Call, number: Term) -> Term:
    return _shaped_like(call, number, lambda numbers: numbers - numbers.truncated())


@GROUP.define("FLOOR(x: number)", "The largest whole number that is not above `x`.", "FLOOR(-2.25)", "-3")
def floor(call: Call, number: Term) -> Term:
    return call.giving(dec(number.digits + 1), Exact.floor, number)


@GROUP.define("CEIL(x: number)", "The smallest whole number that is not below `x`.", "CEIL(2.25)", "3")
def ceil(call: Call, number: Term) -> Term:
    return call.giving(dec(number.digits + 1), lambda numbers: -(-numbers).floor(), number)


def _whole_quotient(frame: Frame, dividend: Exact, divisor: Exact) -> Exact:
    return operators.divided(frame, dividend, abs(divisor)).floor() * _signs(divisor)


@GROUP.define(
    "DIV(a: number, b: number)",
    "The whole quotient that leaves no negative remainder, as in ABAP.",
    "DIV(-7, 2)",
    "-4",
)
def div(call: Call, dividend: Term, divisor: Term) -> Term:
    result = dec(dividend.digits + divisor.type.scale + 1)
    return Term(
        result, lambda frame: _whole_quotient(frame, dividend.run(frame), divisor.run(frame)), call.node
    )


@GROUP.define(
    "MOD(a: number, b: number)", "The remainder of `DIV`, which is never negative.", "MOD(-7, 2)", "1"
)
def mod(call: Call, dividend: Term, divisor: Term) -> Term:
    def run(frame: Frame) -> Exact:
        first, second = dividend.run(frame), divisor.run(frame)
        return operators.bounded(frame, first - second * _whole_quotient(frame, first, second))

    return Term(
        operators.common_type(dividend, divisor), run, call.node, dividend.is_fraction or divisor.is_fraction
    )


def _extreme(call: Call, numbers: tuple[Term, ...], direction: int) -> Term:
    def pick(best: Exact, *others: Exact) -> Exact:
        for other in others:
            wins = (other - best).signs == direction
            best = Exact.concatenate(best, other).take(np.arange(len(best)) + wins * len(best))
        return replace(best, is_null=None)

    result = call.giving(operators.common_type(*numbers), pick, *numbers)
    return replace(result, is_fraction=any(number.is_fraction for number in numbers))


@GROUP.define("MIN(a: number, b: number...)", "The smallest.", "MIN(3, -1, 2)", "-1")
def min_(call: Call, *numbers: Term) -> Term:
    return _extreme(call, numbers, -1)


@GROUP.define("MAX(a: number, b: number...)", "The largest.", "MAX(3, -1, 2)", "3")
def max_(call: Call, *numbers: Term) -> Term:
    return _extreme(call, numbers, 1)


@GROUP.define(
    "TO_NUMBER(text: text)",
    "Reads a number written with a decimal point. Blank gives an empty number.",
    "TO_NUMBER('0012.50') * 2",
    "25",
)
def to_number(call: Call, text: Term) -> Term:
    def run(frame: Frame) -> Exact:
        numbers, failures = numbers_of(text.run(frame))
        frame.reject(failures)
        return replace(numbers, is_moved=not (text.field and text.field.round))

    return Term(
        FieldType("dec", MAX_PRECISION, operators.DECIMALS_OF_A_QUOTIENT), run, call.node, is_fraction=True
    )
