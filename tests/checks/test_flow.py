import copy

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from etlcore.checks.flow import check_flow
from etlcore.checks.needs import needs
from etlcore.definitions.flow import Flow, Reference
from etlcore.formulas.reference.tables import REFERENCE_FLOW
from tests.support import layers

SOUND = yaml.load(
    """
meanings:
  kinds: {type: mapping, values: {A: Asset}}
  sids: {type: sid, store: regions, sid_field: sid, value_field: name}
conversions:
  LOUD: {input: TOLOWER(VALUE), output: TOUPPER(VALUE)}
infoobjects:
  region: {type: char(3), master_data: regions}
libraries:
  tools: "def same(value): return value"
sources:
  file:
    type: file
    record_mode: OP
    fields:
      NR: {type: char(4), conversion: LOUD}
      KIND: {type: char(1), meaning: kinds}
      REGION: {infoobject: region}
      DAY: date
      AMOUNT: {type: "dec(9,2)", currency: CURRENCY}
      CURRENCY: char(5)
      OP: char(1)
infosources:
  between: {fields: {id: char(4)}}
stores:
  regions: {type: standard, key: code, fields: {code: {infoobject: region}, sid: int, name: text}}
  sales:
    type: standard
    key: [id]
    fields: {id: char(4), kind: text, region: text, boss: text, amount: "dec(9,2)", note: char(2)}
  totals: {type: cube, key: [id], fields: {id: char(4), amount: "dec(9,2)"}}
transformations:
  t:
    source: file
    target: sales
    global_part: import tools
    rules:
      id: LOUD_OUT(NR)
      kind: MEANING(KIND) & MEANING(AMOUNT, sids)
      region: REGION.name
      boss: LOOKUP(regions.name, REGION)
      amount: AMOUNT
  up: {source: sales, target: totals, rules: {id: id, amount: amount}}
  into: {source: file, target: between, rules: {id: NR}}
  out: {source: between, target: sales, rules: {id: id}}
loads:
  load: {transformation: t, filter: {DAY: [{option: BT, low: "20240101", high: "20241231"}]}}
  through: {transformation: [into, out], mode: delta}
  recent: {transformation: t, mode: delta}
  summing: {transformation: up, mode: delta}
""",
    yaml.BaseLoader,
)
GONE = object()


def changed(changes):
    content = copy.deepcopy(SOUND)
    for path, value in changes.items():
        *parents, last = path.split("/")
        holder = content
        for key in parents:
            holder = holder.setdefault(key, {})
        if value is GONE:
            del holder[last]
        else:
            holder[last] = value
    return REFERENCE_FLOW.overlaid(Flow.model_validate(content))


def place(problem):
    return "/".join(map(str, problem.path))


def test_a_sound_flow_has_no_problem():
    assert check_flow(changed({})) == []


FILE, SALES, T = "sources/file/fields", "stores/sales", "transformations/t"
END = "def end_routine(rows, ctx):\n    pass"
STORE = {"type": "append", "fields": {"a": "int"}}


def line(**selection):
    return [selection]


