import duckdb
import pytest

from etlcore.stores.query import may_read
from etlcore.stores.sql_syntax import MAX_PARSED_CHARACTERS, parsed

STORES = ["rates", "units", 'my "store"', "ä"]


def needed_by_duckdb(sql):
    """The stores without which the query does not run."""

    def runs(stores):
        with database.cursor() as session:
            for name in stores:
                quoted = name.replace('"', '""')
                session.execute(f'CREATE TEMP TABLE "{quoted}" AS SELECT 1 AS id, 2 AS units')
            try:
                session.execute(sql)
            except duckdb.Error:
                return False
        return True

    with duckdb.connect(config={"enable_external_access": False, "threads": 1}) as database:
        assert runs(STORES)
        return [name for name in STORES if not runs(set(STORES) - {name})]


@pytest.mark.parametrize(
    "sql",
    [
        "FROM rates -- JOIN units",
        "FROM rates /* a /* nested */ JOIN units */",
        "SELECT '--', (SELECT id FROM units) FROM rates",
        "SELECT 'FROM units', $$ ' FROM units $$, e'\\' FROM units' FROM rates",
        "SELECT $$'$$, (SELECT id FROM units), $$'$$",
        "SELECT units, id AS rates FROM rates AS units",
        'FROM "RATES", "my ""store""", \'units\'',
        "WITH rates AS (SELECT 1) FROM RATES",
        "WITH rates AS (FROM rates) FROM rates",
        "WITH rates AS (SELECT 1) FROM temp.main.rates",
        "WITH a AS (FROM rates), rates AS (SELECT 1) FROM a, rates",
        "WITH rates AS (SELECT 1), a AS (FROM rates) FROM a",
        "FROM (WITH rates AS (SELECT 1) FROM rates) a, rates",
        "WITH rates AS (SELECT 1 AS id) FROM units WHERE id IN (FROM rates) UNION FROM rates, rates r",
        "WITH RECURSIVE rates AS (SELECT 1 AS n UNION SELECT n FROM rates) FROM rates",
        "WITH RECURSIVE rates AS (FROM rates UNION FROM rates) FROM rates",
        'WITH "Ä" AS (SELECT 1) FROM "ä"',
        "UNPIVOT rates ON id, units",
        "PIVOT rates ON id IN (1) USING sum(units)",
        "PIVOT rates ON id",
        "FROM query_table('rates'), query('SELECT id FROM \"ä\" -- units')",
        "FROM histogram(rates, id)",
        "FROM rates, unnest([units]) a, unnest(['units']) b",
        "DESCRIBE rates",
        "SHOW rates",
        "SUMMARIZE rates",
        "TABLE rates",
        pytest.param(f"SELECT units{' + 1' * 400} FROM rates", id="deep"),
        pytest.param(f"FROM rates, query_table('units') -- {'x' * MAX_PARSED_CHARACTERS}", id="long"),
    ],
)
def test_a_query_reads_the_stores_that_duckdb_needs_for_it(sql):
    assert [name for name in STORES if may_read(sql, name)] == needed_by_duckdb(sql)


@pytest.mark.parametrize(
    "sql",
    ["/* all */ SHOW TABLES", "SHOW ALL TABLES", "FROM information_schema.tables", "FROM duckdb_views()"],
)
def test_a_query_that_lists_tables_gets_them_all(sql):
    assert may_read(sql, "rates")


def test_a_table_has_its_line():
    sql = parsed("SELECT 'äöüäöüäöü', rates -- rates\nFROM\nrates\nUNION TABLE units")
    assert [(table.name, sql.line(table.at)) for table in sql.tables] == [("rates", 3), ("units", 4)]


@pytest.mark.parametrize(
    ("text", "columns", "aliases"),
    [
        (
            'SELECT a AS b, c d, e: f, \'g\' AS "H ""i""" FROM t -- j AS k',
            {"a", "c", "f"},
            {"b", "d", "e", 'h "i"'},
        ),
        ("SELECT CAST(a AS date), {'b': 1} FROM t AS c JOIN u USING (d)", {"a", "d"}, set()),
        ("SELECT * EXCLUDE (a) REPLACE (b.abs() AS c) RENAME (d AS e) FROM t", {"b", "d"}, {"c", "e"}),
    ],
)
def test_columns_are_told_from_the_names_that_they_get(text, columns, aliases):
    assert (parsed(text).columns, parsed(text).aliases) == (columns, aliases)


def test_a_draft_with_a_syntax_error_still_names_its_stores_and_fields():
    sql = parsed("SELECT a AS \"B\", 'units' FROM Rates WHERE ( -- units")
    assert (sql.reads("rates"), sql.reads("units"), sql.aliases) == (True, False, {"b"})


@pytest.mark.parametrize(
    "text", ["", "-- nothing", "'", '"', "/*", "FROM \udcff", 'FROM ""', "SELECT 1; FROM"]
)
def test_any_text_can_be_asked(text):
    assert not may_read(text, "rates")
    assert not parsed(text).aliases
