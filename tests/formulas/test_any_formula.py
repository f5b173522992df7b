"""Whatever people combine is either refused at activation or runs: it never crashes a package."""

import random

import pytest

from etlcore.formulas.catalog import FUNCTIONS
from etlcore.formulas.compiler import FormulaError
from tests.formulas.bench import Bench

BENCH = Bench("meanings: {codes: {type: domain, values: {1: one, x: {DE: iks}}}, none: {type: mapping}}")
COLUMNS = {
    "T": ("text", ["", "K4", " -1.5 ", "1e9999", "İß'"]),
    "C": ({"type": "char(8)", "meaning": "codes"}, ["", "20240229", "JPY", "G", "00000000"]),
    "N": ("numc(7)", ["", "2024001", "9999999", "0000013", "1"]),
    "L": ("numc(30)", ["", "9" * 30, "1", "2", "3"]),
    "I": ("int", [None, 0, 2**63 - 1, -(2**63), 3]),
    "A": ({"type": "dec(38,20)", "currency": "C"}, ["", "0", "-" + "9" * 18 + ".5", "1e-20", "2"]),
    "F": ("float", [None, -0.0, 1.7e308, 5e-324, 2.5]),
    "D": ("date", ["", "0001-01-01", "9999-12-31", "2024-02-29", ""]),
    "H": ("time", ["", "240000", "120000", "000001", "235959"]),
    "S": ("timestamp", ["", "0001-01-01 00:00:00", "9999-12-31 23:59:59.999999", "2024-02-29", ""]),
    "B": ("bool", [None, True, False, True, None]),
}
TARGETS = [definition for definition, _ in COLUMNS.values() if isinstance(definition, str)] + [
    "char(2)",
    "dec(3,3)",
]
LITERALS = [
    "''",
    "'V6'",
    "'KG'",
    "'DD.MM.YYYY'",
    "'HH'",
    "'20240229'",
    "0",
    "-1",
    "2",
    "0.5",
    "9" * 45,
    "TRUE",
]
FITTING = {"text": "TCNHD", "number": "NLIAF", "whole": "NI2", "date": "DSC", "time": "HS", "test": "B"}
NAMES = ["codes", "none", "TCURX.CURRDEC", "T009.ANZBP", "TCURF.ABWGA", "T006A.MSEH3"]
OPERATORS = ["+", "-", "*", "/", "&", "=", "<", "AND", "OR"]


def argument(chance, kind, depth):
    if kind == "name":
        return chance.choice(NAMES)
    if kind == "constant":
        return chance.choice(["'DD.MM.YYYY'", "'HH'", "''"])
    if depth and chance.random() < 0.4:
        return formula(chance, chance.choice([*FUNCTIONS, *OPERATORS * 3]), depth - 1)
    anything = [*COLUMNS, *COLUMNS, *LITERALS, "SKIP_RECORD()"]
    return chance.choice(FITTING.get(kind, anything) if chance.random() < 0.7 else anything)


def formula(chance, name, depth):
    if name in ("+", "-") and chance.random() < 0.3:
        return name + argument(chance, "number", depth)
    if name in OPERATORS:
        return f"({argument(chance, 'any', depth)} {name} {argument(chance, 'any', depth)})"
    parameters = [one for one in FUNCTIONS[name].parameters if not one.is_optional or chance.random() < 0.6]
    return f"{name}({', '.join(argument(chance, one.kind, depth) for one in parameters)})"


@pytest.mark.parametrize("name", [*FUNCTIONS, *OPERATORS])
def test_odd_arguments_and_extreme_values_are_refused_or_rejected(name):
    chance = random.Random(name)
    for _ in range(8):
        text, target = formula(chance, name, 2), chance.choice([*TARGETS, *["text"] * 9])
        try:
            evaluated = BENCH.evaluate(text, target, **COLUMNS)
        except FormulaError as refusal:
            assert 1 <= refusal.column <= len(text), text
        else:
            evaluated.values.validate(full=True)
