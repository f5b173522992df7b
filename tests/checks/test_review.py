import pytest

from etlcore.checks.flow import check_flow
from etlcore.checks.review.drift import unsigned_sums
from etlcore.checks.review.effects import Effect
from etlcore.checks.review.load import review_load
from etlcore.checks.review.sql_code import sql_findings
from etlcore.definitions.flow import Flow, Reference
from etlcore.transform.compiled import compile_load
from tests.transform.bench import routine

FIELDS = {"id": "char(4)", "item": "numc(2)", "land": "char(2)", "amount": "dec(9,2)", "count": "int"}
RULES = {name: name for name in FIELDS}


TABLE = {"type": "sql", "connection": "erp", "table": "t", "delta": {"type": "trigger"}}


def layered(
    store="standard",
    key=("id", "item"),
    load=None,
    libraries=None,
    rules=None,
    first="append",
    **transformation,
):
    source = {"type": first, "key": ["id", "item"], "fields": FIELDS}
    return Flow.model_validate(
        {
            "libraries": libraries or {},
            "connections": {"erp": {"url": "sqlite:////erp.db"}},
            "sources": {"table": source | TABLE} if first == "table" else {},
            "stores": {
                **({} if first == "table" else {"first": source}),
                "second": {"type": store, "key": key, "fields": FIELDS},
                "lands": {
                    "type": "standard",
                    "key": "code",
                    "fields": {"code": "char(4)", "name": "char(2)"},
                },
            },
            "transformations": {
                "t": {
                    "source": "table" if first == "table" else "first",
                    "target": "second",
                    "rules": RULES | (rules or {}),
                    **transformation,
                }
            },
            "loads": {"load": {"transformation": "t", "mode": "delta", **(load or {})}},
        }
    )


def warnings(flow):
    problems = check_flow(flow)
    assert all(problem.is_warning for problem in problems), problems
    assert problems == review_load(flow, "load")
    return problems


def effects(flow):
    return " ".join(f"{problem.line}:{Effect(problem.text).name}" for problem in warnings(flow))


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["return rows.sort_values('amount')"], "2:SORTS"),
        (["rows.sort_values('amount', inplace=True)"], "2:SORTS"),
        (["return rows.iloc[::-1]"], "2:SORTS"),
        (["ctx.keep_order()", "return rows.sort_values('amount')"], "2:KEEPS_ORDER 3:SORTS_FOR_GOOD"),
        (["return rows[rows.land != '']"], "2:DELETES"),
        (["keep = rows.land != ''", "kept = rows.loc[keep].copy()", "return kept"], "3:DELETES"),
        (["rows.drop(rows[rows.amount < 0].index, inplace=True)"], "2:DELETES"),
        (["return (rows", "  .sort_values('id')", "  .drop_duplicates('id'))"], "3:SORTS 4:DELETES"),
        (["return rows.groupby('id', as_index=False).last()"], "2:CONDENSES"),
        (["return pd.concat([rows, rows.assign(land='XX')])"], "2:COPIES"),
        (["return spread_over_days(rows, 'id', 'id', 'amount')"], "2:COPIES"),
        (["return spread_over_months(rows, 'id', 'id', 'amount')"], "2:COPIES"),
        (["return spread_over_periods(rows, 'id', 'id', 'amount')"], "2:COPIES"),
        (["return rows.loc[rows.index.repeat(2)]"], "2:COPIES"),
        (["parts = []", "parts.append(rows.head(1))", "return pd.concat(parts)"], "3:DELETES 4:COPIES"),
        (["other = rows.copy()", "other.dropna(inplace=True)", "return other"], "2:COPIES_WHOLE 3:DELETES"),
        (
            ["return rows.merge(ctx.read('lands', {'code': rows.id}), left_on='id', right_on='code')"],
            "2:JOINS",
        ),
        (["rows.loc[rows.land == '', 'land'] = 'DE'"], ""),
        (
            ["ctx.monitor.warning('Blank', records=rows[rows.land == ''].sort_values('id'))", "return rows"],
            "",
        ),
        (["top = rows.sort_values('amount').head(1)", "print(top)"], ""),
        (["names = ['id', 'land']", "return rows.drop(columns='count')[names]"], ""),
        (["return rows.assign(land=rows.id.map(ctx.read('lands', {'code': rows.id}).dropna().name))"], ""),
    ],
)
def test_the_lines_that_change_which_rows_a_python_routine_returns_are_pointed_to(lines, expected):
    assert effects(layered(start_routine=routine("start_routine", *lines))) == expected


