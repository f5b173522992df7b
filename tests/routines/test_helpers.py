from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.routines.bench import Bench, texts

SHOW = """
def show(result):
    values = result if pd.api.types.is_list_like(result) else [result]
    print(*("-" if pd.isna(value) else value for value in values), sep="|")
"""


def shown(bench, expression):
    bench.start(f"show({expression})", global_part=SHOW)
    return bench.routines.printed.rstrip("\n")


@pytest.fixture
def stocked(bench):
    fields = {"division": "char(2)", "id": "numc(3)", "name": "text", "rate": "dec(5,2)"}
    rows = [("10", "001", "North", "1.50"), ("10", "003", "South", ""), ("20", "001", "East", "2")]
    bench.add_store("regions", fields, rows, ["division", "id"])
    fields = {"division": "char(2)", "since": "date", "until": "date", "name": "text"}
    rows = [
        ("10", "2023-01-01", "2024-01-30", "Old"),
        ("10", "2024-01-31", "9999-12-31", "New"),
        ("20", "2020-01-01", "2024-02-28", "Gone"),
    ]
    bench.add_store("heads", fields, rows, ["division", "until"], valid_from="since", valid_to="until")
    return bench


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("round_commercial(1.005)", "1.01"),
        ("round_commercial(Decimal('-2.5'), 0)", "-3"),
        ("round_commercial(1250, -2)", "1300"),
        ("round_commercial(None)", "-"),
        ("round_commercial(df.amount, 1)", "10.1|-2.5|-"),
        ("round_commercial(pd.Series([9.995, 2.675]))", "10.00|2.68"),
        ("round_commercial(df.amount.apply(lambda a: a / 7))", "1.44|-0.36|-"),
        ("divide(df.amount.apply(lambda a: a / 7), df.amount.apply(lambda a: a / 11), 2)", "1.57|1.57|0.00"),
        ("divide(1, 8, 2)", "0.13"),
        ("divide(100, 4)", "25"),
        ("divide(1, 0)", "0"),
        ("divide(1, None, if_zero=None)", "-"),
        ("divide(1, df.amount, 3)", "0.100|-0.400|0.000"),
        ("divide(df.amount, df.RECORD - 2, 2, if_zero=None)", "-10.05|-|0.00"),
        ("divide(df.amount, 0, 2, if_zero=df.amount)", "10.05|-2.50|-"),
        ("divide(df.amount[:0], df.amount[:0], 2)", ""),
        ("allocate(100, [1, 1, 1])", "33.34|33.33|33.33"),
        ("allocate(-100, [1, 1, 1])", "-33.34|-33.33|-33.33"),
        ("allocate(10, [0.1, 0, None, 0.2], places=0)", "3|0|0|7"),
        ("allocate(Decimal('0.005'), [1, 1])", "0.003|0.002"),
        ("allocate(df.division.map({'10': 1, '20': 5}), df.RECORD, by=df.division)", "0.25|5.00|0.75"),
        ("allocate(1, df.RECORD, by=df[['division', 'RECORDMODE']])", "0.25|1.00|0.75"),
        ("add_periods('2024012', 1)", "2025001"),
        ("add_periods('2024014', 1)", "2025001"),
        ("add_periods('202401', -df.RECORD)", "202312|202311|202310"),
        ("add_periods('2024004', 1, per_year=4)", "2025001"),
        ("add_periods('0000000', 1)", "0000000"),
        ("periods_between('2023011', pd.Series(['2024002', '0000000']))", "3|-"),
        ("ctx.fiscal_period(date(2024, 2, 15), 'V3')", "2023011"),
        ("ctx.fiscal_period(df.day, 'V6')", "2024007|2024008|0000000"),
        ("ctx.convert_in('ALPHA', ' 1234 ', 8)", "00001234"),
        ("ctx.convert_in('ALPHA', df.division, 4)", "0010|0020|0010"),
        ("ctx.convert_out('ALPHA', df.id)", "1|2|3"),
        ("ctx.convert_in('MATN1', '123')", "000000000000000123"),
        ("ctx.convert_out('ISOLA', 'c')", "CA"),
        ("ctx.convert_out('INVDT', '79759898')", "2024-01-01"),
        ("ctx.convert_in('PERI6', ['12.1999', 'soon'], if_invalid=None)", "199912|-"),
        ("ctx.formula('CURRENCY_SHIFT(a, c)', a=df.amount, c='JPY').round(0)", "1005|-250|-"),
        ("ctx.formula('DATE_WEEK(d)', d=date(2021, 1, 1))", "202053"),
        ("ctx.formula('a + b', a=1, b=None)", "1"),
        ("ctx.fiscal_period(None)", "0000000"),
        ("ctx.formula('a * 2', a=Decimal('1.25'))", "2.50"),
        ("ctx.formula('LEFT(2, \\'abc\\')')", "ab"),
    ],
)
def test_a_helper_works_on_single_values_and_on_columns(bench, expression, expected):
    assert shown(bench, expression) == expected


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("'regions', 'name', {0}.division, {0}.id", ["North", "", "South"]),
        ("'regions', 'name', {0}.division, 1", ["North", "East", "North"]),
        ("'regions', 'name', {0}.division, 'no number', default='?'", ["?", "?", "?"]),
        ("'regions', 'rate', {0}.division, {0}.id, default=1", ["1.50", "1.00", ""]),
        ("'heads', 'name', {0}.division, on={0}.day", ["New", "", ""]),
        ("'heads', 'name', {0}.division, on=date(2024, 1, 30)", ["Old", "Gone", "Old"]),
    ],
)
def test_a_lookup_gives_the_same_for_a_package_as_record_by_record(stocked, arguments, expected):
    field_type = "dec(5,2)" if "rate" in arguments else "text"
    assert texts(stocked.rule(f"return ctx.lookup({arguments.format('row')})", field_type).values) == expected
    stocked.target_fields = {"found": field_type}
    code = f"def expert_routine(df, ctx): return ctx.lookup({arguments.format('df')}).to_frame('found')"
    assert texts(stocked.run("expert_routine", code).rows["found"]) == expected


