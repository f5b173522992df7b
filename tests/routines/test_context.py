"""ctx, the global part and libraries."""

import pytest

from etlcore.fields import Field, FieldType
from tests.routines.bench import RULE_PATH, function, table, texts


@pytest.fixture
def bench(bench):
    rows = [("10", "001", "North"), ("10", "002", "South"), ("30", "001", "East")]
    bench.add_store(
        "regions", {"division": "char(2)", "id": "numc(3)", "name": "text"}, rows, ["division", "id"]
    )
    return bench


def test_ctx_names_the_request_and_the_package(bench):
    bench.start("print(ctx.request, ctx.datapakid, ctx.simulation)")
    assert bench.routines.printed == "7 2 False\n"


def test_only_a_routine_that_asks_keeps_its_order(bench):
    routines = bench.open(
        start_routine=function("start_routine", "df", "ctx.keep_order()\nreturn df[::-1]"),
        end_routine=function("end_routine", "df", "return df"),
    )
    given, structure = table(bench.fields, bench.rows), bench.plan.structure("given")
    started = routines.run_on_package("start_routine", given, structure)
    assert (started.keep_order, started.rows["RECORD"].to_pylist()) == (True, [3, 2, 1])
    assert not routines.run_on_package("end_routine", given, structure).keep_order


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("", ["North", "South", "East"]),
        (", matching=df[['division']]", ["North", "South"]),
        (", matching=df[['division', 'id', 'RECORD']]", ["North"]),
        (", matching=df.division, columns='name'", ["North", "South"]),
        (", matching=df[['division']][:0]", []),
        (", matching={'id': 1}", ["North", "East"]),
        (", matching={'id': [2, 'no number']}", ["South"]),
    ],
)
def test_a_store_is_read_whole_or_for_all_entries(bench, arguments, expected):
    bench.start(f"print(*ctx.read('regions'{arguments})['name'])")
    assert bench.routines.printed.split() == expected


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("ctx.read('region')", 'line 2: This request has no store "region". Did you mean "regions"?'),
        ("ctx.read('regions', matching=df)", 'line 2: Store regions has no field "amount"'),
        ("ctx.read('regions', matching=5)", '"matching" takes a DataFrame'),
    ],
)
def test_a_wrong_read_is_explained_at_its_line(bench, code, expected):
    assert expected in bench.failure(code).text


def test_routines_share_the_global_part_within_a_package(bench):
    start = function("start_routine", "df", "global names\nnames = dict(zip(stored['id'], stored['name']))")
    bench.run("start_routine", start, global_part="stored = ctx.read('regions')\nnames = {}")
    rule = function("rule", "row", "return names.get(row.id)")
    result = bench.routines.run_on_records(
        RULE_PATH, rule, table(bench.fields, bench.rows), Field("result", FieldType("text"))
    )
    assert texts(result.values) == ["East", "South", ""]


def test_globals_libraries_and_the_decimal_context_are_fresh_for_each_package(bench):
    bench.objects["libraries"] = {
        "tally": "from __future__ import annotations\nimport base, dataclasses\n"
        "@dataclasses.dataclass\nclass Box:\n    n: int\nbox = Box(base.START)",
        "base": "START = Decimal(0)",
    }
    for _ in range(2):
        bench.start(
            """
            import decimal, tally
            tally.box.n += 1
            seen.append(1)
            print(tally.box.n, len(seen), Decimal("1.234") * 1)
            decimal.getcontext().prec = 2
            """,
            global_part="seen = []",
        )
        assert bench.routines.printed == "1 1 1.234\n"


def test_a_library_of_an_earlier_package_is_gone(bench):
    bench.objects["libraries"] = {"rates": "RATE = 1"}
    bench.start("import rates")
    bench.objects["libraries"] = {}
    assert "No module named 'rates'" in bench.failure("import rates").text
