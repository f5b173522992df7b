import math
import operator
from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.formulas.bench import DIVISION_BY_ZERO, NO_NUMBER, OVERFLOW, TOO_MANY_DIGITS, evaluate, results


@pytest.mark.parametrize(
    ("formula", "target", "expected"),
    [
        ("1.005", "dec(5,2)", "1.01"),
        ("-2.01 / 2", "dec(5,2)", "-1.01"),
        ("100 / 3 * 3", "dec(38,30)", "100." + "0" * 30),
        ("0.005 / 3 * 3", "dec(5,2)", "0.01"),
        ("1 / 3 + 1 / 6", "int", "1"),
        ("0 / 0", "int", "0"),
        ("1 / 0", "int", DIVISION_BY_ZERO),
        ("MOD(1, 0)", "int", DIVISION_BY_ZERO),
        ("2 + 3 * 4 - -1", "int", "15"),
        ("10 - 3 - 2", "int", "5"),
        ("24 / 4 / 2", "int", "3"),
        ("9223372036854775807 + 1", "int", OVERFLOW),
        ("-9223372036854775807 - 1", "int", "-9223372036854775808"),
        ("999.99 + 0.005", "dec(5,2)", OVERFLOW),
        ("ROUND(1250, -2)", "text", "1300"),
        ("DIV(7, -2) & ' ' & MOD(7, -2)", "text", "-3 1"),
        ("1 / 8", "text", "0.125"),
        ("100 / 1", "text", "100"),
        ("2 / 3", "text", "0.666666666666667"),
        ("1.50 * 2", "text", "3.00"),
        ("84 / 2", "numc(4)", "0042"),
        ("1 / 3", "float", repr(1 / 3)),
        ("TO_NUMBER('12,5')", "int", NO_NUMBER),
        ("TO_NUMBER('-12.5') & ' ' & TO_NUMBER(' 1.2345678e3 ')", "text", "-12.5 1234.5678"),
        ("TO_NUMBER('')", "int", ""),
    ],
)
def test_a_formula_is_exact_and_rounds_once(formula, target, expected):
    assert results(formula, target) == [expected]


def test_a_null_number_is_zero_in_arithmetic_and_stays_null_when_it_is_only_passed_on():
    column = ("dec(5,2)", [None, "1.00"])
    assert results("A + 1", "int", A=column) == ["1", "2"]
    assert results("+A * +1", "int", A=column) == ["0", "1"]
    assert results("+A", "int", A=column)[1] == "1"
    assert results("A = 0", "bool", A=column) == ["true", "false"]
    assert results("A", "dec(7,3)", A=column) == ["", "1.000"]
    assert results("IF(A = 0, A, 5)", "int", A=column) == ["", "5"]
    assert results("IF(A = 0, 5, '')", "int", A=column) == ["5", ""]


def test_a_step_may_be_larger_than_any_field():
    largest = "9" * 38
    assert results("A * A * A / A / A", "dec(38,0)", A=("dec(38,0)", [largest, "2"])) == [largest, "2"]


def test_a_step_of_absurd_size_rejects_its_record_alone():
    formula = " * ".join("A" * 50) + " * 0 + 1"
    assert results(formula, "int", A=("dec(38,0)", ["9" * 38, "2"])) == [TOO_MANY_DIGITS, "1"]


def test_a_float_counts_as_the_decimal_that_it_shows():
    floats = ("float", [0.1, 1e308, 1 / 3, None])
    assert results("F * 3", "float", F=floats) == ["0.3", OVERFLOW, "0.9999999999999999", "0"]


def test_a_division_by_zero_names_the_field_and_the_value():
    (message,) = evaluate("A / 0", "int", A=("dec(5,2)", ["0", "12.50"])).errors.values()
    assert message.text == "Field result: 12.5 cannot be divided by zero. Guard the division with IF."


def half_away(number, decimals=0):
    scale = Fraction(10) ** decimals
    return math.floor(abs(number) * scale + Fraction(1, 2)) * (-1 if number < 0 else 1) / scale


def quotient(a, b):
    return Fraction(0) if a == b == 0 else a / b


