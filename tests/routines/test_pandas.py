"""Code as a pandas user writes it gives exact results."""

from decimal import ROUND_HALF_UP, Decimal, localcontext

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.routines.bench import Bench, texts

BIG = "9007199254740993"

AMOUNTS = {
    'df.loc[df.id == "002", "amount"] = Decimal("1.005")': ["10.05", "1.01", ""],
    'df.loc[df.id == "002", "amount"] = 1.005': ["10.05", "1.01", ""],
    'df.loc[df.id == "002", "amount"] = 7': ["10.05", "7.00", ""],
    'df.loc[df.id == "002", "amount"] = "7.5"': ["10.05", "7.50", ""],
    'df.loc[df.id == "002", "amount"] = None': ["10.05", "", ""],
    'df.loc[df.id == "002", "amount"] = Decimal(2) / 3': ["10.05", "0.67", ""],
    'df.loc[df.id == "999", "amount"] = df.amount / 7': ["10.05", "-2.50", ""],
    'df.loc[df.division == "10", "amount"] = [0.125, Decimal("0.135")]': ["0.13", "-2.50", "0.14"],
    'df.loc[df.division == "10", "amount"] *= 1.1': ["11.06", "-2.50", ""],
    'df.loc[df.id == "002", ["amount", "division"]] = [1.005, "30"]': ["10.05", "1.01", ""],
    'df.loc[:, "amount"] = df.amount / 8': ["1.26", "-0.31", ""],
    'df.at[2, "amount"] = Decimal("0.125")': ["10.05", "-2.50", "0.13"],
    "df.iloc[2, 2] = 0.125": ["10.05", "-2.50", "0.13"],
    'df["amount"] = 0.1 + 0.2': ["0.30"] * 3,
    'df["amount"] = df.amount * 0.3': ["3.02", "-0.75", ""],  # In floats, 3.0149999999999997.
    'df["amount"] = 1 - df.amount': ["-9.05", "3.50", ""],
    'df["amount"] = 100 / df.amount': ["9.95", "-40.00", ""],
    'df["amount"] = -df.amount.abs()': ["-10.05", "-2.50", ""],
    'df["amount"] = df.amount * df.amount * df.amount * df.amount': ["10201.51", "39.06", ""],
    'df["amount"] = df.amount / df.amount.sum() * 100': ["133.11", "-33.11", ""],
    'df["amount"] = (df.amount / 3) * (df.amount / 3) * (df.amount / 3) * (df.amount / 3)': [
        "125.94",
        "0.48",
        "",
    ],
    'df["amount"] = df.RECORD * Decimal("0.125")': ["0.13", "0.25", "0.38"],
    'df["amount"] = df.amount * df.RECORD': ["10.05", "-5.00", ""],
    'df["amount"] = df.amount * df.division.map({"10": 0.3, "20": 2})': ["3.02", "-5.00", ""],
    'df["amount"] = df.amount ** 2': ["101.00", "6.25", ""],
    'df["amount"] = df.amount % 2': ["0.05", "-0.50", ""],
    'df["amount"] = df.amount.round(0)': ["10.00", "-3.00", ""],
    'df["amount"] = df.round({"amount": 1}).amount': ["10.10", "-2.50", ""],
    'df["amount"] = df.amount.map(lambda _: Decimal("9.995")).round(2)': ["10.00"] * 3,
    'df["amount"] = df.amount.fillna(0)': ["10.05", "-2.50", "0.00"],
    'df["amount"] = df.amount.fillna(0.125)': ["10.05", "-2.50", "0.13"],
    "df.fillna(0, inplace=True)": ["10.05", "-2.50", "0.00"],
    'df["amount"] = df.amount.where(df.id == "001", Decimal("0.125"))': ["10.05", "0.13", "0.13"],
    'df["amount"] = df.amount.mask(df.amount < 0, df.amount / 4)': ["10.05", "-0.63", ""],
    'df["amount"] = df.amount.clip(lower=0)': ["10.05", "0.00", ""],
    'df["amount"] = df.amount.replace(Decimal("-2.5"), Decimal("0.125"))': ["10.05", "0.13", ""],
    'df["amount"] = df.amount.cumsum()': ["10.05", "7.55", ""],
    'df["amount"] = df.amount.diff()': ["", "-12.55", ""],
    'df["amount"] = df.amount.mean() * 10': ["37.75"] * 3,
    'df["amount"] = df.groupby("RECORDMODE").amount.transform("mean") * 10': ["37.75"] * 3,
    'df["amount"] = df.groupby("division").amount.transform("sum")': ["10.05", "-2.50", "10.05"],
    'df["amount"] = df.fillna({"amount": 1}).groupby("division").amount.cumsum()': [
        "10.05",
        "-2.50",
        "11.05",
    ],
    'df["amount"] = df.amount.apply(lambda a: a / 3)': ["3.35", "-0.83", ""],
    'df["amount"] = df.apply(lambda row: row.amount * row.RECORD, axis=1)': ["10.05", "-5.00", ""],
    'df["amount"] = [1, 2.005, Decimal("3.5")]': ["1.00", "2.01", "3.50"],
    'df["amount"] = pd.Series(["1.5", True, pd.NaT], dtype=object)': ["1.50", "1.00", ""],
    'import numpy as np; df["amount"] = np.where(df.id == "001", -df.amount, 0)': ["-10.05", "0.00", "0.00"],
    "return df[df.amount == 10.05]": ["10.05"],
    "return df[df.amount / 3 > df.RECORD]": ["10.05"],
    "return df[df.RECORD < df.amount / 3]": ["10.05"],
    "return df[df.amount.between(-3, 0)]": ["-2.50"],
    'return df[df.amount.isin([Decimal("-2.5")])]': ["-2.50"],
    'return df.query("amount > 0")': ["10.05"],
    'return df.sort_values("amount")': ["-2.50", "10.05", ""],
    "return df[df.day >= date(2024, 2, 1)]": ["-2.50"],
    'return df[df.day == "2024-02-29"]': ["-2.50"],
    'return df[df.day < pd.Timestamp("2024-02-01")]': ["10.05"],
    "return df[df.day.dt.month == 2]": ["-2.50"],
    'return df.groupby("division").agg(dict.fromkeys(["id", "amount", "count", "day"], "max"))': [
        "10.05",
        "-2.50",
    ],
    'return df.groupby("division").first()': ["10.05", "-2.50"],
    "return df.iloc[:0].assign(amount=lambda empty: empty.amount * 1.19 / empty.amount)": [],
}


