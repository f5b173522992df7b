from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from etlcore.messages import MessageError
from tests.routines.bench import texts


def test_each_type_arrives_as_its_python_value_and_returns_unchanged(bench):
    values = {
        "char(3)": ("NA", "NA"),
        "numc(3)": ("10", "010"),
        "time": ("240000", "240000"),
        "int": ("9007199254740993", 9007199254740993),
        "dec(38,10)": ("0.0000000001", Decimal("0.0000000001")),
        "float": ("0.1", 0.1),
        "date": ("9999-12-31", date(9999, 12, 31)),
        "timestamp": ("2024-03-02 10:00:00", datetime(2024, 3, 2, 10, tzinfo=UTC)),
        "bool": ("X", True),
    }
    for field_type, (text, value) in values.items():
        bench.fields, bench.rows = {"x": field_type}, [(text,), ("",)]
        result = bench.rule("print(type(row.x).__name__)\nreturn row.x", field_type)
        assert result.values[0].as_py() == value
        assert bench.routines.printed.split() == [
            type(value).__name__,
            "str" if isinstance(value, str) else "NoneType",
        ]


def test_records_and_values_can_be_skipped(bench):
    values, failures, skipped, _ = bench.rule(
        """
        if row.id == "001": raise SkipValue
        if row.id == "002": raise SkipRecord()
        return row.count
        """,
        "numc(2)",
    )
    assert (texts(values), failures, skipped.to_pylist()) == (["00", "00", "03"], {}, [False, True, False])


def test_values_of_mixed_types_are_each_cast(bench):
    values, failures, *_ = bench.rule(
        'return {"001": 1.005, "002": [1], "003": Decimal(1) / 8}[row.id]', "dec(5,2)"
    )
    assert texts(values) == ["1.01", "", "0.13"]
    assert {row: (each.record, each.text) for row, each in failures.items()} == {
        1: (2, "Field result: [1] (list) is no text, number, date or truth value.")
    }


def test_an_exception_names_the_record(bench):
    with pytest.raises(MessageError) as raised:
        bench.rule("return row.amount * 2")
    message = raised.value.message
    assert message.text.startswith("Routine for field result, line 2: TypeError")
    assert (message.record, "(value or 0)" in message.text) == (3, True)


@pytest.mark.parametrize("code", ["row.divison", "row['divi' + 'son']"])
def test_an_unknown_field_suggests_the_nearest(bench, code):
    with pytest.raises(MessageError, match=r'no field "divison"\. Did you mean "division"'):
        bench.rule(code)


@pytest.mark.parametrize(
    "code", ['row["/BIC/Z"]', 'getattr(row, "/BIC/Z")', "pick(row)", '(lambda: row["/BIC/Z"])()']
)
def test_a_field_is_there_however_it_is_reached(bench, code):
    bench.fields, bench.rows = {"other": "text", "/BIC/Z": "text"}, [("a", "b")]
    result = bench.rule(f"return {code}", global_part='def pick(record): return record["/BIC/Z"]')
    assert texts(result.values) == ["b"]


def test_a_routine_that_reads_no_field_runs_once_for_each_record(bench):
    result = bench.rule("global n\nn += 1\nreturn n", "int", global_part="n = 0")
    assert result.values.to_pylist() == [1, 2, 3]


def test_a_meanings_routine_runs_on_values_without_the_global_part(bench):
    code = "def meaning(value, ctx):\n    return {'A': 'Active', 'B': 2}.get(value)"
    routines = bench.open(global_part="raise Abort")
    result, _ = routines.run_on_values(
        ("meanings", "m", "routine"), code, "meaning", pa.array(["A", "B", "C"])
    )
    assert result.to_pylist() == ["Active", "2", None]