def whole_quotient(a, b):
    return Fraction(0) if a == b == 0 else (a - a % abs(b)) / b


UNARY = {
    "-({})": operator.neg,
    "ABS({})": abs,
    "NEGATIVE({})": operator.neg,
    "SIGN({})": lambda a: (a > 0) - (a < 0),
    "ROUND({})": half_away,
    "ROUND({}, 2)": lambda a: half_away(a, 2),
    "ROUND({}, -1)": lambda a: half_away(a, -1),
    "TRUNC({})": math.trunc,
    "FRAC({})": lambda a: a - math.trunc(a),
    "FLOOR({})": math.floor,
    "CEIL({})": math.ceil,
}
BINARY = {
    "({} + {})": operator.add,
    "({} - {})": operator.sub,
    "({} * {})": operator.mul,
    "({} / {})": quotient,
    "DIV({}, {})": whole_quotient,
    "MOD({}, {})": lambda a, b: a - b * whole_quotient(a, b),
    "MIN({}, {})": min,
    "MAX({}, {})": max,
}
TESTS = {"=": operator.eq, "<>": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt}


def decimals(digits, scale):
    limit = 10**digits - 1
    wholes = st.integers(-limit, limit) | st.integers(-30, 30) | st.sampled_from([0, limit, -limit])
    return st.none() | wholes.map(lambda whole: Decimal(f"{whole}E-{scale}"))


COLUMNS = {
    "A": ("dec(15,2)", decimals(15, 2)),
    "B": ("dec(38,9)", decimals(38, 9)),
    "C": ("int", st.none() | st.integers(-(2**63), 2**63 - 1) | st.integers(-3, 3)),
    "N": ("numc(3)", st.integers(0, 999).map("{:03}".format)),
    "F": ("float", st.none() | st.floats(-1e9, 1e9).filter(lambda number: not 0 < abs(number) < 1e-9)),
}


def applied(form, function, *parts):
    text = form.format(*(part[0] for part in parts))
    return text, lambda row: Fraction(function(*(part[1](row) for part in parts)))


def branching(symbol, left, right, then, otherwise):
    text = f"IF({left[0]} {symbol} {right[0]}, {then[0]}, {otherwise[0]})"
    return text, lambda row: (then if TESTS[symbol](left[1](row), right[1](row)) else otherwise)[1](row)


def larger(parts):
    return (
        st.builds(lambda form, a: applied(form, UNARY[form], a), st.sampled_from(list(UNARY)), parts)
        | st.builds(
            lambda form, *two: applied(form, BINARY[form], *two), st.sampled_from(list(BINARY)), parts, parts
        )
        | st.builds(branching, st.sampled_from(list(TESTS)), parts, parts, parts, parts)
    )


FIELDS = st.sampled_from(list(COLUMNS)).map(lambda name: (name, lambda row: Fraction(str(row[name] or 0))))
LITERALS = st.sampled_from(["0", "3", "7", "0.5", "1.19", "100"]).map(
    lambda text: (text, lambda _: Fraction(text))
)
ROWS = st.lists(
    st.fixed_dictionaries({name: values for name, (_, values) in COLUMNS.items()}), min_size=1, max_size=5
)


@settings(max_examples=250)
@given(
    larger(st.recursive(FIELDS | LITERALS, larger, max_leaves=6)),
    ROWS,
    st.sampled_from([(38, 6), (15, 2), (9, 0)]),
)
def test_any_arithmetic_gives_what_fractions_give(expression, rows, shape):
    (text, calculate), (digits, scale) = expression, shape

    def expected(row):
        try:
            number = half_away(calculate(row), scale)
        except ZeroDivisionError:
            return DIVISION_BY_ZERO
        return number if abs(number) < 10 ** (digits - scale) else OVERFLOW

    columns = {name: (type_name, [row[name] for row in rows]) for name, (type_name, _) in COLUMNS.items()}
    found = results(f"0 + {text}", f"dec({digits},{scale})", **columns)
    assert [Fraction(one) if isinstance(one, str) else one for one in found] == list(map(expected, rows))