@pytest.mark.parametrize(("code", "expected"), AMOUNTS.items(), ids=list(AMOUNTS))
def test_amounts_come_out_exact(bench, code, expected):
    returned = bench.start(code)
    assert (texts(returned.rows["amount"]), returned.failures) == (expected, {})


OTHERS = [
    ('df.loc[df.id == "002", "division"] = "A"', "division", ["10", "A", "10"]),
    ('df.loc[df.id == "002", "id"] = 42', "id", ["001", "042", "003"]),
    ('df["id"] = Decimal("12.00")', "id", ["012"] * 3),
    ('df["division"] = df.division.map({"20": "B"})', "division", ["", "B", ""]),
    ('df["division"] = df.division.astype("category")', "division", ["10", "20", "10"]),
    ('df["division"] = df.id.str[2:] + "x"', "division", ["1x", "2x", "3x"]),
    ('df.loc[df.id == "002", "count"] = 2.5', "count", [BIG, "3", "3"]),
    ('df.at[1, "count"] = 2.5', "count", [BIG, "3", "3"]),
    ('df["count"] = df["count"] + 2', "count", ["9007199254740995", "", "5"]),
    ('df["count"] = df["count"].apply(lambda n: n)', "count", [BIG, "", "3"]),
    ('df["count"] = [Decimal("2.5"), 2**62, 1.0]', "count", ["3", str(2**62), "1"]),
    ('df.loc[df.day.isna(), "day"] = date(9999, 12, 31)', "day", ["2024-01-31", "2024-02-29", "9999-12-31"]),
    ('df.loc[df.day.isna(), "day"] = "20240301"', "day", ["2024-01-31", "2024-02-29", "2024-03-01"]),
    ('df["day"] = df.day + pd.Timedelta(days=1)', "day", ["2024-02-01", "2024-03-01", ""]),
    ('df["day"] = df.day + pd.DateOffset(months=1)', "day", ["2024-02-29", "2024-03-29", ""]),
    ('df.loc[df.day.isna(), "day"] = 20240301', "day", ["2024-01-31", "2024-02-29", "2024-03-01"]),
    ('df["count"] = (df.day - date(2024, 1, 1)).dt.days', "count", ["30", "59", ""]),
    ('df["count"] = df.id.astype(int) * 2', "count", ["2", "4", "6"]),
    ('df["division"] = df.day.dt.strftime("%m")', "division", ["01", "02", ""]),
    ('df["amount"] = df.amount.astype(float) / 4', "amount", ["2.51", "-0.63", ""]),
    ('df["amount"] = df.amount.apply(lambda a: a / 7) * df.amount', "amount", ["14.43", "0.89", ""]),
    ('df["amount"] = df[["amount", "RECORD"]].sum(axis=1)', "amount", ["11.05", "-0.50", "3.00"]),
    ('df["amount"] = df.amount.shift().ffill()', "amount", ["", "10.05", "-2.50"]),
    ('df["amount"] = df.amount.combine_first(df.RECORD / 8)', "amount", ["10.05", "-2.50", "0.38"]),
    ('df.update(pd.DataFrame({"amount": [1.005]}))', "amount", ["1.01", "-2.50", ""]),
    ('return df.assign(id=[["1", "2"], ["3"], ["4"]]).explode("id")', "RECORD", ["1", "1", "2", "3"]),
    ('return df.loc[df.groupby("RECORDMODE").amount.idxmin()]', "RECORD", ["2"]),
    ('return df.loc[df.groupby("division").amount.idxmax()]', "RECORD", ["1", "2"]),
    ('df["day"] = pd.to_datetime(df.day)', "day", ["2024-01-31", "2024-02-29", ""]),
    ('return pd.concat([df, pd.DataFrame([{"id": 4, "count": 1.0}])])', "count", [BIG, "", "3", "1"]),
    (
        'return pd.concat([df, pd.DataFrame([{"id": 4, "amount": 1.005}])])',
        "amount",
        ["10.05", "-2.50", "", "1.01"],
    ),
    ('return pd.concat([df, pd.DataFrame([{"id": 4}])])', "RECORD", ["1", "2", "3", ""]),
    ('df.loc[len(df)] = {"id": "4", "amount": 1.005}', "count", [BIG, "", "3", ""]),
    ('return pd.concat([df, df.assign(division="99")])', "RECORD", ["1", "2", "3"] * 2),
    ('return pd.DataFrame(df.to_dict("records"), dtype=object)', "count", [BIG, "", "3"]),
    ("return pd.DataFrame([row for _, row in df.iterrows()])", "count", [BIG, "", "3"]),
    ("return df.apply(lambda row: row, axis=1)", "count", [BIG, "", "3"]),
    ('df["count"] = df.apply(lambda row: row["count"], axis=1)', "count", [BIG, "", "3"]),
    ("return pd.DataFrame([])", "RECORD", []),
    (
        'return df.drop(columns="amount").merge(pd.DataFrame([{"division": "10", "amount": 0.5}]), "left")',
        "amount",
        ["0.50", "", "0.50"],
    ),
]