def test_the_package_is_followed_into_the_global_part_and_libraries():
    flow = layered(
        libraries={"tools": "def latest(frame):\n    return frame.tail(1)"},
        global_part="import tools\n\ndef tidy(table):\n    return tools.latest(table.sort_values('id'))",
        end_routine=routine("end_routine", "return rows.pipe(tidy)"),
    )
    assert [(problem.path[-1], problem.line) for problem in warnings(flow)] == [
        ("tools", 2),
        ("global_part", 4),
    ]


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT * FROM source_package\nWHERE land <> ''\nORDER BY amount", "2:DELETES 3:SORTS"),
        ("SELECT DISTINCT * FROM source_package", "1:DELETES"),
        ("FROM source_package\nUNION ALL FROM source_package", "2:COPIES"),
        ("SELECT p.* FROM source_package p\nLEFT JOIN lands ON code = id", "2:JOINS"),
        ("WITH a AS (FROM source_package),\nb AS (FROM a LIMIT 1)\nFROM b", "2:DELETES"),
        ("SELECT * REPLACE (sum(amount) OVER (ORDER BY id) AS amount) FROM source_package", ""),
        ("SELECT * REPLACE ((SELECT name FROM lands WHERE code = id) AS land) FROM source_package", ""),
        ("SELECT * REPLACE ('where' AS land) FROM source_package -- ORDER BY id", ""),
    ],
)
def test_the_clauses_that_change_which_rows_an_sql_routine_returns_are_pointed_to(sql, expected):
    assert effects(layered(start_routine={"sql": sql}, load={"lookups": "as_loaded"})) == expected


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT * REPLACE ($$ it's where $$ AS land) FROM source_package /* /* */ LIMIT 1 */", ""),
        ("SELECT 'äöüäöüäöü' AS land, * EXCLUDE land FROM source_package\nWHERE\nid > 1", "2:DELETES"),
        ("SELECT p.*\nFROM source_package p,\nlands", "3:JOINS"),
        ("SELECT id, land, sum(amount) AS amount\nFROM source_package\nGROUP BY ALL", "3:CONDENSES"),
        ("FROM source_package\nORDER BY ALL\nFETCH FIRST 3 ROWS ONLY", "2:SORTS 3:DELETES"),
        ("FROM source_package\nEXCEPT\nFROM source_package\nUSING SAMPLE 3", "2:DELETES 4:DELETES"),
        ("FROM source_package\nQUALIFY row_number() OVER (ORDER BY id) = 1", "2:DELETES"),
        ("SELECT * REPLACE (\nunnest([1, 2]) AS amount) FROM source_package", "2:COPIES"),
        ("FROM (\nUNPIVOT source_package ON amount)", "2:COPIES"),
        (
            "WITH l AS (FROM lands WHERE code > '')\nSELECT p.* FROM source_package p JOIN l ON true",
            "2:JOINS",
        ),
        ("WITH a (x) AS MATERIALIZED (FROM source_package),\nb AS (FROM a LIMIT 1)\nFROM b", "2:DELETES"),
        ("FROM (WITH source_package AS (FROM lands) FROM source_package LIMIT 1)", ""),
        pytest.param(f"SELECT id{' + 1' * 900} FROM source_package\nLIMIT 1", "2:DELETES", id="deep"),
    ],
)
def test_clauses_are_found_however_they_are_written(sql, expected):
    assert " ".join(sorted(f"{each.line}:{each.effect.name}" for each in sql_findings((), sql))) == expected


def test_skipping_records_in_a_rule_deletes_from_the_package():
    skipping = routine("rule", "if not source_fields.land:", "    raise SkipRecord", "return 1")
    flow = layered(rules={"count": {"routine": skipping}, "land": "IF(land = '',\nSKIP_RECORD(), land)"})
    assert effects(flow) == "3:DELETES 2:DELETES"


def test_a_full_load_is_not_reviewed():
    assert (
        warnings(layered(load={"mode": "full"}, start_routine=routine("start_routine", "return rows[:1]")))
        == []
    )


