import threading

import pytest

from etlcore.fields import POSITION
from etlcore.transform.writes import written_fields
from tests.transform.bench import counts, errors, flow_of, plan_of, routine, run, runner_for, stage, table

FIELDS = {"id": "char(2)", "n": "int"}
ROWS = [("a", 30), ("b", 10), ("c", 20)]
ADD_ROW = "rows = pd.concat([pd.DataFrame({'id': ['%s'], 'n': [0]}), rows])"


def copying(**transformation):
    return plan_of(FIELDS, FIELDS, rules={"id": "id", "n": "n"}, **transformation)


@pytest.mark.parametrize("kind", ["start_routine", "end_routine"])
def test_the_order_of_records_is_restored_with_copies_beside_their_origin_and_new_rows_last(kind):
    code = routine(
        kind,
        "rows = pd.concat([rows.sort_values('n'), rows[rows.id == 'a'].assign(id='a2')])",
        ADD_ROW % "y",
        ADD_ROW % "z",
        "return rows[rows.id != 'b']",
    )
    outcome = run(copying(**{kind: code}), ROWS, first_position=11)
    assert table(outcome, "id", "RECORD", POSITION, "RECORDMODE") == [
        ("a", 1, 11, ""),
        ("a2", 1, 11, ""),
        ("c", 3, 13, ""),
        ("z", None, 13, ""),
        ("y", None, 13, ""),
    ]
    assert counts(outcome) == {"read": 3, "added": 3, "filtered": 1, "written": 5}


def test_an_sql_routine_has_its_order_restored_too():
    outcome = run(copying(start_routine={"sql": "SELECT * FROM source_package ORDER BY n"}), ROWS)
    assert table(outcome, "id") == [("a",), ("b",), ("c",)]


def test_added_rows_stay_last_and_can_be_addressed_in_later_steps():
    plan = copying(
        start_routine=routine("start_routine", ADD_ROW % "y", ADD_ROW % "z", "return rows"),
        end_routine=routine(
            "end_routine",
            "ctx.monitor.warning('{id} is new', records=rows[rows.n == 0])",
            ADD_ROW % "x",
            "return rows.sort_values(['n', 'id'])",
        ),
    )
    outcome = run(plan, ROWS)
    assert table(outcome, "id") == [("a",), ("b",), ("c",), ("z",), ("y",), ("x",)]
    assert [(message.record, message.text) for message in outcome.log.kept] == [
        (None, "In a row that a routine added: z is new"),
        (None, "In a row that a routine added: y is new"),
    ]


def test_an_error_in_an_added_row_fails_the_package_as_no_record_could_be_repaired():
    outcome = run(copying(start_routine=routine("start_routine", ADD_ROW % "long", "return rows")), ROWS)
    assert outcome.status == "failed"
    assert counts(outcome) == {"read": 3, "unprocessed": 3}


def test_keep_order_hands_out_the_positions_anew_and_holds_through_later_routines():
    plan = copying(
        start_routine=routine("start_routine", "ctx.keep_order()", "return rows.sort_values('n')"),
        end_routine=routine("end_routine", "return rows.sort_values('id')"),
    )
    outcome = run(plan, ROWS, first_position=11)
    assert table(outcome, "id", "RECORD", POSITION) == [("b", 2, 11), ("c", 3, 12), ("a", 1, 13)]


def test_rejecting_a_copy_rejects_its_record_and_the_other_copies():
    code = routine(
        "start_routine",
        "return pd.concat([rows, rows.assign(id=rows.id + rows.id.map({'a': 'xx'}).fillna(''))])",
    )
    outcome = run(copying(start_routine=code), ROWS)
    assert table(outcome, "id") == [("b",), ("b",), ("c",), ("c",)]
    assert counts(outcome) == {"read": 3, "added": 2, "rejected": 1, "written": 4}


