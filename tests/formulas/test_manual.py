"""After changing a function's entry, rewrite the manual's tables: UPDATE_MANUAL=1 pytest tests/formulas"""

import os
import re
from pathlib import Path

import pytest

from etlcore.formulas.catalog import FUNCTIONS, GROUPS
from etlcore.formulas.checks import check_conversion, check_meaning
from etlcore.formulas.reference.tables import REFERENCE_FLOW
from tests.formulas.bench import Bench

DOCS = Path(__file__).resolve().parents[2] / "docs" / "reference"
HEADING = "\n## Functions\n"
INTRODUCTION = """
Arguments in square brackets may be left out. The examples run on 2 March 2024, on a record with
`AMOUNT` 10.05 and `CURRENCY` JPY, with a few rows of master data and a rate of -1.25 from USD to EUR.
"""
DEFINITIONS = """
meanings:
  airlines: {type: mapping, values: {AA: American Airlines}}
stores:
  cost_centers: {type: standard, key: KOSTL, fields: {KOSTL: char(10), REGION: char(3)}}
  managers:
    type: standard
    key: [KOSTL, DATETO]
    valid_from: DATEFROM
    valid_to: DATETO
    fields: {KOSTL: char(10), DATEFROM: date, DATETO: date, NAME: text}
"""


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    bench = Bench(DEFINITIONS, tmp_path_factory.mktemp("examples")).fill("cost_centers", [("4711", "EU")])
    bench.fill("managers", [("4711", "2023-01-01", "2023-12-31", "Okafor")])
    return bench.fill("TCURR", [("M", "USD", "EUR", "79759898", "-1.25", 1, 1)])


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_functions_example_gives_its_result(bench, name):
    function, record = FUNCTIONS[name], {"AMOUNT": ("dec(15,2)", ["10.05"]), "CURRENCY": ("char(5)", ["JPY"])}
    assert f"{name}(" in function.example
    assert bench.results(function.example, **record) == [function.result]


def tables():
    lines = [INTRODUCTION]
    for group in GROUPS:
        lines += [f"### {group.title}", "", "| Function | Gives | Example | Result |", "|---|---|---|---|"]
        for one in group.functions:
            lines.append(f"| `{one.signature}` | {one.help} | `{one.example}` | {one.result or '(blank)'} |")
        lines.append("")
    return "\n".join(lines)


def test_the_manual_lists_every_function_as_its_entry_has_it():
    page = DOCS / "formulas.md"
    expected = page.read_text("utf-8").partition(HEADING)[0] + HEADING + tables()
    if os.environ.get("UPDATE_MANUAL"):
        page.write_text(expected, "utf-8")
    assert page.read_text("utf-8") == expected, __doc__


def test_the_manual_names_every_column_of_the_reference_stores():
    lines = (DOCS / "conversions.md").read_text("utf-8").splitlines()
    for name, store in REFERENCE_FLOW.stores.items():
        (line,) = (line for line in lines if line.startswith(f"| `{name}` |"))
        assert re.findall("`(\\w+)`", line)[1:] == list(store.fields)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("MEANING('O', status)", "Offen"),
        ("MEANING('O', status, 'EN')", "Open"),
        ("MEANING('AA', airlines)", "American Airlines"),
        ("MEANING('4711', account_classes)", "Expense"),
        ("IBAN_IN('de89 3704')", "DE893704"),
        ("IBAN_OUT('DE893704')", "DE89 3704"),
    ],
)
def test_the_manuals_meanings_and_conversion_routines_work(formula, expected):
    blocks = re.findall(
        r"```yaml\n((?:meanings|conversions):.*?)```", (DOCS / "conversions.md").read_text("utf-8"), re.S
    )
    bench = Bench("".join(blocks))
    flow = bench.flow()
    assert not any(check_meaning(flow, name) for name in flow.meanings)
    assert not any(check_conversion(flow, name) for name in flow.conversions)
    assert bench.results(formula) == [expected]
