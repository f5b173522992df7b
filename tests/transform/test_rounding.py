"""A value that is only moved is never rounded in silence. A calculation rounds as it always does."""

from contextlib import closing
from datetime import date
from decimal import ROUND_HALF_UP, Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from etlcore.checks.flow import check_flow
from etlcore.transform.package import PackageRunner
from tests.formulas.bench import Bench
from tests.transform.bench import errors, flow_of, plan_of, routine, run, stage, table

ROUNDING = {"round": True}


def held(outcome):
    """Each cause's message number, count and total difference."""
    found = (each for each in outcome.log.findings.values() if each.kind.type == "W")
    return [(each.kind.number, each.count, each.difference and str(each.difference)) for each in found]


def moved(values, source, target=None, rule="v", other="1", **transformation):
    plan = plan_of(
        {"id": "int", "v": source, "other": "dec(9,0)"},
        {"id": "int", "v": target or source},
        rules={"id": "id", "v": rule},
        **transformation,
    )
    return run(plan, [(number, value, other) for number, value in enumerate(values)])


@pytest.mark.parametrize(
    ("value", "field", "difference"),
    [
        ("19.49", "dec(38,0)", "-0.49"),
        ("10.005", "dec(15,2)", "0.005"),
        ("1.0005E1", "dec(15,2)", "0.005"),
        ("(1,000.004)", "dec(15,2)", "0.004"),
        ("1234567890123456.75", "dec(38,0)", "0.25"),
        ("123456789012345.4", "dec(38,0)", "-0.4"),
        ("0.1000000000000000001", "dec(38,18)", "-1E-19"),
        ("9007199254740993", "float", "-1"),
        ("2024-03-02 13:05:00.1234567", "timestamp", None),
        ("20240302130500.1234567", "timestamp", None),
    ],
)
@pytest.mark.parametrize("times", [1, 150])
def test_reading_holds_what_it_would_round(value, field, difference, times):
    ((number, count, total),) = held(moved([value] * times + [""], field))
    assert (number, count) == (1, times)
    assert total == difference or Decimal(total) == Decimal(difference) * times
    assert held(moved([value] * times, {"type": field, **ROUNDING}, field)) == []


@pytest.mark.parametrize(
    ("value", "field", "read"),
    [
        ("10.00000", "dec(15,2)", "10.00"),
        ("0.30000000000000004", "dec(15,2)", "0.30"),
        ("1234.5599999999999", "dec(15,2)", "1234.56"),
        ("0.29999999999999998890", "dec(15,2)", "0.30"),
        ("0.123456789012345678", "float", "0.12345678901234568"),
        ("6.02214076e23", "float", "6.02214076e+23"),
        ("2024-03-02 13:05:00.1234560", "timestamp", "2024-03-02 13:05:00.123456+00:00"),
    ],
)
def test_zeros_and_a_floats_noise_may_go(value, field, read):
    outcome = moved([value], field)
    assert (held(outcome), str(table(outcome, "v")[0][0])) == ([], read)


@settings(max_examples=40, deadline=None)
@given(
    st.lists(st.decimals(-(10**6), 10**6, places=4), min_size=1, max_size=8), st.integers(0, 4), st.booleans()
)
def test_the_difference_is_what_the_total_changes_by(values, scale, on_reading):
    narrow = f"dec(15,{scale})"
    outcome = moved([f"{value:f}" for value in values], narrow if on_reading else "dec(15,4)", narrow)
    rounded = [value.quantize(Decimal(10) ** -scale, ROUND_HALF_UP) for value in values]
    changed = sum(before != after for before, after in zip(values, rounded, strict=True))
    found = [(each.count, each.difference) for each in outcome.log.findings.values()]
    assert found == ([(changed, sum(rounded) - sum(values))] if changed else [])


def test_text_with_decimals_is_no_whole_number_unless_its_field_may_round():
    (error,) = errors(moved(["1.6"], "int"))
    assert error.remedies[0].path == ("sources", "file", "fields", "v", "round")
    assert table(moved(["1.6", "-2.5", "3", ""], {"type": "int", **ROUNDING}, "int"), "v") == [
        (2,),
        (-3,),
        (3,),
        (None,),
    ]


