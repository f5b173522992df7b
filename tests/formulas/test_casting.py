from datetime import UTC, date, datetime, time
from decimal import ROUND_HALF_UP, Context, Decimal

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from etlcore import casting
from etlcore.casting import as_text, cast
from etlcore.columns import arrow_type
from etlcore.fields import FieldType

WIDE = Context(prec=200, rounding=ROUND_HALF_UP)
NOON = datetime(2024, 3, 2, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("value", "type_name", "expected"),
    [
        ("1.005", "dec(5,2)", Decimal("1.01")),
        (" -1.005 ", "dec(5,2)", Decimal("-1.01")),
        ("2.96E+00", "dec(5,2)", Decimal("2.96")),
        ("0.5", "dec(2,2)", Decimal("0.50")),
        (Decimal("9.995"), "dec(4,2)", Decimal("10.00")),
        (0.1 + 0.2, "dec(15,2)", Decimal("0.30")),
        (1.005, "dec(15,2)", Decimal("1.01")),
        (float("nan"), "dec(15,2)", None),
        (7, "dec(3,2)", Decimal("7.00")),
        ("9007199254740993", "int", 9007199254740993),
        ("-9223372036854775808", "int", -(2**63)),
        ("3.00", "int", 3),
        (Decimal("-2.5"), "int", -3),
        (2.5, "int", 3),
        ("", "int", None),
        (Decimal("0.1"), "float", 0.1),
        (42.0, "char(2)", "42"),
        (1e22, "text", "10000000000000000000000"),
        (Decimal("0.00000000"), "text", "0.00000000"),
        ("äöü", "char(3)", "äöü"),
        (" ", "char(3)", " "),
        (None, "char(3)", ""),
        ("42", "numc(4)", "0042"),
        ("000042", "numc(4)", "0042"),
        (Decimal("42.00"), "numc(4)", "0042"),
        ("", "numc(4)", "0000"),
        ("20240302", "date", date(2024, 3, 2)),
        ("9999-12-31", "date", date(9999, 12, 31)),
        ("00000000", "date", None),
        (20240302, "date", date(2024, 3, 2)),
        (datetime(2024, 3, 2), "date", date(2024, 3, 2)),
        (date(2024, 3, 2), "numc(8)", "20240302"),
        (date(2024, 3, 2), "char(8)", "20240302"),
        (date(2024, 3, 2), "char(10)", "2024-03-02"),
        ("240000", "time", "240000"),
        ("9:05:00", "time", "090500"),
        (time(9, 5), "time", "090500"),
        (90500, "time", "090500"),
        ("2024-03-02T12:00:00Z", "timestamp", NOON),
        ("2024-03-02 14:00:00+02:00", "timestamp", NOON),
        ("20240302120000", "timestamp", NOON),
        (NOON, "text", "2024-03-02T12:00:00Z"),
        ("X", "bool", True),
        ("False", "bool", False),
        (True, "char(1)", "X"),
        (True, "int", 1),
    ],
)
def test_a_value_takes_the_type_of_its_field(value, type_name, expected):
    field_type = FieldType.parse(type_name)
    typed = cast(pa.array([value]), field_type)
    assert (typed.values.to_pylist(), typed.failures) == ([expected], {})
    assert typed.values.type == arrow_type(field_type)


