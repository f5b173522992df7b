"""Which values ask for a wider field, and where that leads."""

from contextlib import closing
from datetime import date

import pyarrow as pa
import pytest

from etlcore.checks.flow import check_flow
from etlcore.definitions.flow import Flow
from etlcore.fields import FieldType
from etlcore.growth.widening import widening
from etlcore.messages import MessageLog
from etlcore.sources.files.records import read_source
from etlcore.staging.cutting import numbered
from etlcore.transform.lineage import Place
from etlcore.transform.package import PackageRunner
from etlcore.wider_types import Need


def flow(source, target, rules=None, key=(), **more):
    rules = rules or {name: name for name in target}
    return Flow.model_validate(
        {
            "sources": {"file": {"type": "file", "fields": source}},
            "stores": {"s": {"type": "standard" if key else "append", "key": key, "fields": target}}
            | more.pop("stores", {}),
            "transformations": {"t": {"source": "file", "target": "s", "rules": rules}}
            | more.pop("onward", {}),
            "loads": {"l": {"transformation": "t"} | more.pop("load", {})},
        }
        | more
    )


def needs(plan, path, cells):
    [name] = plan.structure("file").names
    path.write_text(f"{name};other\n" + "".join(f"{cell};x\n" for cell in cells))
    [staged] = numbered(
        [pa.concat_tables(read_source(plan.sources["file"], plan.structure("file"), MessageLog(), [path]))]
    )
    with closing(PackageRunner(plan, "l", {}, 1, date(2024, 3, 2))) as runner:
        findings = runner.run(staged, 1).log.findings.values()
    return [
        (each.need["structure"], each.need["type"], each.need["respells"]) for each in findings if each.need
    ]


@pytest.mark.parametrize(
    ("name", "present", "cells", "wider"),
    [
        ("note", "char(4)", ["x" * 5] * 1500 + ["x" * 30], "char(60)"),
        ("note", "char(4)", ["x" * 900], "text"),
        ("amount", "int", ["7", "1.234,5"], "dec(21,2)"),
        ("amount", "dec(5,2)", ["-12345.678"], "dec(11,3)"),
        ("amount", "dec(5,2)", ["1.23456"], "dec(8,5)"),
        ("amount", "dec(5,2)", ["0.333333333333"], None),
        ("amount", "int", ["100", "200", "300", "12x"], None),
        ("account", "int", ["4000", "4000-1"], "char(20)"),
        ("account", "int", ["4000", "n/a", "Sum", "2024-01-05"], None),
        ("xyz", "int", ["4000", "4100", "4200", "K430"], "char(20)"),
        ("xyz", "int", ["7", "4100", "42", "4O3"], None),
        ("item", "numc(3)", ["010", "1000"], "numc(4)"),
        ("item", "numc(3)", ["010", "A10"], "char(10)"),
        ("day", "date", ["30.01.2024", "31.01.2024 14:30"], "timestamp"),
        ("day", "date", ["01/31/2024 14:30", "02/01/2024 09:00"], "timestamp"),
        ("day", "date", ["2024-01-31", "soon"], None),
    ],
)
def test_the_type_that_the_values_need(tmp_path, name, present, cells, wider):
    found = needs(flow({name: present}, {name: present}), tmp_path / "f.csv", cells)
    assert found == ([("file", wider, False)] if wider else [])


def test_a_target_is_outgrown_but_not_by_what_fails_inside_its_rule(tmp_path):
    path = tmp_path / "f.csv"
    assert needs(flow({"v": "text"}, {"v": "char(2)"}), path, ["abcdefgh"]) == [("s", "char(20)", False)]
    assert needs(flow({"v": "text"}, {"v": "char(2)"}, {"v": "TO_NUMBER(v)"}), path, ["abcdefgh"]) == []
    assert needs(flow({"code": "text"}, {"code": "int"}), path, ["0400"]) == [("s", "char(20)", False)]
    assert needs(flow({"v": "numc(4)"}, {"v": "numc(4)"}), path, ["40", "A1"]) == [("file", "char(10)", True)]


def widened(plan, field, wider, filled=()):
    step = widening(plan, [Need("file", field, FieldType.parse(wider))], filled, "file")
    assert step.obstacles or not [each for each in check_flow(step.after) if not each.is_warning]
    return step, {f"{each.owner.name}.{each.field}": each.after for each in step.fields.values()}


