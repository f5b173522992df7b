"""Statistics of amounts are exact, or fail with a hint. Expected values come from Python's `statistics`."""

import math
import statistics
import subprocess
import sys
from decimal import ROUND_HALF_UP, Decimal, localcontext

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.routines.bench import Bench

AMOUNTS = st.lists(
    st.integers(-(10**20), 10**20).map(lambda n: Decimal(n).scaleb(-2)), min_size=3, max_size=9
)
MODELS = {
    "median()": statistics.median,
    "mean()": statistics.mean,
    "quantile(0.25)": lambda values: statistics.quantiles(values, method="inclusive")[0],
    "quantile(0.5, 'lower')": statistics.median_low,
    "std()": statistics.stdev,
    "std(ddof=0)": statistics.pstdev,
    "var()": statistics.variance,
    "max()": max,
    "sum()": sum,
}
# How pandas is asked, and the amounts that the answer in row n is about.
WAYS = {
    "df.a.{}": lambda values, n: values,
    "df.a.astype(object).{}": lambda values, n: values,
    "df.groupby('g').a.{}.iloc[0]": lambda values, n: values,
    "df.a.expanding(3).{}": lambda values, n: values[: n + 1] if n > 1 else None,
    "df[['a']].rolling(3).{}.a": lambda values, n: values[n - 2 : n + 1] if n > 1 else None,
    "df.groupby('g').a.rolling(3).{}.droplevel(0)": lambda values, n: (
        values[n - 2 : n + 1] if n > 1 else None
    ),
}


@settings(max_examples=8)
@given(AMOUNTS)
def test_statistics_agree_with_pythons_own(shared_process, tmp_path, values):
    bench = Bench(shared_process, tmp_path)
    cases = [(way, call) for way in WAYS for call in MODELS]
    bench.fields, bench.rows = {"g": "char(1)", "a": "dec(23,2)"}, [("x", str(each)) for each in values]
    bench.target_fields = {f"r{number}": "text" for number in range(len(cases))}
    columns = ", ".join(f"r{number}={way.format(call)}" for number, (way, call) in enumerate(cases))
    code = f"def expert_routine(df, ctx): return df.assign({columns}).drop(columns=['g', 'a'])"
    rows = bench.run("expert_routine", code).rows
    with localcontext(prec=100, rounding=ROUND_HALF_UP):
        for number, (way, call) in enumerate(cases):
            samples = [WAYS[way](values, n) for n in range(len(values))]
            found = [round(Decimal(text), 12) if text else None for text in rows[f"r{number}"].to_pylist()]
            assert found == [each and round(MODELS[call](each), 12) for each in samples], way.format(call)


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("df.amount.prod()", Decimal("-25.125")),
        ("df.groupby('RECORDMODE').amount.prod().iloc[0]", Decimal("-25.125")),
        ("df.amount.sem()", Decimal("6.275")),
        ("df.groupby('RECORDMODE').amount.transform('median')[2]", Decimal("3.775")),
        ("df.astype(object).groupby('RECORDMODE')[['amount']].mean().amount.iloc[0]", Decimal("3.775")),
        ("df.assign(b=df.amount * 3)[['amount', 'b']].var(axis=1)[0]", Decimal("202.005")),
        ("df.amount.rolling(2, min_periods=1).sum()[2]", Decimal("-2.5")),
        ("df.amount.rolling(2).sum().isna().tolist()", [True, False, True]),
        ("df.amount.rolling(2).rank()[1]", 1),
        ("df.amount.median(skipna=False) is pd.NA", True),
        ("df.amount[:0].median() is pd.NA and df.amount[:0].rolling(2).sum().empty", True),
        ("df.amount.astype(float).ewm(0).mean()[0]", 10.05),
        ("df.RECORD.rolling(2).std()[1]", math.sqrt(0.5)),
    ],
)
def test_relatives_are_exact_and_leave_empty_amounts_out(bench, code, expected):
    bench.start(f"found = {code}\nassert found == {expected!r}, found\nprint(type(found) is Decimal)")
    assert bench.routines.printed.strip() == str(isinstance(expected, Decimal))


@pytest.mark.parametrize(
    "call", ["ewm(2).mean()", "rolling(2).apply(sum)", "expanding().sem()", "skew()", "corr(df.amount)"]
)
def test_what_cannot_be_exact_fails_with_a_hint(bench, call):
    message = bench.failure(f"df.amount.{call}")
    assert message.code_line == 2 and ".astype(float)" in message.text


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (
            "del pd.arrays.ArrowExtensionArray._accumulate, pd.api.extensions.ExtensionArray._accumulate",
            "_accumulate",
        ),
        ("pd.Series.median = lambda series: series.astype(float).mean()", "amount.median() gives"),
    ],
)
def test_a_pandas_that_gives_other_answers_runs_no_routine(change, cause):
    script = f"import pandas as pd; {change}; from etlcore.sandbox.child.server import serve; serve(None)"
    said = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False).stderr
    assert said.startswith("Routines would not be exact with pandas") and cause in said