# The key that is changed, its new value, what the problem's path adds to that key, and words of its text.
FAULTS = [
    ("stores/my store", STORE, "", "cannot be a name"),
    ("stores/..", STORE, "", "cannot be a name"),
    ("loads/a__b", {"transformation": "t"}, "", '"__"'),
    ("libraries/my-tools", "", "", "cannot import"),
    (f"{FILE}/record", "int", "", "reserved"),
    (f"{FILE}/RECORDMODE", "char(1)", "", "reserved"),
    (f"{FILE}/__line", "int", "", "reserved"),
    (f"{FILE}/ x", "int", "", "no blanks around"),
    (f"{FILE}/day", "int", "", 'repeats "DAY"'),
    (FILE, {f"f{number}": "int" for number in range(2001)} | {"OP": "text"}, "", "1 to 2,000 fields"),
    (f"{FILE}/DAY", {"label": "Day"}, "", "has no type"),
    (f"{FILE}/REGION/infoobject", "regoin", "", 'Did you mean "region"?'),
    (f"{FILE}/KIND/meaning", "kind", "", 'Did you mean "kinds"?'),
    (f"{FILE}/NR/conversion", "ALFA", "", 'Did you mean "ALPHA"?'),
    (f"{FILE}/AMOUNT/currency", "CURENCY", "", 'Did you mean "CURRENCY"?'),
    (f"{FILE}/AMOUNT/unit", "DAY", "", "held in a char field"),
    (f"{FILE}/NR/currency", "CURRENCY", "", "Only a number"),
    (f"{FILE}/NR/decimal", ",", "", "Only a number"),
    (f"{FILE}/AMOUNT/date_format", "DD/MM/YYYY", "", "Only a date"),
    (f"{FILE}/DAY", {"type": "date", "date_format": "DD/MM"}, "/date_format", "no date format"),
    (f"{SALES}/fields/note", {"type": "char(2)", "optional": True}, "/optional", "only a file source"),
    ("infosources/between/fields/id", {"type": "char(4)", "position": "1-4"}, "/position", "only a file"),
    (f"{FILE}/NR/key_figure", True, "", "can be a key figure"),
    ("sources/file/record_mode", "OPP", "", 'Did you mean "OP"?'),
    ("sources/file/record_mode", "DAY", "", "char(1)"),
    ("sources/file/encoding", "klingon", "", "klingon"),
    (f"{SALES}/key", ["id", "knd"], "/1", 'Did you mean "kind"?'),
    (f"{SALES}/key", ["id", "ID"], "/1", "repeats"),
    (f"{SALES}/key", [], "", 'needs a "key"'),
    ("stores/regions/key", ["cod"], "/0", 'Did you mean "code"?'),
    ("infoobjects/region/master_data", "region", "", 'Did you mean "regions"?'),
    ("infoobjects/region/compound", ["land"], "/0", "no InfoObject"),
    ("meanings/sids/store", "region", "", 'Did you mean "regions"?'),
    (f"{T}/source", "fil", "", 'Did you mean "file"?'),
    (f"{T}/target", "sale", "", 'Did you mean "sales"?'),
    (f"{T}/target", "file", "", "is a source"),
    ("transformations/up/target", "sales", "", "feed itself"),
    (f"{T}/rules/nte", "NR", "", 'Did you mean "note"?'),
    (f"{T}/rules/ID", "NR", "", "repeats"),
    (f"{T}/rules", {"idd": "NR"}, "/idd", 'Did you mean "id"?'),
    (f"{T}/rules", {"note": "NR"}, "", 'key field "id" has no rule'),
    (f"{T}/rules", {}, "", "No field has a rule"),
    (f"{T}/rules/note", "KND", "/formula", 'Did you mean "KIND"?'),
    (f"{T}/rules/note", {"constant": "abc"}, "/constant", "does not fit"),
    (f"{T}/rules/note", {"routine": "def rule(a, ctx):\n  return )"}, "/routine", "not valid Python"),
    (f"{T}/rules/note", {"formula": "NR", "aggregation": "sum"}, "/aggregation", "Only a key figure"),
    (f"{T}/rules/note", {"formula": "NR", "aggregation": "max"}, "/aggregation", "number, date or time"),
    (f"{T}/rules/id", {"formula": "NR", "aggregation": "min"}, "/aggregation", "key field"),
    ("transformations/up/rules/amount", {"formula": "amount", "aggregation": "max"}, "/aggregation", "cube"),
    ("transformations/into/rules/id", {"formula": "NR", "aggregation": "max"}, "/aggregation", "InfoSource"),
    (f"{T}/rule_groups", {"one": {"nte": "NR"}}, "/one/nte", 'Did you mean "note"?'),
    (f"{T}/rule_groups", {"": {}}, "/", "rule group's name"),
    (f"{T}/global_part", "import tool", "", 'Did you mean "tools"?'),
    (f"{T}/start_routine", END, "", "must define"),
    (f"{T}/start_routine", {"sql": "SELECT x FROM source_package"}, "/sql", '"x"'),
    (f"{T}/end_routine_fields", ["note"], "", "no end routine"),
    (f"{T}/expert_aggregation", {"amount": "sum"}, "", "no expert routine"),
    ("loads/load/transformation", "tt", "", 'Did you mean "t"?'),
    ("loads/through/transformation", ["into", "otu"], "/1", 'Did you mean "out"?'),
    ("loads/through/transformation", ["out", "into"], "", "Swap them"),
    ("loads/through/transformation", ["t", "up"], "", "Only an InfoSource"),
    ("loads/through/transformation", "into", "", "keeps no data"),
    ("loads/through/transformation", "out", "", "holds no data"),
    ("loads/load/request_by_request", True, "", "delta load from a store"),
    ("loads/load/semantic_key", ["NRR"], "/0", 'Did you mean "NR"?'),
    ("loads/load/filter/DAYS", [], "", 'Did you mean "DAY"?'),
    ("loads/load/filter/DAY", line(low="20240230"), "/0/low", "20240230"),
    ("loads/load/filter/DAY", line(option="CP", low="2024*"), "/0/option", "needs text"),
    ("loads/load/filter/AMOUNT", line(option="GT", low="1.005"), "/0/low", "more decimals"),
    ("loads/load/filter/NR", line(low="1", high="2"), "/0/high", "use the option BT"),
    ("loads/load/filter/NR", line(option="BT", low="1"), "/0", 'needs "high"'),
    ("loads/load/filter/NR", line(option="BT", low="9", high="10"), "/0/high", "as text"),
    ("loads/load/filter/NR", line(option="CP", low="a#"), "/0/low", "escape"),
]


@pytest.mark.parametrize(
    ("key", "value", "below", "words"), FAULTS, ids=[f"{each[0]} {each[3]}" for each in FAULTS]
)
def test_one_fault_is_one_problem_at_its_key(key, value, below, words):
    problems = check_flow(changed({key: value}))
    assert [(place(problem), problem.is_warning) for problem in problems] == [(key + below, False)], problems
    assert words in problems[0].text


