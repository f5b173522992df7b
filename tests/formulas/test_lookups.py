from datetime import date

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from etlcore.formulas import context
from etlcore.formulas.compiler import FormulaError
from etlcore.formulas.lookups.matching import MISS, find_rows, find_rows_at
from tests.formulas.bench import LOOKUP_MISS, Bench

DEFINITIONS = """
infoobjects:
  AREA: char(4)
  CENTER: {type: numc(4), master_data: centers, compound: AREA}
  TEAM: {type: char(4), master_data: managers}
stores:
  centers:
    type: standard
    key: [AREA, CENTER]
    fields: {AREA: char(4), CENTER: numc(4), REGION: char(3), BUDGET: "dec(9,2)", GRADE: numc(2)}
  managers:
    type: standard
    key: [TEAM, DATETO]
    valid_from: DATEFROM
    valid_to: DATETO
    fields: {TEAM: char(4), DATEFROM: date, DATETO: date, NAME: text}
  prices:
    type: append
    key: [SIZE]
    fields: {SIZE: "dec(5,1)", PRICE: int}
"""
KEYS = {
    "A": ({"infoobject": "AREA"}, ["1000", "2000", "2000", "1000"]),
    "C": ({"infoobject": "CENTER"}, ["0001", "0001", "0002", "0002"]),
}


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    bench = Bench(DEFINITIONS, tmp_path_factory.mktemp("stores"))
    centers = [("1000", "1", "EU", "10.50", "1"), ("1000", "2", "", "", "2"), ("2000", "1", "US", "7", "3")]
    managers = [("T", "2023-01-01", "2023-12-31", "Okafor"), ("T", "2024-02-01", "9999-12-31", "Lindqvist")]
    prices = [("1.5", 10), ("2", 20), ("1.5", 11)]
    return bench.fill("centers", centers).fill("managers", managers).fill("prices", prices)


@pytest.fixture(params=["cached", "too large to cache"])
def bench(request, filled, monkeypatch):
    if request.param != "cached":
        monkeypatch.setattr(context.Context, "largest_cached_store", 0)
    return filled


@pytest.mark.parametrize("form", ["LOOKUP(Centers.{}, A, C)", "C.{}"])
def test_a_compound_key_finds_its_row_and_a_miss_gives_the_empty_value(bench, form):
    assert bench.results(form.format("region"), **KEYS) == ["EU", "US", "", ""]
    assert bench.results(form.format("GRADE"), **KEYS) == ["01", "03", "00", "02"]
    assert bench.results(form.format("BUDGET") + " * 2", **KEYS) == ["21.00", "14.00", "0.00", "0.00"]


def test_a_miss_may_warn_or_reject_but_an_empty_attribute_is_no_miss(bench):
    assert bench.results("C.REGION", on_miss="reject", **KEYS) == ["EU", "US", LOOKUP_MISS, ""]
    warned = bench.evaluate("C.REGION", on_miss="warn", **KEYS)
    assert (warned.errors, list(warned.warnings), warned.warnings[2].kind.type) == ({}, [2], "W")
    assert 'centers has no row for AREA "2000", CENTER "0002".' in warned.warnings[2].text


def test_a_key_is_read_in_the_stores_type_and_misses_if_it_cannot_be(bench):
    texts = ("text", ["1", "00001", "x", "12345"])
    found = bench.results("LOOKUP(centers.REGION, '1000', K)", on_miss="reject", K=texts)
    assert found == ["EU", "EU", LOOKUP_MISS, LOOKUP_MISS]
    assert bench.results("LOOKUP(centers.REGION, '2000', 3 - 2)") == ["US"]


def test_of_rows_with_one_key_the_last_is_taken_and_no_key_is_rounded(bench):
    sizes = ("dec(5,2)", ["1.50", "1.54", "2.00", "1.50"])
    assert bench.results("LOOKUP(prices.PRICE, S)", S=sizes) == ["11", "", "20", "11"]


def test_a_key_date_picks_the_interval_with_both_ends(bench):
    days = ("date", ["2022-12-31", "2023-01-01", "2023-12-31", "2024-01-01", "9999-12-31", ""])
    found = bench.results("LOOKUP_AT(managers.NAME, D, 'T')", D=days)
    assert found == ["", "Okafor", "Okafor", "", "Lindqvist", ""]


@pytest.mark.parametrize("formula", ["LOOKUP(managers.NAME, T)", "T.NAME"])
def test_with_no_date_time_dependent_data_is_read_as_of_today(bench, formula):
    assert bench.results(formula, T=({"infoobject": "TEAM"}, ["T", "U"])) == ["Lindqvist", ""]


def test_an_attribute_needs_its_infoobject_its_store_and_its_compounding_field(filled):
    formula = filled.compile("C.REGION", **KEYS)
    assert (formula.fields, formula.needs) == ({"A", "C"}, {("infoobjects", "CENTER"), ("stores", "centers")})
    with pytest.raises(FormulaError, match="also depend on the InfoObject AREA"):
        filled.compile("C.REGION", C=KEYS["C"])


PAIRS = st.tuples(st.sampled_from(["a", "b", ""]), st.sampled_from([0, 1, None]))
DAYS = st.none() | st.dates(date(2024, 1, 1), date(2024, 1, 9))


def key_columns(rows):
    return [
        pa.array([row[0][0] for row in rows], pa.string()),
        pa.array([row[0][1] for row in rows], pa.int64()),
    ]


def dates(rows, position):
    return pa.array([row[position] for row in rows], pa.date32())


@given(st.lists(st.tuples(PAIRS, DAYS)), st.lists(st.tuples(PAIRS, DAYS, DAYS), max_size=30))
def test_matching_finds_what_a_search_row_by_row_finds(wanted, table):
    last = {row[0]: number for number, row in enumerate(table)}
    assert list(find_rows(key_columns(wanted), key_columns(table))) == [
        last.get(key, MISS) for key, _ in wanted
    ]

    found = find_rows_at(
        key_columns(wanted), dates(wanted, 1), key_columns(table), dates(table, 1), dates(table, 2)
    )
    for (key, day), row in zip(wanted, found, strict=True):
        valid = {
            number: start or date.min
            for number, (other, start, end) in enumerate(table)
            if day and other == key and (start or date.min) <= day <= (end or date.max)
        }
        assert valid[row] == max(valid.values()) if valid else row == MISS
