import csv
from collections import Counter
from contextlib import closing
from decimal import Decimal

import pyarrow as pa
import pytest

from etlcore.columns import arrow_schema, counting
from etlcore.definitions.flow import Flow
from etlcore.fields import POSITION
from etlcore.formulas.reference.tables import REFERENCE_FLOW, shipped_rows
from etlcore.messages import MessageLog
from etlcore.sources.files.records import read_source
from etlcore.transform.package import PackageRunner
from tests.formulas.bench import LOSES_DIGITS, NO_RATE, NO_UNIT_FACTOR, TODAY, Bench, results

STORED = {
    "A": ({"type": "dec(15,2)", "currency": "C"}, ["10.05", "123.45", "123.45", "123.45", "123.45", ""]),
    "C": ("char(5)", ["JPY", "KWD", "USDN", "EUR", "", "JPY"]),
}


@pytest.mark.parametrize("formula", ["CURRENCY_SHIFT(A, C)", "CURRENCY_SHIFT(A)"])
def test_a_shift_gives_the_true_amount(formula):
    assert results(formula, **STORED) == ["1005", "12.345", "0.12345", "123.45", "123.45", ""]


def test_currencies_have_saps_decimals_and_not_those_of_iso():
    codes = ("char(5)", ["COP", "HUF", "IDR", "LAK", "TWD"])
    assert results("CURRENCY_SHIFT(10.05, C)", "int", C=codes) == ["1005"] * 5


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("CURRENCY_SHIFT(A)", ["1005.00", LOSES_DIGITS, LOSES_DIGITS, "123.45"]),
        ("CURRENCY_SHIFT(A) * IF(C = 'EUR', 1, -1)", ["-1005.00", LOSES_DIGITS, LOSES_DIGITS, "123.45"]),
        ("ROUND(CURRENCY_SHIFT(A), 2)", ["1005.00", "12.35", "0.12", "123.45"]),
        ("CURRENCY_SHIFT(A) / 7", ["143.57", "1.76", "0.02", "17.64"]),
    ],
)
def test_a_shift_that_would_lose_digits_rejects_unless_rounding_is_meant(formula, expected):
    assert results(formula, "dec(15,2)", **STORED)[:4] == expected


def test_a_users_own_decimals_count(tmp_path):
    bench = Bench(folder=tmp_path).fill("TCURX", [("EUR", 3)])
    assert bench.results("CURRENCY_SHIFT(A)", **STORED)[:4] == ["10.05", "123.45", "123.45", "12.345"]


def since(day):
    return str(99999999 - day)


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    rates = [
        ("M", "USD", "EUR", since(20240101), "-1.25", 1, 1),
        ("M", "USD", "EUR", since(20240201), "0.9", 1, 1),
        ("M", "JPY", "EUR", since(20240101), "0.62", 7, 7),
        ("M", "EUR", "JPY", since(20240101), "1.61505", 0, 0),
        ("M", "GBP", "EUR", since(20240101), "2", 1, 1),
        ("X", "GBP", "EUR", since(20240101), "11.5", 0, 0),
        ("M", "CHF", "EUR", since(20240101), "0", 0, 0),
        ("M", "SEK", "EUR", since(20240101), "1", 0, 0),
    ]
    factors = [
        ("M", "JPY", "EUR", since(18000101), 100, 1, "", ""),
        ("M", "EUR", "JPY", since(18000101), 1, 100, "", ""),
        ("M", "GBP", "EUR", since(20240201), 1, 1, "X", ""),
        ("X", "GBP", "EUR", since(18000101), 10, 1, "", ""),
        ("M", "SEK", "EUR", since(18000101), 1, 1, "X", ""),
        ("X", "SEK", "EUR", since(18000101), 1, 1, "M", ""),
    ]
    return Bench(folder=tmp_path_factory.mktemp("bank")).fill("TCURR", rates).fill("TCURF", factors)