def test_an_exception_fails_the_package_with_the_routines_line_and_the_next_package_runs():
    plan = copying(
        start_routine=routine("start_routine", "return rows[rows.n > 10]"),
        end_routine=routine("end_routine", "print('at', ctx.datapakid)", "1 / (ctx.datapakid - 1)"),
    )
    with runner_for(plan) as runner:
        first, second = (runner.run(stage(plan, ROWS), number) for number in (1, 2))
    (error,) = errors(first)
    assert (first.status, error.code_line, first.steps[error.step].name) == ("failed", 3, "end_routine")
    assert counts(first) == {"read": 3, "filtered": 1, "unprocessed": 2}
    assert (second.status, second.printed) == ("done", "at 2\n")


def test_an_error_on_no_record_fails_the_package_and_no_later_step_runs():
    outcome = run(copying(start_routine=routine("start_routine", "ctx.monitor.error('Not today')")), ROWS)
    assert (outcome.status, outcome.steps[-1].name) == ("failed", "start_routine")
    assert counts(outcome) == {"read": 3, "unprocessed": 3}


DIVISIONS = [("a", 10), ("b", 20), ("c", 10), ("d", 30), ("e", "")]
REPORT = (
    "ctx.monitor.%s('Error - Invalid Division', id='ZZZ', number=1, records=rows[rows.n.fillna(0) != 10])"
)


def test_after_an_abort_all_that_is_not_rejected_is_unprocessed():
    outcome = run(copying(start_routine=routine("start_routine", REPORT % "error", "raise Abort")), DIVISIONS)
    assert outcome.status == "aborted"
    assert [(each.record, each.line) for each in errors(outcome) if each.kind.id == "ZZZ"] == [
        (2, 3),
        (4, 5),
        (5, 6),
    ]
    assert counts(outcome) == {"read": 5, "rejected": 3, "unprocessed": 2}


@pytest.mark.parametrize(("send", "written"), [("error", "ac"), ("warning", "abcde")])
def test_a_field_routines_error_rejects_its_record_and_a_warning_does_not(send, written):
    rule = routine(
        "rule", f"if source_fields.n != 10: ctx.monitor.{send}('Invalid')", "return source_fields.n"
    )
    outcome = run(plan_of(FIELDS, FIELDS, rules={"id": "id", "n": {"routine": rule}}), DIVISIONS)
    assert table(outcome, "id") == [(each,) for each in written]
    assert [message.record for message in outcome.log.kept] == [2, 4, 5]


def plan_actual(**transformation):
    return plan_of(
        {"id": "char(2)", "type": "numc(3)"},
        {"id": "char(2)", "value_type": "numc(3)", "plan_actual": "char(1)", "kept": "int"},
        rules={"id": "id", "value_type": "type"},
        end_routine=routine(
            "end_routine",
            "rows.loc[rows.value_type == '010', 'plan_actual'] = 'A'",
            "rows.loc[rows.value_type == '020', 'plan_actual'] = 'P'",
        ),
        **transformation,
    )


def test_an_end_routine_writes_the_fields_that_are_listed_for_it():
    plan = plan_actual(end_routine_fields=["plan_actual"])
    assert table(run(plan, [("a", "010"), ("b", "020"), ("c", "030")]), "plan_actual") == [
        ("A",),
        ("P",),
        ("",),
    ]
    assert list(written_fields(plan, "load")[0]) == ["id", "value_type", "plan_actual"]


def test_changing_an_unlisted_field_that_has_no_rule_says_what_to_add():
    outcome = run(plan_actual(), [("a", "030"), ("b", "020")])
    assert outcome.status == "failed"
    assert errors(outcome)[0].text.endswith('Add plan_actual to "end_routine_fields".')