def test_a_value_that_is_filtered_rejected_or_never_read_holds_nothing():
    source = {"id": "int", "v": "dec(9,2)", "unused": "dec(9,0)"}
    only_first = {"filter": {"id": [{"low": "1"}]}}
    plan = plan_of(source, {"id": "int", "v": "dec(9,2)"}, load=only_first, rules={"id": "id", "v": "v"})
    assert held(run(plan, [(1, "1.25", "0.5"), (2, "1.255", "1"), ("x", "1.255", "1")])) == []
    assert held(run(plan, [(1, "1.255", "0.5"), (2, "1.255", "1")])) == [(1, 1, "0.005")]
    assert held(moved(["1.25"], "dec(9,2)", "int", "IF(v > 1, SKIP_RECORD(), v)")) == []


def test_a_value_that_rounding_takes_out_of_its_own_filter_is_held():
    below_ten = {"filter": {"v": [{"option": "LT", "low": "10"}]}}
    assert held(moved(["9.996"], "dec(9,2)", load=below_ten)) == [(1, 1, "0.004")]


@pytest.mark.parametrize(
    ("source", "rule"),
    [
        ("dec(15,2)", "v"),
        ("float", "v"),
        ("dec(15,2)", "IF(other * 2 > 0, v, 0)"),
        ("dec(15,2)", "IF(v > 100, v, v * 1.19)"),
        ("dec(15,2)", "ABS(-v)"),
        ("dec(15,2)", "MAX(v, 0)"),
        ("float", "IF(other > 0, v, 0)"),
        ("char(10)", "TO_NUMBER(v)"),
        ("dec(15,2)", {"routine": routine("rule", "return source_fields.v")}),
        ("dec(15,2)", {"routine": routine("rule", "return source_fields.v if source_fields.v > 9 else 0")}),
        ("float", {"routine": routine("rule", "return source_fields.v")}),
    ],
)
def test_a_rule_holds_what_it_would_round_while_moving_it(source, rule):
    outcome = moved(["50000.49", "7"], source, "int", rule)
    assert held(outcome) == [(2, 1, "-0.49")]
    assert table(outcome, "v")[0] == (50000,)


@pytest.mark.parametrize(
    "rule", ["v", "IF(other > 0, v, 0)", {"routine": routine("rule", "return source_fields.v")}]
)
def test_either_field_can_allow_a_rule_to_round(rule):
    assert held(moved(["0.49"], {"type": "dec(9,2)", **ROUNDING}, "int", rule)) == []
    assert held(moved(["0.49"], "dec(9,2)", {"type": "int", **ROUNDING}, rule)) == []


@pytest.mark.parametrize(
    "rule",
    [
        "ROUND(v)",
        "v * other",
        "v + 0",
        "v / 3",
        {"routine": routine("rule", "return source_fields.v * source_fields.id")},
    ],
)
def test_a_calculation_rounds(rule):
    assert held(moved(["0.49", "1.49", "2.49"], "dec(9,2)", "int", rule)) == []


def test_other_moves_that_lose_digits_are_held():
    assert held(moved(["10.005"], "char(9)", "dec(9,2)")) == [(2, 1, "0.005")]
    assert held(moved(["9007199254740993"], "int", "float")) == [(2, 1, "-1")]
    assert held(moved(["20240302130500.1234567"], "dec(21,7)", "timestamp")) == [(2, 1, None)]
    assert held(moved(["0.30000000000000004", "1.005"], "float", "dec(9,2)")) == [(2, 1, "0.005")]


@pytest.mark.parametrize(
    ("code", "found"),
    [
        (routine("expert_routine", "return rows[rows.id > 0]"), [(3, 2, "-0.98")]),
        ({"sql": "SELECT id, v FROM source_package ORDER BY id DESC"}, [(3, 3, "-1.47")]),
        (routine("expert_routine", "return rows.assign(v=rows.v * rows.id)"), []),
        ({"sql": "SELECT 1 AS id, sum(v) AS v FROM source_package"}, []),
    ],
)
def test_a_package_routine_is_held_for_a_column_that_it_only_passes_on(code, found):
    plan = plan_of({"id": "int", "v": "dec(9,2)"}, {"id": "int", "v": "int"}, expert_routine=code)
    assert held(run(plan, [(0, "0.49"), (1, "1.49"), (2, "2.49")])) == found


def expert(*lines):
    return {"expert_routine": routine("expert_routine", *lines, "return rows")}


def by_sql(value):
    return {"expert_routine": {"sql": f"SELECT RECORD, id, {value} AS v FROM source_package"}}


def by_rule(*lines):
    return {"rules": {"id": "id", "v": {"routine": routine("rule", "v = source_fields.v", *lines)}}}


