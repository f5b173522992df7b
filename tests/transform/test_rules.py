from decimal import Decimal

import psutil
import pytest

from etlcore.fields import POSITION, WRITES
from etlcore.transform.writes import written_fields
from tests.transform.bench import counts, errors, plan_of, routine, run, runner_for, stage, table

SOURCE = {"id": "char(2)", "a": "dec(9,3)", "b": "text"}


def test_each_kind_of_rule_fills_its_field():
    plan = plan_of(
        SOURCE,
        {
            "id": "char(2)",
            "twice": "dec(9,2)",
            "version": "numc(3)",
            "note": "text",
            "loud": "text",
            "rest": "int",
        },
        rules={
            "ID": "id",
            "twice": "a * 2",
            "version": {"constant": "1"},
            "note": {"initial": True},
            "loud": {"routine": routine("rule", "return source_fields.b.upper()")},
        },
    )
    outcome = run(plan, [("01", "1.5", "x"), ("02", "", "y")], first_position=11)
    assert table(outcome, *outcome.rows.column_names) == [
        ("01", Decimal(3), "001", "", "X", None, "", 1, 11),
        ("02", Decimal(0), "001", "", "Y", None, "", 2, 12),
    ]
    assert outcome.rows.column_names[-3:] == ["RECORDMODE", "RECORD", POSITION]
    assert written_fields(plan, "load") == [
        dict.fromkeys(["id", "twice", "version", "note", "loud"], "overwrite")
    ]


def test_a_load_without_routines_starts_no_process():
    plan = plan_of(SOURCE, {"id": "char(2)"}, rules={"id": "id"}, global_part="LIMIT = 1")
    before = psutil.Process().children(recursive=True)
    with runner_for(plan) as runner:
        outcome = runner.run(stage(plan, [("01", "1", "")]), 1)
        assert psutil.Process().children(recursive=True) == before
    assert [step.name for step in outcome.steps] == ["convert", "rules", "check"]


@pytest.mark.parametrize(
    ("formula", "field_type", "good", "bad"),
    [
        ("b", "char(3)", "abc", "abcd"),
        ("b", "dec(3,1)", "99.9", "100"),
        ("b", "int", "1", "one"),
        ("b", "date", "20240229", "20240230"),
        ("a / STR_LEN(b)", "dec(9,2)", "x", ""),
    ],
)
def test_a_value_that_does_not_fit_rejects_its_record_alone(formula, field_type, good, bad):
    plan = plan_of(SOURCE, {"id": "char(2)", "x": field_type}, rules={"id": "id", "x": formula})
    outcome = run(plan, [("01", "1", good), ("02", "1", bad), ("03", "1", good)])
    assert table(outcome, "id") == [("01",), ("03",)]
    assert [(error.record, error.line, error.field) for error in errors(outcome)] == [(2, 3, "x")]
    assert counts(outcome) == {"read": 3, "rejected": 1, "written": 2}


def test_surplus_decimals_round_half_away_from_zero_and_zero_by_zero_is_zero():
    target = {"id": "char(2)", "x": "dec(9,2)", "ratio": "dec(9,2)"}
    plan = plan_of(SOURCE, target, rules={"id": "id", "x": "a", "ratio": "a / a"})
    outcome = run(plan, [("01", "1.005", ""), ("02", "-1.005", ""), ("03", "0", "")])
    assert table(outcome, "x", "ratio") == [(Decimal("1.01"), 1), (Decimal("-1.01"), 1), (0, 0)]


def test_a_record_with_two_bad_fields_is_one_rejected_record():
    plan = plan_of(SOURCE, {"id": "char(1)", "x": "int"}, rules={"id": "id", "x": "b"})
    outcome = run(plan, [("1", "bad", "1"), ("22", "1", "bad"), ("3", "1", "1")])
    assert [(error.record, error.line, outcome.steps[error.step].name) for error in errors(outcome)] == [
        (1, 2, "convert"),
        (2, 3, "rules"),
        (2, 3, "rules"),
    ]
    assert {record: message.line for record, message in outcome.log.rejections.items()} == {1: 2, 2: 3}
    assert counts(outcome) == {"read": 3, "rejected": 2, "written": 1}
    assert [(step.records_in, step.records_out) for step in outcome.steps] == [(3, 2), (2, 1), (1, 1)]


