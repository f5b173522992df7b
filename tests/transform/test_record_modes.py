import pyarrow as pa
import pytest

from etlcore.fields import POSITION, WRITES
from etlcore.transform.keys import key_source_fields
from etlcore.transform.writes import written_fields
from tests.transform.bench import counts, errors, flow_of, plan_of, routine, run, runner_for, stage, table

SOURCE = {"id": "char(2)", "n": "int", "RECORDMODE": "char(1)"}
TARGET = {"id": "char(2)", "n": "int"}


def moded(target=TARGET, **options):
    return plan_of(SOURCE, target, record_mode="RECORDMODE", **{"rules": {"id": "id", "n": "n"}} | options)


@pytest.mark.parametrize(
    ("store", "aggregation", "refused"),
    [
        ("standard", None, "AU"),
        ("standard", "max", "AU"),
        ("standard", "sum", "U"),
        ("cube", None, "DU"),
        ("append", None, "U"),
    ],
)
def test_a_mode_that_the_target_cannot_take_rejects_the_record(store, aggregation, refused):
    modes = ["", "N", "X", "A", "D", "R", "U"]
    plan = moded(store=store, rules={"id": "id", "n": {"formula": "n", "aggregation": aggregation}})
    outcome = run(plan, [("a", 1, mode) for mode in modes])
    assert [error.value for error in errors(outcome)] == list(refused)
    assert table(outcome, "RECORDMODE") == [(mode,) for mode in modes if mode not in list(refused)]


def test_a_deletion_meets_only_the_rules_of_key_fields_but_both_routines():
    plan = moded(
        TARGET | {"ratio": "int", "version": "numc(3)", "text": "text"},
        rules={
            "id": "TOUPPER(id)",
            "n": "IF(n = 0, SKIP_RECORD(), n)",
            "ratio": {"routine": routine("rule", "return 10 // source_fields.n")},
            "version": {"constant": "1"},
            "text": "'always'",
        },
        start_routine=routine("start_routine", "print(list(rows.RECORDMODE))"),
        end_routine=routine("end_routine", "print(list(rows.RECORDMODE))"),
    )
    outcome = run(plan, [("a", "", "D"), ("b", 5, ""), ("c", "", "D"), ("d", 2, "")])
    assert table(outcome, "id", "n", "ratio", "version", "text", "RECORDMODE") == [
        ("A", None, None, "000", "", "D"),
        ("B", 5, 2, "001", "always", ""),
        ("C", None, None, "000", "", "D"),
        ("D", 2, 5, "001", "always", ""),
    ]
    assert outcome.printed == "['D', '', 'D', '']\n" * 2


def test_in_a_target_without_a_key_a_deletion_meets_the_rules_of_what_it_carries():
    plan = moded(key=[], store="append", rules={"id": "id", "n": "10 / n"})
    assert table(run(plan, [("a", "", "D")]), "id", "n", "RECORDMODE") == [("a", None, "D")]


def test_with_a_delete_flag_rule_a_deletion_is_an_after_image_that_writes_only_the_flag():
    plan = moded(TARGET | {"gone": "char(1)"}, rules={"id": "id", "n": "n", "gone": "DELETE_FLAG()"})
    outcome = run(plan, [("a", 1, ""), ("a", "", "D")])
    writes = written_fields(plan, "load")
    assert [(*row[:2], list(writes[row[2]])) for row in table(outcome, "gone", "RECORDMODE", WRITES)] == [
        ("", "", ["id", "n", "gone"]),
        ("D", "", ["id", "gone"]),
    ]


THROUGH_INFOSOURCE = """
    sources: {file: {type: file, record_mode: op, fields: {nr: char(2), n: int, op: char(1)}}}
    infosources: {between: {fields: {code: char(2), ratio: int, flag: char(1)}}}
    stores: {target: {type: standard, key: id, fields: {id: char(2), ratio: int, gone: char(1)}}}
    transformations:
      transfer: {source: file, target: between, rules: {code: nr, ratio: 10 / n, flag: DELETE_FLAG()}}
      update: {source: between, target: target, rules: {id: code, ratio: ratio, %s}}
    loads: {load: {transformation: [transfer, update]}}
"""