TRANSLATIONS = [
    ("1000", "USD", "EUR", "2024-01-01", "800.000"),
    ("1000", "USD", "EUR", "2024-01-31", "800.000"),
    ("-0.05", "USD", "EUR", "2024-02-01", "-0.050"),
    ("1000", "USD", "EUR", "2023-12-31", NO_RATE),
    ("1000", "USD", "EUR", "", NO_RATE),
    ("1000", "EUR", "USD", "2024-03-02", NO_RATE),
    ("10000", "JPY", "EUR", "2024-03-02", "62.000"),
    ("100", "EUR", "JPY", "2024-03-02", "16151.000"),
    ("100", "GBP", "EUR", "2024-01-31", "200.000"),
    ("100", "GBP", "EUR", "2024-02-01", "115.000"),
    ("100", "CHF", "EUR", "2024-03-02", NO_RATE),
    ("100", "SEK", "EUR", "2024-03-02", NO_RATE),
    ("12.34", "EUR", "EUR", "", "12.340"),
    ("0", "", "EUR", "2024-03-02", "0.000"),
    ("", "XXX", "EUR", "2024-03-02", ""),
]


@pytest.mark.parametrize("rows", [TRANSLATIONS, *([row] for row in TRANSLATIONS)])
def test_a_translation_follows_rates_factors_and_redirections(bank, rows):
    *values, expected = zip(*rows, strict=True)
    columns = dict(
        zip("AFTD", zip(["dec(15,2)", "char(5)", "char(5)", "date"], values, strict=True), strict=True)
    )
    assert bank.results("CURRENCY_TRANSLATE(A, F, T, D)", "dec(15,3)", **columns) == list(expected)


def test_a_missing_rate_is_named(bank):
    (message,) = bank.evaluate("CURRENCY_TRANSLATE(1, 'USD', 'EUR', '2024-03-02', 'P')").errors.values()
    assert message.text == (
        'Field result: There is no rate of type P from "USD" to "EUR" on 2024-03-02. '
        "Add one to the store TCURR."
    )


def test_no_rates_are_shipped():
    assert results("CURRENCY_TRANSLATE(1, 'USD', 'EUR', '2024-03-02')") == [NO_RATE]


def test_units_convert_within_a_dimension():
    rows = [
        ("2.5", "TO", "G", "2500000.0000"),
        ("1", "LB", "OZ", "16.0000"),
        ("1", "MI", "FT", "5280.0000"),
        ("1", "GLL", "L", "3.7854"),
        ("100", "MIN", "H", "1.6667"),
        ("100", "GC", "FA", "212.0000"),
        ("", "GC", "K", ""),
        ("3", "ST", "ST", "3.0000"),
        ("0", "", "KG", "0.0000"),
        ("1", "KG", "M", NO_UNIT_FACTOR),
        ("1", "ST", "KAR", NO_UNIT_FACTOR),
        ("1", "??", "KG", NO_UNIT_FACTOR),
    ]
    quantities, sources, targets, expected = zip(*rows, strict=True)
    columns = {"Q": ("dec(13,3)", quantities), "F": ("char(3)", sources), "T": ("char(3)", targets)}
    assert results("UNIT_CONVERT(Q, F, T)", "dec(15,4)", **columns) == list(expected)


@pytest.mark.parametrize("name", REFERENCE_FLOW.stores)
def test_shipped_rows_fit_their_store(name):
    rows, structure = shipped_rows(name), REFERENCE_FLOW.structure(name)
    assert rows.schema == arrow_schema(structure)
    assert rows.group_by(structure.key).aggregate([]).num_rows == rows.num_rows
    for field in (field for field in structure if field.type.is_text):
        assert all(len(value) <= field.type.length for value in rows[field.name].to_pylist())


