import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from etlcore.definitions.loads import Selection
from etlcore.fields import FieldType
from etlcore.transform.filters import FieldFilter
from tests.transform.bench import counts, plan_of, routine, run, table


def passing(field_type, values, *lines):
    selections = [
        dict(zip(("sign", "option", "low", "high"), line.split(" "), strict=False)) for line in lines
    ]
    plan = plan_of(
        {"id": "int", "x": field_type}, {"id": "int"}, rules={"id": "id"}, load={"filter": {"x": selections}}
    )
    return [values[index] for (index,) in table(run(plan, list(enumerate(values))), "id")]


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["I EQ 20"], ["20"]),
        (["I NE 20"], ["", "10", "30"]),
        (["I GT 20"], ["30"]),
        (["I GE 20"], ["20", "30"]),
        (["I LT 20"], ["", "10"]),
        (["I LE 20"], ["", "10", "20"]),
        (["I BT 10 20"], ["10", "20"]),
        (["I NB 10 20"], ["", "30"]),
        (["I CP 1*"], ["10"]),
        (["I NP 1*"], ["", "20", "30"]),
        (["E EQ 20"], ["", "10", "30"]),
        (["I NE 10", "I NE 20"], ["", "10", "20", "30"]),
        (["I BT 10 30", "E EQ 20"], ["10", "30"]),
        (["I EQ"], [""]),
        ([], ["", "10", "20", "30"]),
    ],
)
def test_a_value_passes_if_an_i_line_matches_and_no_e_line_does(lines, expected):
    assert passing("char(2)", ["", "10", "20", "30"], *lines) == expected


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("a*", ["a", "ab", "a%", "a_", "a*", "a#", "a.c", "aü"]),
        ("a+", ["ab", "a%", "a_", "a*", "a#", "aü"]),
        ("a%", ["a%"]),
        ("a_", ["a_"]),
        ("a#*", ["a*"]),
        ("a##", ["a#"]),
        ("A*", ["Ab"]),
        ("+.+", ["a.c"]),
    ],
)
def test_in_a_pattern_only_star_plus_and_hash_are_special(pattern, expected):
    values = ["a", "ab", "Ab", "a%", "a_", "a*", "a#", "a.c", "aü", "xyz"]
    assert passing("text", values, f"I CP {pattern}") == expected


def matches(pattern, text):
    if not pattern:
        return not text
    if pattern[0] == "*":
        return any(matches(pattern[1:], text[cut:]) for cut in range(len(text) + 1))
    return bool(text) and pattern[0] in ("+", f"#{text[0]}", text[0]) and matches(pattern[1:], text[1:])


@given(
    st.lists(st.sampled_from(["*", "+", "a", "\\", "\n", "(", "#*", "#+", "##", "😀"]), max_size=5),
    st.lists(st.text("a\\\n(*+#😀", max_size=4), min_size=1),
)
def test_patterns_agree_with_a_matcher_that_tries_every_cut(pieces, texts):
    field_filter = FieldFilter(FieldType("text"), [Selection(option="CP", low="".join(pieces))])
    passed = field_filter.passes(pa.array(texts)).to_pylist()
    assert passed == [matches(pieces, text) for text in texts]


@pytest.mark.parametrize(
    ("field_type", "values", "line", "expected"),
    [
        ("int", ["9", "10", "100"], "I GT 9", ["10", "100"]),
        ("char(3)", ["9", "10", "100"], "I GT 9", []),
        ("numc(3)", ["9", "010", "100"], "I BT 9 10", ["9", "010"]),
        ("dec(5,2)", ["1.5", "1.50", "1.51"], "I EQ 1.500", ["1.5", "1.50"]),
        ("dec(5,2)", ["", "0", "1"], "I EQ 0", ["", "0"]),
        ("float", ["", "0.5", "2"], "I LT 1", ["", "0.5"]),
        ("date", ["", "2024-01-31", "20240201"], "I LT 20240201", ["", "2024-01-31"]),
        ("date", ["", "2024-01-31"], "E EQ", ["2024-01-31"]),
        ("time", ["090000", "120001"], "I LE 12:00:00", ["090000"]),
        ("bool", ["true", "false", ""], "I EQ X", ["true"]),
        ("timestamp", ["", "2024-01-01 10:00:00"], "I GE 2024-01-01", ["2024-01-01 10:00:00"]),
    ],
)
def test_values_compare_by_the_fields_type(field_type, values, line, expected):
    assert passing(field_type, values, line) == expected


def filtered(rows, selections, **transformation):
    plan = plan_of(
        {"nr": "char(1)", "land": "char(2)", "op": "char(1)"},
        {"id": "char(1)"},
        record_mode="op",
        load={"filter": {field: [line] for field, line in selections.items()}},
        **(transformation or {"rules": {"id": "nr"}}),
    )
    return run(plan, rows)


def test_a_record_must_pass_the_filter_of_every_field():
    rows = [("1", "DE", ""), ("2", "DE", ""), ("1", "FR", "")]
    outcome = filtered(rows, {"nr": {"low": "1"}, "LAND": {"low": "DE"}})
    assert table(outcome, "RECORD") == [(1,)]
    assert counts(outcome) == {"read": 3, "filtered": 2, "written": 1}


@pytest.mark.parametrize("rule", ["nr", {"routine": routine("rule", "return source_fields.nr")}])
def test_a_deletion_meets_only_the_filters_of_key_fields(rule):
    rows = [("1", "", "D"), ("1", "FR", "D"), ("2", "", "D"), ("1", "", "")]
    outcome = filtered(rows, {"nr": {"low": "1"}, "land": {"low": "DE"}}, rules={"id": rule})
    assert table(outcome, "RECORD") == [(1,), (2,)]


def test_where_only_code_knows_the_key_a_deletion_meets_the_filters_of_what_it_carries():
    expert = {"sql": "SELECT nr AS id, RECORD FROM source_package"}
    rows = [("1", "", "D"), ("2", "", "D")]
    outcome = filtered(rows, {"nr": {"low": "1"}, "land": {"low": "DE"}}, expert_routine=expert)
    assert table(outcome, "id", "RECORDMODE") == [("1", "D")]


def test_a_filter_on_the_record_mode_can_leave_out_deletions():
    outcome = filtered([("1", "", "D"), ("2", "", "")], {"op": {"sign": "E", "low": "D"}})
    assert table(outcome, "id") == [("2",)]
