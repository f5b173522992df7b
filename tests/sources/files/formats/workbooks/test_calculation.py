"""Whatever a workbook's formulas say, checking their results ends soon and without a fault."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from etlcore.sources.files.formats.workbooks.calculation import (
    Calculation,
    Cells,
    Formula,
    UnknownError,
    sums_its_column,
)

PARTS = [*"+-*/(),;=&<> 0129.", "A1", "B1", "$B$2", "A1:B3", "Other!A1", '"x"', '""', "9" * 40]
PARTS += ["SUM(", "IF(", "ROUND(", "MIN(", "NOT(", "AND(", "ABS(", "VLOOKUP("]


def calculation(*formulas):
    """Column A has a number and a text, and column B the formulas."""
    unchecked = {(row, 1): Formula(text, (row, 1)) for row, text in enumerate(formulas, 1)}
    return Calculation({"S": Cells(lambda: [(1, [2.5]), (2, ["Rent"])], unchecked)}.get)


def test_texts_that_multiply_from_row_to_row_are_not_worked_out():
    worked_out = calculation("A2&A2", *("&".join([f"B{row}"] * 10) for row in range(1, 7)))
    assert worked_out.result("S", (2, 1)) == "Rent" * 20
    with pytest.raises(UnknownError):
        worked_out.result("S", (7, 1))


@given(st.lists(st.lists(st.sampled_from(PARTS), max_size=12).map("".join), min_size=1, max_size=3))
def test_any_formula_has_a_value_or_is_unknown(formulas):
    with suppress(UnknownError):
        assert isinstance(calculation(*formulas).result("S", (1, 1)), float | str | None)
    assert sums_its_column(Formula(formulas[0], (1, 1)), (1, 1)) <= (":" in formulas[0])