@pytest.mark.parametrize(
    ("code", "moves"),
    [
        (expert("rows.loc[rows.id > 1, 'v'] = rows.v * rows.id"), True),
        (expert("times = rows.v * rows.id", "rows['v'] = times.where(rows.id > 1, rows.v)"), True),
        (by_sql("CASE WHEN id > 1 THEN v * id ELSE v END"), True),
        (by_sql("greatest(v, v * id)"), True),
        (by_sql("CASE WHEN id > 1 THEN v * id ELSE abs(v) END"), True),
        (by_rule("if source_fields.id > 1:", "    v *= source_fields.id", "return v"), True),
        (expert("rows['v'] *= rows.id", "rows.loc[rows.id > 5, 'v'] = 0"), False),
        (expert("rows['v'] = (rows.v * rows.id).where(rows.v > 0, 0)"), False),
        (by_sql("CASE WHEN v > 0 THEN v * id ELSE 0 END"), False),
        (by_rule("if v < 0:", "    return 0", "v = v * source_fields.id", "return v"), False),
    ],
)
def test_the_moved_values_of_a_partly_calculated_column_are_held(code, moves):
    """0.49 times one is a calculation, and so is the 0.49 * 2 that equals another record's value."""
    plan = plan_of({"id": "int", "v": "dec(9,2)"}, {"id": "int", "v": "int"}, **code)
    found = held(run(plan, [(1, "0.49"), (2, "0.49"), (3, "0.98")]))
    assert [each[1:] for each in found] == ([(1, "-0.49")] if moves else [])


STEPS = """
stores:
  prices: {type: standard, key: id, fields: {id: int, price: "dec(9,3)"}}
  target: {type: standard, key: id, fields: {id: int, v: "dec(9,2)"}}
sources:
  file: {type: file, fields: {id: int, v: "dec(9,3)"}}
infosources:
  between: {fields: {id: int, v: "dec(9,2)"}}
transformations:
  first: {source: file, target: between, rules: {id: id, v: v}}
  second: {source: between, target: target, rules: {id: id, v: v}}
  by_rule: {source: file, target: target, rules: {id: id, v: "LOOKUP(prices.price, id)"}}
  by_code:
    source: file
    target: target
    rules: {id: id}
    end_routine_fields: v
    end_routine: |
      def end_routine(rows, ctx):
          rows["v"] = ctx.lookup("prices", "price", rows.id)
  by_sql:
    source: file
    target: target
    expert_routine: {sql: "SELECT id, price AS v FROM source_package JOIN prices USING (id)"}
  calculated:
    source: file
    target: target
    expert_routine: {sql: "SELECT id, price * 3 AS v FROM source_package JOIN prices USING (id)"}
  fixed: {source: file, target: target, rules: {id: id, v: {constant: "2.345"}}}
loads:
  through: {transformation: [first, second]}
  by_rule: {transformation: by_rule}
  by_code: {transformation: by_code}
  by_sql: {transformation: by_sql}
  calculated: {transformation: calculated}
  fixed: {transformation: fixed}
"""


@pytest.mark.parametrize(
    ("load", "owner"),
    [("through", "between"), *((load, "target") for load in ("by_rule", "by_code", "by_sql", "fixed"))],
)
def test_infosources_lookups_and_constants_move_values_too(tmp_path, load, owner):
    plan, bench = flow_of(STEPS), Bench(STEPS, tmp_path).fill("prices", [(1, "2.345")])
    with closing(PackageRunner(plan, load, bench.stores, 1, date(2024, 3, 2))) as runner:
        (finding,) = runner.run(stage(plan, [(1, "2.345")]), 1).log.findings.values()
    assert finding.examples == ("2.345 becomes 2.35",)
    assert [(each.path[1:], each.value) for each in finding.remedies] == [
        ((owner, "fields", "v", "round"), True)
    ]
    assert (finding.need["structure"], finding.need["type"]) == (owner, "dec(10,3)")


def test_what_sql_calculates_from_a_store_is_rounded(tmp_path):
    plan, bench = flow_of(STEPS), Bench(STEPS, tmp_path).fill("prices", [(1, "2.345")])
    with closing(PackageRunner(plan, "calculated", bench.stores, 1, date(2024, 3, 2))) as runner:
        result = runner.run(stage(plan, [(1, "1.000")]), 1)
    assert not result.log.findings
    assert result.rows["v"].to_pylist() == [Decimal("7.04")]


def test_a_constant_that_would_be_rounded_is_not_activated():
    (problem,) = check_flow(flow_of(STEPS))
    assert "2.345 would be rounded to 2.35" in problem.text