def test_sources_infosources_and_stores_share_their_names_whatever_the_case():
    problems = check_flow(changed({"stores/FILE": STORE}))
    assert sorted(map(place, problems)) == ["sources/file", "stores/FILE"]


def test_a_fault_in_code_or_a_formula_has_its_line():
    problems = check_flow(changed({f"{T}/rules/note": "NR &\n  KND", f"{T}/end_routine": f"{END}\n    ("}))
    assert sorted((place(problem), problem.line) for problem in problems) == [
        (f"{T}/end_routine", 3),
        (f"{T}/rules/note/formula", 2),
    ]


def test_independent_faults_are_all_listed():
    changes = {f"{FILE}/KIND/meaning": "x", f"{T}/rules/note": "X", "loads/load/semantic_key": "x"}
    assert len(check_flow(changed(changes))) == 3


def test_an_expert_routine_stands_alone():
    (problem,) = check_flow(changed({f"{T}/expert_routine": "def expert_routine(rows, ctx): pass"}))
    assert place(problem) == f"{T}/rules"


def test_a_snapshot_cannot_sum():
    changes = {
        "loads/load/mode": "snapshot",
        f"{T}/rules/amount": {"formula": "AMOUNT", "aggregation": "sum"},
    }
    (problem,) = check_flow(changed(changes))
    assert (place(problem), "Give amount" in problem.text) == ("loads/load/mode", True)


def test_a_store_cannot_feed_itself_through_an_infosource():
    (problem,) = check_flow(
        changed({"transformations/into/source": "sales", "transformations/into/rules/id": "id"})
    )
    assert (place(problem), "feed itself" in problem.text) == ("loads/through/transformation", True)


def test_an_end_routine_that_sets_an_unlisted_field_is_warned_of():
    code = "def end_routine(rows, ctx):\n    rows['note'] = 'x'"
    (problem,) = check_flow(changed({f"{T}/end_routine": code}))
    assert problem.is_warning
    assert 'Add note to "end_routine_fields"' in problem.text
    assert check_flow(changed({f"{T}/end_routine": code, f"{T}/end_routine_fields": "note"})) == []


def test_checking_some_objects_leaves_out_the_others_but_not_what_keeps_them_from_being_checked():
    only = [Reference("transformations", "t")]
    assert check_flow(changed({"loads/load/semantic_key": "x"}), only) == []
    assert list(map(place, check_flow(changed({f"{SALES}/key": "x"}), only))) == [f"{SALES}/key/0"]


@pytest.mark.parametrize(
    ("reference", "expected"),
    [
        ("loads/through", "transformations/into transformations/out"),
        ("sources/file", "conversions/LOUD infoobjects/region meanings/kinds"),
        ("infoobjects/region", "stores/regions"),
        ("meanings/sids", "stores/regions"),
        ("transformations/up", "stores/sales stores/totals"),
        ("libraries/tools", ""),
    ],
)
def test_an_object_needs_what_it_names(reference, expected):
    assert sorted(map("/".join, needs(changed({}), Reference(*reference.split("/"))))) == expected.split()


def test_a_transformation_needs_what_its_formulas_and_routines_name():
    sql = {"sql": "SELECT * FROM source_package WHERE NR IN (SELECT id FROM totals)"}
    found = set(map("/".join, needs(changed({f"{T}/start_routine": sql}), Reference("transformations", "t"))))
    assert found >= {
        "libraries/tools",
        "stores/totals",
        "stores/regions",
        "meanings/kinds",
        "conversions/LOUD",
    }


def keys(content, prefix=""):
    for key, value in content.items():
        yield prefix + key
        if isinstance(value, dict):
            yield from keys(value, f"{prefix}{key}/")


@settings(max_examples=300)
@given(
    st.sampled_from(list(keys(SOUND))),
    st.sampled_from([GONE, GONE, "", "x", "sales", "file", "between", "region", "DAY", "int", {}, [], STORE]),
)
def test_no_damage_to_a_flow_makes_the_checks_raise_or_report_a_place_that_is_not_there(key, value):
    try:
        flow = changed({key: value})
    except ValidationError:
        return
    assert all(flow.get(Reference(*problem.path[:2])) is not None for problem in check_flow(flow))
    assert all(
        flow.get(each) is not None for reference in flow.references() for each in needs(flow, reference)
    )


def test_a_snapshot_may_sum_in_a_cube_but_not_in_a_standard_store():
    content = layers.flow(outbound={"mode": "snapshot"})
    content["transformations"]["to_summary"]["rules"]["amount"] = {"formula": "amount", "aggregation": "sum"}
    assert check_flow(Flow.model_validate(content)) == []
    content["stores"]["summary"]["type"] = "standard"
    [problem] = check_flow(Flow.model_validate(content))
    assert (place(problem), "or use a cube" in problem.text) == ("loads/outbound/mode", True)