@pytest.fixture(scope="module")
def sap(samples, tmp_path_factory):
    bench = Bench(folder=tmp_path_factory.mktemp("sap"))
    columns = {"TCURR": range(1, 8), "TCURF": range(1, 9), "T006": [1, 9, 10, 11, 12, 13], "TCURX": [0, 1]}
    for name, wanted in columns.items():
        with (samples / "sap-tables" / f"{name}.csv").open(encoding="utf-8", newline="") as file:
            rows = [row for row in csv.reader(file) if name == "TCURX" or row[0] == "000"]
        bench.fill(name, [[row[column].strip() for column in wanted] for row in rows])
    return bench


def test_saps_own_units_convert(sap):
    assert sap.results("UNIT_CONVERT(1, 'MI', 'KM')") == ["1.609344"]
    assert sap.results("UNIT_CONVERT(2, 'L', '4G')") == ["2000000"]
    assert sap.results("UNIT_CONVERT(212, 'FA', 'GC')", "int") == ["100"]


def test_the_travel_job_gives_its_figures(sap, samples):
    texts = {}
    with (samples / "travel" / "TravelStatus.texts.csv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file, delimiter=";"):
            texts.setdefault(row["code"], {})[row["locale"]] = row["name"]
    source = {"TravelUUID": "char(32)", "BeginDate": "date", "TotalPrice": "dec(16,3)"}
    source |= {"CurrencyCode_code": "char(3)", "TravelStatus_code": "char(1)"}
    target = {"id": "char(32)", "currency": "char(3)", "status": "char(20)", "euros": "dec(15,2)"}
    rules = {
        "id": "IF(TravelStatus_code = 'X', SKIP_RECORD(), TravelUUID)",
        "currency": "CurrencyCode_code",
        "status": "MEANING(TravelStatus_code, status)",
        "euros": "CURRENCY_TRANSLATE(TotalPrice, CurrencyCode_code, 'EUR', BeginDate, 'M')",
    }
    flow = {
        "meanings": {"status": {"type": "domain", "language": "DE", "values": texts}},
        "sources": {
            "file": {"type": "file", "path": str(samples / "travel" / "Travel.csv"), "fields": source}
        },
        "stores": {"travel": {"type": "standard", "key": "id", "fields": target}},
        "transformations": {"t": {"source": "file", "target": "travel", "rules": rules}},
        "loads": {"load": {"transformation": "t"}},
    }
    plan = REFERENCE_FLOW.overlaid(Flow.model_validate(flow))
    staged = pa.concat_tables(read_source(plan.sources["file"], plan.structure("file"), MessageLog()))
    with closing(PackageRunner(plan, "load", sap.stores, request=1, today=TODAY)) as runner:
        outcome = runner.run(staged.append_column(POSITION, counting(len(staged), 1)), datapakid=1)

    records, euros = Counter(), Counter()
    for row in outcome.rows.to_pylist():
        records[row["currency"]] += 1
        euros.update(dict.fromkeys([row["currency"], row["status"]], row["euros"]))
    assert (outcome.counts.read, outcome.counts.rejected) == (4133, 0)
    assert records == {"EUR": 1261, "USD": 960, "SGD": 597, "JPY": 489}
    assert euros == {
        "EUR": Decimal("8799354.00"),
        "USD": Decimal("4046818.58"),
        "SGD": Decimal("3655082.28"),
        "JPY": Decimal("31649.26"),
        "Offen": Decimal("12187691.59"),
        "Genehmigt": Decimal("4345212.53"),
    }


def test_factors_of_one_are_not_offered_where_another_day_has_others(tmp_path):
    rates = [("M", code, "EUR", since(20240101), "0.62", 0, 0) for code in ("JPY", "USD")]
    bench = Bench(folder=tmp_path).fill("TCURR", rates)
    bench.fill("TCURF", [("M", "JPY", "EUR", since(20250101), 100, 1, "", "")])
    errors = bench.evaluate(
        "CURRENCY_TRANSLATE(1, C, 'EUR', '2024-03-02')", C=("char(5)", ["JPY", "USD"])
    ).errors
    assert [(error.kind.number, len(error.remedies)) for error in errors.values()] == [(22, 0), (22, 1)]