@pytest.mark.parametrize(("code", "field", "expected"), OTHERS, ids=[code for code, *_ in OTHERS])
def test_other_fields_keep_their_values(bench, code, field, expected):
    returned = bench.start(code)
    assert (texts(returned.rows[field]), returned.failures) == (expected, {})


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("division", '"ABC"', '"ABC" has 3 characters'),
        ("amount", 'Decimal("1e20")', "too large for dec(15,2)"),
        ("amount", 'Decimal("1e999999")', "number"),
        ("amount", 'float("inf")', "number"),
        ("amount", '"12,5x"', "is not a number"),
        ("count", "2**70", "too large for int"),
        ("count", '"many"', "is not a number"),
        ("day", '"2024-02-30"', "no such day"),
        ("division", "object()", "(object) is no text"),
        ("division", '"\\ud800"', "is no text"),
    ],
)
def test_a_value_that_does_not_fit_fails_its_record_alone(bench, field, value, cause):
    returned = bench.start(f'df.loc[df.id == "002", "{field}"] = {value}')
    (row, message), *others = returned.failures.items()
    assert (row, message.record, message.field, others) == (1, 2, field, [])
    assert cause in message.text
    assert texts(returned.rows["count"])[0] == BIG


def test_an_integer_that_pandas_turned_into_a_float_is_not_stored_wrong(bench):
    returned = bench.start('return pd.DataFrame(df.to_dict("records"))')
    assert texts(returned.rows["count"]) == ["", "", "3"]
    assert list(returned.failures) == [0]
    assert "too large to be exact" in returned.failures[0].text


def test_a_sum_may_outgrow_its_column_before_it_is_stored(bench):
    bench.fields, bench.target_fields = (
        {"key": "char(1)", "amount": "dec(3,2)"},
        {"key": "char(1)", "amount": "dec(9,2)"},
    )
    bench.rows = [("a", "9.99")] * 200
    code = "def expert_routine(df, ctx): return df.groupby('key')[['amount']].sum()"
    assert texts(bench.run("expert_routine", code).rows["amount"]) == ["1998.00"]


def amounts(digits):
    return st.integers(-(10**digits) + 1, 10**digits - 1).filter(bool).map(lambda n: Decimal(n).scaleb(-3))


@settings(max_examples=30)
@given(st.lists(st.tuples(amounts(17), amounts(6), amounts(12)), min_size=1, max_size=20))
def test_column_arithmetic_agrees_with_pythons_decimal(shared_process, tmp_path, rows):
    bench = Bench(shared_process, tmp_path)
    bench.fields = dict.fromkeys("abc", "dec(38,3)")
    bench.rows = [tuple(map(str, row)) for row in rows]
    returned = bench.start('df["a"] = (df.a * df.b * 1.19 - df.c) / df.c')
    with localcontext(prec=200, rounding=ROUND_HALF_UP):
        expected = [round((a * b * Decimal("1.19") - c) / c, 3) for a, b, c in rows]
    assert returned.rows["a"].to_pylist() == expected
