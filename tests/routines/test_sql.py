from decimal import Decimal

import pytest

from etlcore.messages import MessageError
from etlcore.routines.checks.sql import check_sql, sql_assigned_fields, sql_needs
from tests.routines.bench import texts

PATH = ("transformations", "t", "start_routine", "sql")


@pytest.fixture
def bench(bench):
    bench.add_store(
        "rates", {"division": "char(2)", "rate": "dec(5,3)"}, [("10", "0.3"), ("20", "2")], "division"
    )
    return bench


def run(bench, sql, kind="start_routine"):
    assert check_sql(("transformations", "t", kind), sql, bench.flow()) == []
    return bench.run(kind, {"sql": sql})


def test_a_start_routine_joins_a_store(bench):
    returned = run(
        bench,
        "SELECT p.* REPLACE (amount * rate AS amount) "
        "FROM source_package p JOIN rates USING (division) ORDER BY id;",
    )
    assert texts(returned.rows["amount"]) == ["3.02", "-5.00", ""]
    assert texts(returned.rows["count"]) == ["9007199254740993", "", "3"]


def test_an_end_routines_value_that_does_not_fit_fails_alone(bench):
    sql = "SELECT * REPLACE (if(id = '002', 'long', NULL) AS division) FROM result_package -- done"
    returned = run(bench, sql, "end_routine")
    assert (texts(returned.rows["division"]), list(returned.failures)) == (["", "", ""], [1])


def test_an_expert_routine_makes_other_fields_in_any_letter_case(bench):
    bench.target_fields = {"Division": "char(2)", "total": "int", "changes": "int"}
    sql = """SELECT division, sum(count) AS TOTAL, (SELECT count(*) FROM rates__changes) AS changes
             FROM source_package GROUP BY ALL ORDER BY ALL"""
    assert run(bench, sql, "expert_routine").rows.to_pydict() == {
        "Division": ["10", "20"],
        "total": [9007199254740996, None],
        "changes": [2, 2],
    }


@pytest.mark.parametrize(
    ("store_type", "query", "expected"),
    [
        ("append", "max(REQUEST) FROM moves WHERE RECORDMODE = ''", 1),
        ("standard", "max(SEQUENCE_) FROM moves__changes WHERE Sequence LIKE 'b%'", 2),
    ],
)
def test_activation_knows_the_columns_that_a_query_finds_in_a_store(bench, store_type, query, expected):
    bench.add_store("moves", {"Sequence": "char(1)"}, [("a",), ("b",)], "Sequence", type=store_type)
    returned = run(bench, f"SELECT * REPLACE ((SELECT {query}) AS count) FROM source_package")
    assert returned.rows["count"].to_pylist() == [expected] * 3


def test_message_columns_send_a_message_for_their_row(bench):
    sql = """SELECT *, CASE id WHEN '001' THEN 'W' WHEN '002' THEN 'E' END AS msgty,
             'SD' AS MSGID, 12 AS MSGNO, 'Division ' || division || ' in {id}' AS MSGTEXT
             FROM source_package"""
    assert "MSGTY" not in run(bench, sql).rows.column_names
    assert [(*each.kind, each.text, each.record) for each in bench.log.kept] == [
        ("W", "SD", 12, "Division 10 in 001", 1),
        ("E", "SD", 12, "Division 20 in 002", 2),
    ]


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT *, 'X' AS MSGTY FROM source_package", 'MSGTY is "X"'),
        ("SELECT *, 'E' AS MSGTY, 1000 AS MSGNO FROM source_package", "from 1 to 999"),
        ("SELECT *, 'Hello' AS MSGTEXT FROM source_package", "no MSGTY"),
        ("SELECT * FROM source_package\nWHERE (id || 'x')::INT = 1", "Conversion Error"),
        ("SELECT *, id FROM source_package", '"id" more than once'),
        ("DELETE FROM rates", "can only read"),
    ],
)
def test_a_fault_while_running_is_explained(bench, sql, expected):
    with pytest.raises(MessageError, match=expected):
        bench.run("start_routine", {"sql": sql})