@pytest.mark.parametrize(
    ("good", "bad", "type_name", "cause"),
    [
        ("abc", "abcd", "char(3)", casting.TOO_LONG),
        ("1", "12345", "numc(4)", casting.TOO_LONG),
        ("1", "١٢", "numc(4)", casting.NO_DIGITS),
        (1, -1, "numc(4)", casting.NO_DIGITS),
        ("1", "12,5x", "dec(5,2)", casting.NO_NUMBER),
        ("1", "1_000", "int", casting.NO_NUMBER),
        ("1", "0x10", "int", casting.NO_NUMBER),
        ("1", "nan", "float", casting.NO_NUMBER),
        (1.0, float("inf"), "float", casting.NO_NUMBER),
        ("1", "1e999", "float", casting.OVERFLOW),
        ("1", "1.6", "int", casting.NOT_WHOLE),
        ("1", str(2**63), "int", casting.OVERFLOW),
        ("1", str(2**128 + 1), "dec(38,0)", casting.OVERFLOW),
        ("1", "999.995", "dec(5,2)", casting.OVERFLOW),
        (Decimal(1), Decimal("999.995"), "dec(5,2)", casting.OVERFLOW),
        ("20240229", "20240230", "date", casting.NO_DATE),
        ("20240229", "2024-W01-1", "date", casting.NO_DATE),
        (datetime(2024, 3, 2), datetime(2024, 3, 2, 12), "date", casting.NO_DATE),
        ("235959", "240001", "time", casting.NO_TIME),
        ("2024-02-29 10:00:00", "2024-02-30 10:00:00", "timestamp", casting.NO_TIMESTAMP),
        ("true", "maybe", "bool", casting.NO_BOOL),
        (None, [1], "int", casting.WRONG_KIND),
    ],
)
def test_a_value_that_does_not_fit_fails_alone(good, bad, type_name, cause):
    field_type = FieldType.parse(type_name)
    typed = cast(pa.array([bad, good, bad, good, bad])[1:], field_type)
    assert {row: failure.number for row, failure in typed.failures.items()} == {1: cause, 3: cause}
    alone = cast(pa.array([good]), field_type).values[0].as_py()
    assert typed.values.to_pylist() == [alone, field_type.empty] * 2


def test_a_date_past_the_year_9999_fails():
    assert list(cast(pa.array([0, 3_000_000], pa.date32()), FieldType("date")).failures) == [1]


@given(
    st.lists(st.integers(-(10**40), 10**40) | st.integers(-(10**6), 10**6), min_size=1, max_size=8),
    st.integers(0, 35),
    st.integers(1, 38),
    st.integers(0, 38),
    st.sampled_from(["decimal", "text", "many texts"]),
)
def test_numbers_round_and_overflow_as_in_python(digits, source_scale, precision, scale, form):
    scale = min(scale, precision)
    numbers = [WIDE.scaleb(Decimal(number), -source_scale) for number in digits]
    numbers *= 100 if form == "many texts" else 1
    column = pa.array(numbers, pa.decimal256(76, source_scale))
    if form != "decimal":
        column = pa.array([format(number, "f") for number in numbers])
    rounded = [WIDE.quantize(number, Decimal(1).scaleb(-scale)) for number in numbers]
    expected = [number if number.copy_abs() < 10 ** (precision - scale) else None for number in rounded]
    typed = cast(column, FieldType("dec", precision, scale))
    assert typed.values.to_pylist() == expected
    assert sorted(typed.failures) == [row for row, number in enumerate(expected) if number is None]


VALUES = {
    "int": st.integers(-(2**63), 2**63 - 1),
    "float": st.floats(allow_nan=False, allow_infinity=False),
    "dec(38,12)": st.decimals(-(10**15), 10**15, places=12),
    "date": st.dates(),
    "timestamp": st.datetimes(timezones=st.just(UTC)),
    "bool": st.booleans(),
}


@given(st.data(), st.sampled_from(list(VALUES)))
def test_canonical_text_reads_back_to_the_same_values(data, type_name):
    field_type = FieldType.parse(type_name)
    values = data.draw(st.lists(st.none() | VALUES[type_name], max_size=6))
    typed = cast(as_text(pa.array(values, arrow_type(field_type))), field_type)
    assert (typed.values.to_pylist(), typed.failures) == (values, {})


SIX_BYTES = st.text("0123456789", min_size=6, max_size=6) | st.sampled_from(
    ["240000", "240001", "235959", "236000", "235960", "12345/", "12345:", "1234é"]
)


@given(st.lists(SIX_BYTES, min_size=1, max_size=6))
def test_cells_of_one_width_are_checked_like_any_others(cells):
    def misfits(type_name):
        return sorted(cast(pa.array(["cut off", *cells])[1:], FieldType.parse(type_name)).failures)

    def is_time(cell):
        return cell == "240000" or (cell.isdigit() and cell[:2] < "24" and cell[2] < "6" and cell[4] < "6")

    assert misfits("numc(6)") == [row for row, cell in enumerate(cells) if not cell.isdigit()]
    assert misfits("time") == [row for row, cell in enumerate(cells) if not is_time(cell)]
