import pytest

from etlcore.routines.catalog import SQL_TEMPLATES, TEMPLATES
from etlcore.routines.checks.code import assigned_fields, check_code, check_library, code_needs
from etlcore.routines.checks.sql import check_sql
from tests.routines.bench import RULE_PATH, Bench, function


@pytest.fixture
def bench(tmp_path):
    bench = Bench(None, tmp_path)
    bench.objects["libraries"] = {"tax": "RATE = 19\ndef rule(row, ctx): pass"}
    bench.objects["stores"] = {
        name: {"type": "append", "fields": {"a": "int"}} for name in ("regions", "day")
    }
    return bench


@pytest.mark.parametrize(
    ("code", "line", "expected"),
    [
        ("def rule(row, ctx):\n    return (", 2, "not valid Python"),
        ("def rule(row, ctx): pass\nreturn 1", 2, "'return' outside function"),
        ("def rule(row, ctx):\n\tx = 1\n        return x", 3, "tabs and spaces"),
        ("\ndef rules(row, ctx): pass", 2, 'must define the function "def rule(source_fields, ctx)"'),
        ("async def rule(row, ctx): pass", 1, "must define the function"),
        ("", 1, "must define the function"),
        ("def rule(row): pass", 1, "two parameters"),
        ("import taxes\ndef rule(row, ctx): pass", 1, 'Did you mean "tax"?'),
        (function("rule", "row", "return row.divison"), 2, 'no field "divison". Did you mean "division"?'),
        (function("rule", "row", "ctx.monitor.warn('x')"), 2, 'Did you mean "warning"?'),
        (function("rule", "row", "return ctx.datapakit"), 2, 'Did you mean "datapakid"?'),
        (function("rule", "row", "ctx.read('region')"), 2, 'no store "region". Did you mean "regions"?'),
        ("x = " + "-" * 100_000 + "1", None, "nested too deeply"),
        ("#" * 1_000_001, None, "more than 1,000,000 characters"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_wrong_code_is_refused_with_its_line(bench, code, line, expected):
    (problem,) = check_code(RULE_PATH, code, "rule", bench.flow())
    assert (problem.path, problem.line) == (RULE_PATH, line)
    assert expected in problem.text


@pytest.mark.parametrize(
    "code",
    [
        "from tax import rule",
        "import re, tax, numpy.linalg\ndef rule(row, ctx, extra=1): return re.sub('\\d', '', row.id)",
        "try:\n    import not_installed\nexcept ImportError: pass\ndef rule(row, ctx): return row.RECORDMODE",
        "def rule(row, ctx):\n    row = row._asdict()\n    return row.get('id')",
        "raise SystemExit\ndef rule(row, ctx): pass",
    ],
)
def test_sound_code_passes_without_being_run(bench, code):
    assert check_code(RULE_PATH, code, "rule", bench.flow()) == []


def test_a_filtered_package_that_is_never_returned_gives_a_warning(bench):
    def problems(body):
        code = function("start_routine", "df", body)
        return check_code(("transformations", "t", "start_routine"), code, "start_routine", bench.flow())

    assert [(each.line, each.is_warning) for each in problems("df = df[df.id > '1']")] == [(2, True)]
    assert problems("df = df[df.id > '1']\nreturn df") == problems("df['id'] = '1'") == []


def test_every_template_passes(bench):
    for name, code in TEMPLATES.items():
        if name != "extract":  # It belongs to a source, and is checked with one.
            assert check_code(RULE_PATH, code, name if "def " in code else None, bench.flow()) == []
    for kind, sql in SQL_TEMPLATES.items():
        assert check_sql(("transformations", "t", kind), sql, bench.flow()) == []


@pytest.mark.parametrize("name", ["json", "pandas", "etlcore", "my-library", "class"])
def test_a_library_needs_a_free_name_that_python_can_import(bench, name):
    bench.objects["libraries"][name] = "x = 1"
    assert [problem.path for problem in check_library(bench.flow(), name)] == [("libraries", name)]
    assert check_library(bench.flow(), "tax") == []


def test_code_needs_what_it_imports_and_quotes_but_not_a_store_named_like_a_column(bench):
    code = (
        "STORE = 'regions'\ndef f(df, ctx):\n    from tax import RATE\n    return ctx.read(STORE), df['day']"
    )
    assert code_needs(code, bench.flow()) == {("libraries", "tax"), ("stores", "regions")}
    assert code_needs("def (", bench.flow()) == set()


def test_the_fields_that_code_assigns_are_proposed(bench):
    code = (
        "df.loc[df['id'] == '1', ['day']] = None\ndf['count'] += 1\ndf = df.assign(amount=df.division, x=1)"
    )
    assert assigned_fields(code, bench.flow().structure("wanted")) == ["amount", "count", "day"]