def test_a_skipped_record_is_filtered_and_troubles_no_other_rule():
    plan = plan_of(
        SOURCE,
        {"id": "char(2)", "x": "dec(9,2)", "y": "dec(9,2)", "z": "char(1)"},
        rules={
            "x": "1 / a",
            "y": {"routine": routine("rule", "return 1 / source_fields.a")},
            "z": {"routine": routine("rule", "if source_fields.b: raise SkipRecord", "raise SkipValue")},
            "id": "IF(a = 0, SKIP_RECORD(), id)",
        },
    )
    outcome = run(plan, [("01", "0", ""), ("02", "2", "skip"), ("03", "4", "")])
    assert table(outcome, "id", "x", "y", "z") == [("03", Decimal("0.25"), Decimal("0.25"), "")]
    assert counts(outcome) == {"read": 3, "filtered": 2, "written": 1}


def test_a_formula_can_abort_the_package():
    plan = plan_of(SOURCE, {"id": "char(2)"}, rules={"id": "IF(a < 0, ABORT_PACKAGE('Negative'), id)"})
    outcome = run(plan, [("01", "bad", ""), ("02", "1", ""), ("03", "-1", "")])
    assert (outcome.status, outcome.rows) == ("aborted", None)
    assert (errors(outcome)[-1].text, errors(outcome)[-1].line) == ("Negative", 4)
    assert counts(outcome) == {"read": 3, "rejected": 2, "unprocessed": 1}


def grouped(**transformation):
    return plan_of(
        SOURCE,
        {"id": "char(2)", "kind": "char(4)", "amount": "dec(4,1)", "note": "text"},
        key=["id", "kind"],
        rules={"id": "id", "amount": "a"},
        rule_groups={
            "net": {"kind": "IF(b = 'free', SKIP_RECORD(), 'NET')", "note": "b"},
            "tax": {"kind": {"constant": "TAX"}, "amount": {"formula": "a * 2", "aggregation": "sum"}},
        },
        **transformation,
    )


def test_each_rule_group_makes_a_row_that_writes_only_its_own_fields():
    plan = grouped()
    outcome = run(plan, [("01", "1", "x"), ("02", "5", "free"), ("03", "3", "y")])
    assert table(outcome, "id", "kind", "amount", "note", POSITION) == [
        ("01", "NET", 1, "x", 1),
        ("01", "TAX", 2, "", 1),
        ("02", "TAX", 10, "", 2),
        ("03", "NET", 3, "y", 3),
        ("03", "TAX", 6, "", 3),
    ]
    net, tax = (written_fields(plan, "load")[index] for (index,) in table(outcome, WRITES)[:2])
    assert net == dict.fromkeys(["id", "kind", "amount", "note"], "overwrite")
    assert tax == {"id": "overwrite", "kind": "overwrite", "amount": "sum"}
    assert counts(outcome) == {"read": 3, "added": 2, "written": 5}


def test_rejecting_the_row_of_one_group_rejects_the_record_and_all_its_rows():
    outcome = run(grouped(), [("01", "600", ""), ("02", "1", "")])
    assert table(outcome, "id", "kind") == [("02", "NET"), ("02", "TAX")]
    assert counts(outcome) == {"read": 2, "added": 1, "rejected": 1, "written": 2}


def test_a_rule_that_groups_share_reports_its_fault_once():
    plan = plan_of(SOURCE, {"id": "char(1)"}, rules={"id": "id"}, rule_groups={"one": {}, "two": {}})
    assert len(errors(run(plan, [("22", "", "")]))) == 1


def test_the_end_routine_sees_the_rule_group():
    end = routine("end_routine", "return rows[rows.RULE_GROUP == 'tax']")
    outcome = run(grouped(end_routine=end), [("01", "1", "x")])
    assert table(outcome, "kind", WRITES) == [("TAX", 1)]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("return rows.drop(columns='RULE_GROUP')", "give each row one of: net, tax"),
        ("rows['note'] = 'set'", 'no rule in the rule group "tax"'),
    ],
)
def test_an_end_routine_cannot_blur_which_fields_a_group_writes(line, words):
    outcome = run(grouped(end_routine=routine("end_routine", line)), [("01", "1", "x")])
    assert outcome.status == "failed"
    assert words in errors(outcome)[0].text
    assert counts(outcome) == {"read": 1, "unprocessed": 1}