def test_a_lookup_of_several_fields_is_aligned_with_a_reordered_and_doubled_package(stocked):
    returned = stocked.start(
        """
        df = pd.concat([df[::-1], df[:1]])
        df[["division", "amount"]] = ctx.lookup("regions", ["division", "rate"], df.division, df.id)
        print(*ctx.lookup("regions", ["name", "rate"], "20", "001"))
        return df
        """
    )
    assert texts(returned.rows["division"]) == ["10", "", "10", "10"]
    assert texts(returned.rows["amount"]) == ["", "", "1.50", "1.50"]
    assert stocked.routines.printed == "East 2.00\n"


def test_formulas_reach_stores_and_a_users_own_conversion(stocked):
    step = {"routine": "def convert(value, ctx): return value[::-1]"}
    stocked.objects["conversions"] = {"FLIP": {"input": step, "output": step}}
    assert shown(stocked, "ctx.convert_in('FLIP', df.id)") == "100|200|300"
    assert shown(stocked, "ctx.formula('LOOKUP(regions.name, d, 1)', d=df.division)") == "North|East|North"


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (
            "spread_over_days(df, 'day', date(2024, 3, 1), 'amount', into='on')[-4:]",
            ["1 2024-03-01 0.32", "2 2024-02-29 -1.25", "2 2024-03-01 -1.25", "3 <NA> <NA>"],
        ),
        (
            "spread_over_months(df[:1], 'day', '2024-03-10', ['amount'], into='on')",
            ["1 202401 0.25", "1 202402 7.29", "1 202403 2.51"],  # 1, 29 and 10 of 40 days.
        ),
        (
            "spread_over_periods(df[1:2], '2024011', '2025001', 'amount', into='on')",
            ["2 2024011 -0.84", "2 2024012 -0.83", "2 2025001 -0.83"],
        ),
        (
            "spread_over_periods({'RECORD': 1, 'amount': 1}, '202412', '202501', 'amount', into='on')",
            ["1 202412 0.50", "1 202501 0.50"],
        ),
        ("spread_over_days(df[:0], 'day', 'day', 'amount', into='on')", []),
    ],
)
def test_spreading_makes_a_row_for_each_part_with_its_record(bench, call, expected):
    bench.start(f"for row in {call}.itertuples(): print(row.RECORD, row.on, row.amount)")
    assert bench.routines.printed.splitlines() == expected


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("allocate(5, [1, -1])", "add up to zero"),
        ("allocate(df.RECORD, df.RECORD)", "several totals"),
        ("allocate(1, df.RECORD, by='division')", "the column itself"),
        ("divide(df.amount, df.amount[::-1])", "same rows, in the same order"),
        ("round_commercial('1.5')", "'1.5' is not a number"),
        ("add_periods('2024-01', 1)", "is no period"),
        ("spread_over_days(df, 'day', date(2024, 2, 1), 'amount')", "record 2 from 2024-02-29 to 2024-02-01"),
        ("spread_over_days(df, 'day', date(9999, 12, 31), 'amount')", "more than 40,000 rows"),
        ("ctx.lookup('regions', 'name', df.id)", "The key of regions is division, id: give 2, not 1"),
        ("ctx.lookup('regions', 'nmae', '10', 1)", 'Did you mean "name"?'),
        ("ctx.lookup('heads', 'name', '10')", "Give the key date"),
        ("ctx.convert_in('ALPHA', '123')", "needs the length"),
        ("ctx.convert_in('ALPHA', '123', 2)", "is longer than 2 characters"),
        ("ctx.convert_out('ALFA', '1')", 'Did you mean "ALPHA_OUT"?'),
    ],
)
def test_a_wrong_use_of_a_helper_is_explained_at_its_line(stocked, code, expected):
    message = stocked.failure(code)
    assert (expected in message.text, message.code_line) == (True, 2), message.text


@settings(max_examples=40)
@given(st.integers(-(10**20), 10**20), st.lists(st.integers(-50, 10**6), min_size=1, max_size=12).filter(sum))
def test_allocated_parts_add_up_and_each_is_within_a_cent_of_its_share(
    shared_process, tmp_path, cents, weights
):
    printed = shown(Bench(shared_process, tmp_path), f"allocate(Decimal({cents}).scaleb(-2), {weights})")
    parts = [Fraction(Decimal(part)) * 100 for part in printed.split("|")]
    assert sum(parts) == cents
    for part, weight in zip(parts, weights, strict=True):
        assert part.denominator == 1
        assert abs(part - Fraction(cents * weight, sum(weights))) < 1