def test_a_routine_cannot_read_a_file(bench, tmp_path):
    (tmp_path / "other.csv").write_text("a\n1\n")
    sql = f"SELECT p.* FROM source_package p, read_csv('{tmp_path}/other.csv')"
    assert "no files" in check_sql(PATH, sql, bench.flow())[0].text
    with pytest.raises(MessageError, match="no files"):
        bench.run("start_routine", {"sql": sql})


def test_a_query_obeys_the_memory_cap_and_the_deadline(own_bench):
    own_bench.process.memory_mb = 300
    with pytest.raises(MessageError, match="routine_memory_mb"):
        own_bench.run("start_routine", {"sql": "SELECT p.* FROM source_package p, range(10000000)"})
    own_bench.process.seconds, own_bench.process.memory_mb = 1, 2048
    with pytest.raises(MessageError, match="stopped after 1 s"):
        own_bench.run(
            "start_routine",
            {"sql": "FROM source_package WHERE (SELECT max(hash(range)) FROM range(1e14::BIGINT)) > 0"},
        )


@pytest.mark.parametrize(
    ("sql", "line", "expected"),
    [
        ("SELECT *\nFROM source_package\nWHERE WHERE", 3, "syntax error"),
        ("SELECT *\nFROM source_package\nWHERE amonut > 0", 3, '"amount"'),
        ("SELECT p.*\nFROM source_package p, rats", 2, 'There is no table "rats". Did you mean "rates"?'),
        ("SELECT * FROM result_package", 1, 'Did you mean "source_package"?'),
        ("SELECT *\nREPLACE (uper(id) AS id) FROM source_package", 2, "upper"),
        ("SELECT id FROM source_package", 1, 'lacks the columns "division"'),
        ("SELECT *, 1 AS extra FROM source_package", 1, '"extra"'),
        ("SELECT 1; SELECT 2", 1, "exactly one SELECT"),
        ("DROP TABLE rates", 1, "exactly one SELECT"),
        ("-- nothing yet", 1, "exactly one SELECT"),
    ],
)
def test_wrong_sql_is_refused_at_activation_with_its_line(bench, sql, line, expected):
    (problem,) = check_sql(PATH, sql, bench.flow())
    assert (problem.path, problem.line) == (PATH, line)
    assert expected in problem.text


def test_sql_needs_the_stores_that_it_names_outside_comments_and_texts(bench):
    assert sql_needs("FROM \"RATES__changes\" -- wanted\nWHERE x = 'wanted'", bench.flow()) == {
        ("stores", "rates")
    }


def test_the_fields_that_sql_assigns_are_proposed(bench):
    sql = "SELECT * REPLACE (amount AS Count) FROM result_package"
    assert sql_assigned_fields(sql, bench.flow().structure("wanted")) == ["count"]


def test_a_quotient_on_half_a_cent_rounds_as_the_exact_one_does(bench):
    amounts = [Decimal(cents * 6 + 3).scaleb(-2) for cents in range(1000)]
    bench.fields, bench.rows = {"amount": "dec(15,2)"}, [(str(each),) for each in amounts]
    returned = bench.run(
        "start_routine", {"sql": "SELECT * REPLACE (amount / 6 AS amount) FROM source_package"}
    )
    assert returned.rows["amount"].to_pylist() == [Decimal(cents + 1).scaleb(-2) for cents in range(1000)]


def test_a_quotient_too_large_for_its_cents_to_be_right_fails_with_a_hint(bench):
    bench.fields, bench.rows = {"amount": "dec(20,2)"}, [("1234567890123456.78",)]
    with pytest.raises(MessageError, match=r"amount.*15 digits.*in a rule"):
        bench.run("start_routine", {"sql": "SELECT * REPLACE (amount / 2 AS amount) FROM source_package"})