def test_activating_the_transformation_alone_brings_the_review_of_its_delta_loads():
    flow = layered(start_routine=routine("start_routine", "return rows[:1]"))
    assert len(check_flow(flow, [Reference("transformations", "t")])) == 1


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"load": {"filter": {"id": [{"low": "1"}]}}}, []),
        ({"load": {"filter": {"land": [{"low": "DE"}]}}}, ["land is outside the key"]),
        ({"rules": {"id": "ALPHA_OUT(id)", "land": "LOOKUP(lands.name, id)", "count": "1"}}, []),
        ({"key": ["id"]}, ["lacks all or part of item"]),
        ({"rules": {"id": "LEFT(2, id)"}}, ["lacks all or part of id"]),
        ({"rules": {"item": "ROUND(item, -1)"}}, ["lacks all or part of item"]),
        ({"rules": {"id": "DATE_MONTH2(DATECONV(id))"}}, ["lacks all or part of id"]),
        ({"rules": {"id": "DATE_YEAR(LAST_DAY_OF_MONTH(DATECONV(id)))"}}, ["lacks all or part of id"]),
        ({"rules": {"id": "DATE_FISCPER3(DATECONV(id), 'K4')"}}, ["lacks all or part of id"]),
        ({"key": ["id", "item", "land"]}, ["made from land, outside the key"]),
    ],
)
def test_an_overwriting_target_must_go_by_the_sources_key(options, words):
    assert warnings(layered(first="standard", **options)) == []
    found = warnings(layered(first="table", **options))
    assert len(found) == len(words)
    assert all(each in problem.text for each, problem in zip(words, found, strict=True))


def cube(**options):
    return layered("cube", ["id", "item", "land"], first="standard", **options)


def test_behind_a_standard_store_only_merging_is_pointed_to():
    lines = "rows = rows[rows.RECORDMODE != 'X'].sort_values('id')", "return rows.groupby('id').last()"
    positive = {"filter": {"amount": [{"option": "GT", "low": "0"}]}}
    flow = cube(start_routine=routine("start_routine", *lines), rules={"count": "1"}, load=positive)
    assert effects(flow) == "3:CONDENSES_STATES"


def reading(*lines):
    return {"end_routine": routine("end_routine", *lines)}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"rules": {"land": "LOOKUP(lands.name, id)"}}, ""),
        (
            reading(
                "print(ctx.read('lands', matching={'code': rows.id}), ctx.lookup('lands', 'name', rows.id))"
            ),
            "",
        ),
        (reading("ctx.monitor.info('second')"), ""),
        (reading("print(ctx.read('lands'))"), '"lands" without a key'),
        (reading("print(ctx.read('lands'))") | {"load": {"lookups": "as_loaded"}}, ""),
        (
            {
                "end_routine": {
                    "sql": "SELECT * REPLACE ((SELECT max(name) FROM lands) AS land) FROM result_package"
                }
            },
            "without a key",
        ),
        (reading("print(ctx.read('second'))"), "cannot be rebuilt"),
        (reading("name = 'second'", "print(ctx.read(name, rows[['land']]))"), "cannot be rebuilt"),
        (reading("print(ctx.formula('LOOKUP(second.count, x)', x=rows.land))"), "cannot be rebuilt"),
    ],
)
def test_reads_that_are_not_followed_by_key_are_named(options, words):
    assert [words in problem.text for problem in warnings(cube(**options))] == [True] * bool(words)


@pytest.mark.parametrize(
    ("formula", "keeps_sign"),
    [
        ("amount * IF(land = 'DE', -1, 1.19) / 2", True),
        ("ROUND(amount - count, 1)", True),
        ("IF(count = 0, 0, -amount)", True),
        ("IF(land = 'DE', CURRENCY_SHIFT(amount, 'JPY'), 0)", True),
        ("amount * ABS(count)", True),
        ("amount * amount / count", True),
        ({"constant": "1"}, False),
        ("amount * count", False),
        ("ABS(amount)", False),
        ("amount + 1", False),
        ("IF(amount > 0, amount, 0)", False),
    ],
)
def test_the_sums_that_lose_the_sign_of_a_reversal_are_found(formula, keeps_sign):
    chain = compile_load(cube(rules={"amount": formula}), "load")
    assert unsigned_sums(chain, {"amount", "count"}) == (set() if keeps_sign else {"amount"})
