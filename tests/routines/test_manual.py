"""Runs the manual's examples, and holds them to the tables and messages that the manual shows."""

import re
from pathlib import Path

import pytest

from etlcore.messages import LOOKUP_MISSED, AbortError
from etlcore.routines import catalog
from etlcore.routines.checks.code import check_code
from etlcore.routines.checks.sql import check_sql
from tests.routines.bench import RULE_PATH, table, texts

DOCS = Path(__file__).parents[2] / "docs" / "reference"
REFERENCE = (DOCS / "routines.md").read_text()
TYPES = {"DAY": "date", "SINCE": "date", "UNTIL": "date", "AMOUNT": "dec(15,2)", "RATE": "dec(5,2)"}


def tables(text):
    for block in re.findall(r"(?:^\|.*\n)+", text, re.MULTILINE):
        head, _, *rows = ([cell.strip() for cell in line[1:-1].split("|")] for line in block.splitlines())
        yield {name: TYPES.get(name, "char(10)") for name in head}, rows


def examples():
    """Each block of code, the library and global part that precede it, and the text up to the next one."""
    for page in ("routines.md", "from-abap.md"):
        shared = []
        pattern = r"```(?:python|sql)\n(.*?)```(.*?)(?=```|\n#|\Z)"
        for number, (code, shown) in enumerate(re.findall(pattern, (DOCS / page).read_text(), re.DOTALL)):
            if code.startswith("# "):
                shared.append(code)
            else:
                yield pytest.param(code, shared, shown, id=f"{page}-{number + 1}")
                shared = []


@pytest.fixture
def bench(bench):
    (bench.fields, bench.rows), customers, rates, *_ = tables(REFERENCE.partition("## Sample data")[2])
    bench.add_store("customers", *customers, key="CUSTOMER")
    bench.add_store("rates", *rates, key=["DIVISION", "UNTIL"], valid_from="SINCE", valid_to="UNTIL")
    return bench


def run(bench, code, global_part):
    name = re.match(r"def (\w+)|", code)[1]
    if name is None:
        assert check_sql(("transformations", "t", "start_routine"), code, bench.flow()) == []
        return bench.run("start_routine", {"sql": code}).rows
    assert check_code(RULE_PATH, code, name, bench.flow(global_part=global_part)) == []
    if name != "rule":
        returned = bench.run(name, code, global_part=global_part)
        assert returned.failures == {}
        return returned.rows
    rows, routines = table(bench.fields, bench.rows), bench.open(global_part=global_part)
    target = bench.plan.structure("wanted")[re.search(r"# For (\w+)", code)[1]]
    values, failures, skipped, _ = routines.run_on_records(RULE_PATH, code, rows, target)
    assert failures == {}
    rows = rows.drop_columns(target.name).append_column(target.name, values)
    return rows.filter([not each for each in skipped.to_pylist()])


@pytest.mark.parametrize(("code", "shared", "shown"), list(examples()))
def test_an_example_gives_what_the_manual_shows(bench, code, shared, shown):
    global_part = "".join(part for part in shared if part.startswith("# Global part"))
    bench.objects["libraries"] = {part.split()[2]: part for part in shared if part.startswith("# Library")}
    messages, results = re.findall(r"^- ([EWI] .*)", shown, re.MULTILINE), list(tables(shown))
    assert messages or results
    try:
        rows = run(bench, code, global_part).sort_by("RECORD")
    except AbortError as abort:
        bench.log.add(abort.message)
    for fields, expected in results:
        kept = rows.filter([record not in bench.log.rejections for record in rows["RECORD"].to_pylist()])
        assert [list(row) for row in zip(*(texts(kept[name]) for name in fields), strict=True)] == expected
    assert messages == [
        "{} {} {:03}".format(*each.kind)
        + (f", record {each.record}" if each.record else "")
        + f": {each.text}"
        for each in bench.log.kept
        if each.kind != LOOKUP_MISSED
    ]


def test_the_catalog_is_what_the_manual_lists_and_what_a_routine_finds(bench):
    entries = (*catalog.CONTEXT, *catalog.PREDEFINED, *catalog.HELPERS)
    assert [entry for entry in entries if f"| `{entry.signature}` | {entry.help} |" not in REFERENCE] == []
    bench.start(
        """
        print(*(name for name in globals() if name[0] != "_" and name not in ("ctx", "start_routine")))
        print(*(f"ctx.{name}" for name in dir(ctx) if name[0] != "_" and name != "monitor"))
        print(*(f"ctx.monitor.{name}" for name in dir(ctx.monitor) if name[0] != "_"))
        """
    )
    assert set(bench.routines.printed.split()) == {entry.name for entry in entries}