@pytest.mark.parametrize(("rule", "expected"), [("", ("a", "", "D")), ("gone: flag", ("a", "D", ""))])
def test_the_key_and_the_flag_are_followed_through_an_infosource(rule, expected):
    plan = flow_of(THROUGH_INFOSOURCE % rule)
    assert table(run(plan, [("a", "", "D")]), "id", "gone", "RECORDMODE") == [expected]
    assert key_source_fields(plan, "load") == ("nr",)


def test_a_mode_that_a_routine_leaves_out_is_restored_through_record():
    plan = moded(start_routine=routine("start_routine", "return rows[['id', 'n', 'RECORD']].iloc[::-1]"))
    outcome = run(plan, [("a", -1, "X"), ("a", 2, ""), ("b", "", "D")])
    assert table(outcome, "n", "RECORDMODE") == [(-1, "X"), (2, ""), (None, "D")]


@pytest.mark.parametrize(("mode", "status"), [("", "done"), ("N", "done"), ("X", "failed"), ("D", "failed")])
def test_without_record_and_mode_only_a_package_of_plain_records_goes_on(mode, status):
    plan = moded(end_routine=routine("end_routine", "return rows[['id', 'n']]"))
    assert run(plan, [("a", 1, ""), ("b", 1, mode)]).status == status


def test_a_mode_is_not_guessed_where_the_copies_of_a_record_differ_in_it():
    plan = moded(
        start_routine=routine("start_routine", "return pd.concat([rows.assign(RECORDMODE='X'), rows])"),
        end_routine=routine("end_routine", "return rows.drop(columns='RECORDMODE')"),
    )
    outcome = run(plan, [("a", 1, "")])
    assert "Return RECORDMODE." in errors(outcome)[0].text
    assert counts(outcome) == {"read": 1, "unprocessed": 1}


@pytest.mark.parametrize("column", ["op", "RECORDMODE"])
def test_a_start_routine_translates_a_sources_own_codes_in_either_column(column):
    code = routine("start_routine", f"rows['{column}'] = rows.op.replace({{'UPD': '', 'DEL': 'D'}})")
    plan = plan_of(
        {"id": "char(2)", "op": "char(3)"}, TARGET, record_mode="op", rules={"id": "id"}, start_routine=code
    )
    assert table(run(plan, [("a", "UPD"), ("b", "DEL"), ("c", "N")]), "RECORDMODE") == [("",), ("D",), ("N",)]


def test_a_change_log_keeps_its_order_behind_a_routine_that_sorts_by_amount():
    plan = flow_of("""
        stores:
          first: {type: standard, key: id, fields: {id: char(2), n: int}}
          second: {type: standard, key: id, fields: {id: char(2), n: int}}
        transformations:
          t:
            source: first
            target: second
            start_routine: "def start_routine(rows, ctx): return rows.sort_values('n')"
            rules: {id: id, n: n}
        loads: {load: {transformation: t, mode: delta}}
    """)
    changes = [(10, "N"), (-10, "X"), (30, ""), (-30, "X"), (25, "")]
    amounts, modes = zip(*changes, strict=True)
    staged = pa.table({"id": ["a"] * 5, "n": amounts, "RECORDMODE": modes, POSITION: [1, 2, 3, 4, 5]})
    with runner_for(plan) as runner:
        assert table(runner.run(staged, 1), "n", "RECORDMODE") == changes


def test_text_from_the_error_stack_of_a_stores_load_is_cast_and_keeps_its_modes():
    plan = moded()
    staged = stage(plan, [("a", "bad", "N"), ("a", "-1", "X"), ("a", "2", "")])
    from_store = plan.model_copy(
        update={"sources": {}, "stores": plan.stores | {"file": plan.stores["target"]}}
    )
    with runner_for(from_store) as runner:
        assert table(runner.run(staged, 1), "n", "RECORDMODE") == [(-1, "X"), (2, "")]


def test_a_flagged_reverse_image_carries_none_of_its_amounts_unless_it_stays_a_row():
    source, target = {"id": "int", "v": "int", "mode": "char(1)"}, {"id": "int", "v": "int", "gone": "bool"}
    options = {"record_mode": "mode", "rules": {"id": "id", "v": "v", "gone": "DELETE_FLAG()"}}
    for store, row in {"standard": (None, True, ""), "append": (-5, True, "R")}.items():
        outcome = run(plan_of(source, target, store=store, **options), [(1, -5, "R")])
        assert table(outcome, "v", "gone", "RECORDMODE") == [row]