def test_decimals_reach_calculations_and_routines_but_not_what_is_rounded_on_purpose():
    rules = {
        "half": "v / 2",
        "whole": "ROUND(v, 0)",
        "rounded": "v",
        "wide": "v",
        "coded": {"routine": "def rule(source_fields, ctx):\n    return source_fields.v * 2"},
    }
    target = dict.fromkeys(rules, "int") | {"rounded": {"type": "int", "round": True}, "wide": "dec(30,4)"}
    step, types = widened(flow({"v": "int"}, target, rules), "v", "dec(21,2)")
    assert types == dict.fromkeys(["file.v", "s.half", "s.coded"], "dec(21,2)")
    assert any('The routine for coded in "t" may read v' in note for note in step.notes)


def test_a_text_reaches_infoobjects_their_other_users_infosources_and_lookups():
    shared = {"name": {"infoobject": "NAME"}}
    plan = flow(
        {"id": "int", "name": "char(5)"},
        {"id": "int"} | shared,
        key=["id"],
        infoobjects={"NAME": "char(5)"},
        infosources={"between": {"fields": {"id": "int", "found": "char(5)", "short": "char(2)"}}},
        stores={
            "other": {"type": "append", "fields": {"id": "int"} | shared},
            "last": {"type": "append", "fields": {"found": "char(5)"}},
        },
        onward={
            "a": {
                "source": "other",
                "target": "between",
                "rules": {"found": "LOOKUP(s.name, id)", "short": "LEFT(2, name)"},
            },
            "b": {"source": "between", "target": "last", "rules": {"found": "found"}},
        },
    )
    expected = ["file.name", "NAME.", "s.name", "other.name", "between.found", "last.found"]
    assert widened(plan, "name", "char(20)")[1] == dict.fromkeys(expected, "char(20)")


@pytest.mark.parametrize(
    ("plan", "wider", "cause"),
    [
        (flow({"v": "numc(4)"}, {"v": "char(10)"}, key=["v"]), "numc(6)", "second rows"),
        (
            flow({"v": "char(4)"}, {"v": "char(4)", "w": "char(4)"}, {"v": "v", "w": "v"}, ["v"]),
            "char(9)",
            None,
        ),
        (
            flow({"v": "date"}, {"v": "date"}, load={"filter": {"v": [{"low": "2024-01-31"}]}}),
            "timestamp",
            "filters",
        ),
    ],
)
def test_a_step_that_would_change_keys_or_filters_is_not_possible(plan, wider, cause):
    obstacles = widened(plan, "v", wider, ["s"])[0].obstacles
    assert [cause in each for each in obstacles] == [True] * bool(cause)


def test_alpha_keeps_the_padding_of_stored_keys():
    plan = flow({"v": "text"}, {"v": "char(4)"}, {"v": "ALPHA_IN(v)"}, ["v"])
    step = widening(plan, [Need("s", "v", FieldType.parse("char(10)"))], ["s"], "file")
    assert "Give ALPHA_IN its length, 4" in step.obstacles[0]


@pytest.mark.parametrize(
    ("present", "rule", "padded", "cause"),
    [
        ("int", "LOOKUP(m.name, v)", [], None),
        ("int", "LOOKUP(m.name, v)", [Place("m", "id")], "Delete the"),
        ("numc(4)", "LOOKUP(m.name, v)", [], "would no longer find its row"),
        ("int", "LOOKUP(m.name, v + 1)", [], "would not work once v is char(20)"),
    ],
)
def test_a_looked_up_key_follows_only_where_it_keeps_its_spelling(present, rule, padded, cause):
    master = {"type": "standard", "key": ["id"], "fields": {"id": "int", "name": "text"}}
    plan = flow({"v": present}, {"name": "text"}, {"name": rule}, stores={"m": master})
    step = widening(plan, [Need("file", "v", FieldType.parse("char(20)"))], ["m"], "file", padded)
    assert cause in step.obstacles[0] if cause else step.obstacles == check_flow(step.after) == []


def test_the_widest_dec_gives_up_whole_digits_for_cents_while_nothing_is_stored(tmp_path):
    plan = flow({"v": "dec(38,0)"}, {"v": "dec(38,0)"})
    assert needs(plan, tmp_path / "f.csv", ["1.25"]) == [("file", "dec(38,2)", False)]
    assert widened(plan, "v", "dec(38,2)")[1] == {"file.v": "dec(38,2)", "s.v": "dec(38,2)"}
    assert "Delete the requests of s" in widened(plan, "v", "dec(38,2)", ["s"])[0].obstacles[0]