def test_an_expert_routine_takes_the_place_of_the_rules():
    code = routine("expert_routine", "return rows.groupby('id', as_index=False).n.sum()")
    plan = plan_of(FIELDS, FIELDS, expert_routine=code, expert_aggregation={"n": "sum"})
    outcome = run(plan, [("a", 1), ("b", 2), ("a", 3)])
    assert table(outcome, "id", "n", "RECORD") == [("a", 4, None), ("b", 2, None)]
    assert [step.name for step in outcome.steps] == ["convert", "expert_routine", "check"]
    assert counts(outcome) == {"read": 3, "added": 2, "filtered": 3, "written": 2}
    assert "returned no RECORD" in outcome.log.kept[0].text
    assert written_fields(plan, "load") == [{"id": "overwrite", "n": "sum"}]


@pytest.mark.parametrize("kind", ["start_routine", "end_routine", "expert_routine"])
def test_no_routine_is_called_on_an_empty_package(kind):
    rules = {} if kind == "expert_routine" else {"id": "id"}
    plan = plan_of(
        FIELDS, FIELDS, rules=rules, load={"filter": {"n": [{"low": "5"}]}}, **{kind: routine(kind, "1 / 0")}
    )
    outcome = run(plan, ROWS)
    assert table(outcome, "id", "n", POSITION) == []
    assert counts(outcome) == {"read": 3, "filtered": 3}


def test_both_transformations_around_an_infosource_run_and_their_messages_name_the_files_lines():
    plan = flow_of("""
        sources: {file: {type: file, fields: {id: char(2), n: int}}}
        infosources: {between: {fields: {code: char(3), n: int}}}
        stores: {target: {type: standard, key: code, fields: {code: char(3), n: int}}}
        transformations:
          transfer:
            source: file
            target: between
            global_part: WRONG = 10
            start_routine: |
              def start_routine(rows, ctx):
                  ctx.monitor.error("First", records=rows[rows.n == WRONG])
            rules: {n: n}
            rule_groups: {one: {code: "id & '1'"}, two: {code: "id & '2'"}}
          update:
            source: between
            target: target
            global_part: WRONG = "c2"
            start_routine: |
              def start_routine(rows, ctx):
                  assert "RULE_GROUP" not in rows
                  ctx.monitor.error("Second", records=rows[rows.code == WRONG])
            rules: {code: code, n: n + 1}
        loads: {load: {transformation: [transfer, update]}}
    """)
    outcome = run(plan, ROWS)
    assert table(outcome, "code", "n") == [("a1", 31), ("a2", 31)]
    assert [(each.text, each.line, outcome.steps[each.step].transformation) for each in errors(outcome)] == [
        ("First", 3, "transfer"),
        ("Second", 4, "update"),
    ]
    assert counts(outcome) == {"read": 3, "added": 1, "rejected": 2, "written": 2}


def test_a_meanings_routine_runs_in_the_child():
    plan = flow_of("""
        meanings: {loud: {type: routine, routine: "def meaning(value, ctx): return value.upper()"}}
        sources: {file: {type: file, fields: {id: {type: char(2), meaning: loud}, n: int}}}
        stores: {target: {type: append, fields: {id: text}}}
        transformations: {t: {source: file, target: target, rules: {id: MEANING(id)}}}
        loads: {load: {transformation: t}}
    """)
    assert table(run(plan, ROWS), "id") == [("A",), ("B",), ("C",)]


def test_copies_that_a_kept_order_has_parted_still_count_as_one_record():
    code = routine("end_routine", "ctx.keep_order()", "return pd.concat([rows, rows])")
    outcome = run(copying(end_routine=code), ROWS[:2])
    assert table(outcome, "id", POSITION) == [("a", 1), ("b", 1), ("a", 2), ("b", 2)]
    assert counts(outcome) == {"read": 2, "added": 2, "written": 4}


def test_a_routine_that_never_ends_can_be_killed_from_another_thread():
    plan = copying(start_routine=routine("start_routine", "while True: pass"))
    with runner_for(plan) as runner:
        threading.Timer(0.5, runner.kill).start()
        outcome = runner.run(stage(plan, ROWS), 1)
    assert "stopped" in errors(outcome)[0].text
    assert counts(outcome) == {"read": 3, "unprocessed": 3}
