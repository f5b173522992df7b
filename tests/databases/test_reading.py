from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from sqlalchemy.dialects import oracle

from etlcore.databases import errors
from etlcore.databases.connections import Database
from etlcore.databases.reading import catalog
from etlcore.databases.reading.base import Column
from etlcore.messages import MessageError, MessageLog
from etlcore.sources.kinds import reader_for
from etlcore.sources.sql.preview import column_type, preview, table_names
from tests.databases.other import Reading

ODD_TEXTS = ["\ufeffmark", "", " 0042 ", "NA", "NULL", 'a,"b"\r\nc', "\\.", "\\N", "100%:x", "日本😀"]


def test_every_type_arrives_exactly(other):
    amount, moment = (
        other.pick(sqlite="TEXT", other="DECIMAL(38,4)"),
        other.pick(mariadb="DATETIME(6)", other="TIMESTAMP"),
    )
    other(
        f"CREATE TABLE t (i BIGINT, a {amount}, f DOUBLE PRECISION, d DATE, m {moment}, b BOOLEAN, "
        "c TIME, n INTEGER)"
    )
    large = "1234567890123456789012345678901234.5678"
    other.insert(
        "t", (2**53 + 1, large, 0.1 + 0.2, "9999-12-31", "2024-03-02 01:02:03.000004", True, "23:59:58", 42)
    )
    other.insert("t", (None,) * 8)
    types = ["int", "dec(38,4)", "float", "date", "timestamp", "bool", "time", "numc(4)"]
    at = datetime(2024, 3, 2, 1, 2, 3, 4, UTC)
    assert Reading(other, dict(zip("iafdmbcn", types, strict=True)), table="t").rows() == [
        (2**53 + 1, Decimal(large), 0.30000000000000004, date(9999, 12, 31), at, True, "235958", "0042"),
        (None, None, None, None, None, None, "000000", "0000"),
    ]


def test_text_stays_as_it_is_even_in_a_single_column(other):
    other("CREATE TABLE t (x VARCHAR(20))")
    other.insert("t", *((text,) for text in [*ODD_TEXTS, None]))
    assert Reading(other, {"x": "text"}, table="t").rows() == [(text,) for text in [*ODD_TEXTS, ""]]


def test_a_value_that_does_not_fit_rejects_its_record_alone(other):
    other("CREATE TABLE t (id INTEGER, x VARCHAR(9), a DECIMAL(9,3))")
    other.insert("t", (1, "ok", "1.005"), (2, "too long", "1"), (3, "ok", "123456"), (4, "ok", "-2.675"))
    reading = Reading(other, {"id": "int", "x": "char(2)", "a": "dec(5,2)"}, table="t")
    assert reading.rows() == [(1, "ok", Decimal("1.01")), (4, "ok", Decimal("-2.68"))]
    assert {record: error.field for record, error in reading.log.rejections.items()} == {2: "x", 3: "a"}


def test_a_sqlite_column_may_hold_any_kind_of_value(lite):
    lite("CREATE TABLE t (v)")
    lite.insert("t", (2**53 + 1,), (0.1 + 0.2,), ("12.5",), ("n/a",), (b"\x12",), (1e20,))
    lite("INSERT INTO t VALUES (CAST(x'e4' AS TEXT))")
    reading = Reading(lite, {"v": "dec(30,2)"}, table="t")
    assert reading.rows() == [(Decimal(text),) for text in ("9007199254740993", "0.30", "12.5", "1e20")]
    assert list(reading.log.rejections) == [4, 5, 7]
    assert "not UTF-8" in reading.log.rejections[7].text


def test_postgres_values_arrive_whatever_the_server_is_set_to(pg):
    name = pg("SELECT current_database()")[0][0]
    pg(f"ALTER DATABASE {name} SET DateStyle = 'German'; ALTER DATABASE {name} SET TimeZone = 'Asia/Tokyo'")
    pg("CREATE TABLE t (z timestamptz, p char(5), r bytea, u uuid, d date, m timestamp, b bool, n numeric)")
    key = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
    pg.insert("t", ("2024-03-02 12:00+02", "ab", b"\x0a\xff", key, "2024-03-02", "2024-03-02", True, "7.00"))
    pg("INSERT INTO t (z) VALUES ('infinity'); INSERT INTO t (n) VALUES ('NaN')")
    types = ["timestamp", "char(5)", "text", "char(36)", "numc(8)", "date", "char(1)", "numc(2)"]
    reading = Reading(pg, dict(zip("zprudmbn", types, strict=True)), table="t")
    at = datetime(2024, 3, 2, 10, tzinfo=UTC)
    assert reading.rows() == [(at, "ab", "0AFF", key, "20240302", date(2024, 3, 2), "X", "07")]
    assert list(reading.log.rejections) == [2, 3]


def test_mariadb_zero_dates_are_empty(maria):
    maria("CREATE TABLE t (d DATE, m DATETIME, b BIT(1), r BINARY(2), l VARCHAR(3) CHARACTER SET latin1)")
    maria("INSERT INTO t VALUES ('0000-00-00', '0000-00-00 00:00:00', 1, x'0aff', 'äö')")
    fields = {"d": "date", "m": "timestamp", "b": "bool", "r": "text", "l": "text"}
    assert Reading(maria, fields, table="t").rows() == [(None, None, True, "0AFF", "äö")]


def test_odd_names_stay_names(other):
    other('CREATE TABLE "Order; 100%s" ("a "":b %s" INTEGER, "Select" INTEGER, unused INTEGER)')
    other('INSERT INTO "Order; 100%s" VALUES (1, 2, 3), (4, 5, 6)')
    fields = {"a": {"type": "int", "column": 'a ":b %s'}, "SELECT": "int"}
    assert Reading(other, fields, {"a": [{"low": "4"}]}, table="order; 100%s").rows() == [(4, 5)]


def test_a_query_is_taken_as_it_was_typed_and_keeps_its_order(other):
    other("CREATE TABLE t (id INTEGER PRIMARY KEY, x VARCHAR(9))")
    other.insert("t", (1, "a:b%"), (2, "a:b"), (3, "other"))
    query = "SELECT id, ' :x %s ?' AS y FROM t\nWHERE x LIKE 'a:b%' -- these\nORDER BY id DESC; -- end\n"
    assert Reading(other, {"id": "int", "y": "text"}, query=query).rows() == [
        (2, " :x %s ?"),
        (1, " :x %s ?"),
    ]


def test_a_query_cannot_write(pg):
    pg("CREATE SEQUENCE numbers")
    with pytest.raises(MessageError, match="read-only"):
        Reading(pg, {"n": "int"}, query="SELECT nextval('numbers') AS n").rows()


def test_a_missing_table_or_column_is_named_with_the_nearest(other):
    other("CREATE TABLE orders (id INTEGER, amount_eur INTEGER)")
    with pytest.raises(MessageError, match=r'no table or view "ordrs"\. Did you mean "orders"'):
        Reading(other, {"id": "int"}, table="ordrs").rows()
    with pytest.raises(MessageError, match=r'"orders" has no column "amount"\. Did you mean "amount_eur"'):
        Reading(other, {"amount": "int"}, table="orders").rows()
    with pytest.raises(MessageError, match=r"A column is missing while reading s: .*amount"):
        Reading(other, {"id": "int"}, query="SELECT id, amount FROM orders").rows()


def _many_rows(other):
    return other.pick(
        postgresql="SELECT n, repeat('x', 200) AS x FROM (SELECT generate_series(1, 1000000000) AS n) g",
        mariadb="SELECT seq AS n, REPEAT('x', 200) AS x FROM seq_1_to_1000000000",
        sqlite="WITH RECURSIVE g(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM g) SELECT n, 'x' AS x FROM g",
    )


def _endless(other):
    return reader_for(Reading(other, {"n": "int", "x": "text"}, query=_many_rows(other)).extraction()).read(
        {}, MessageLog()
    )


def test_rows_stream_from_a_source_too_large_to_hold_and_reading_can_stop(other):
    tables = _endless(other)
    assert next(tables)["n"][0].as_py() == "1"
    assert next(tables).nbytes < 10_000_000
    tables.close()


@pytest.mark.parametrize("server", ["pg", "maria"])
def test_a_connection_that_is_lost_while_reading_says_so(request, server):
    other = request.getfixturevalue(server)
    tables = _endless(other)
    next(tables)
    if server == "pg":
        other("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'loadlight'")
    else:
        running = (
            "SELECT id FROM information_schema.processlist WHERE db = DATABASE() AND id <> CONNECTION_ID()"
        )
        other(f"KILL {other(running)[0][0]}")
    with pytest.raises(MessageError, match="The connection was lost while reading s") as raised:
        for _ in tables:
            pass
    assert raised.value.message.kind == errors.CONNECTION_LOST


def test_an_error_in_the_middle_of_a_query_is_no_end_of_the_data(pg):
    with pytest.raises(MessageError, match="division by zero"):
        Reading(pg, {"n": "int"}, query="SELECT 1 / (500 - n) AS n FROM generate_series(1, 1000) n").rows()


def test_a_database_without_a_dialect_of_ours_is_read_through_sqlalchemy_alone(pg, monkeypatch):
    monkeypatch.setattr(catalog, "_BY_DRIVER", {})
    pg("CREATE TABLE t (a numeric, d date, b bool); INSERT INTO t VALUES (1e-9, '2024-03-02', false)")
    reading = Reading(pg, {"a": "dec(12,10)", "d": "date", "b": "bool"}, {"a": [{"low": "1"}]}, table="t")
    assert reading.rows() == [(Decimal("1e-9"), date(2024, 3, 2), False)]


def test_proposed_types_hold_what_later_rows_bring(other):
    number = other.pick(mariadb="DECIMAL(65,30)", other="NUMERIC")
    money, clock = (
        other.pick(postgresql="MONEY", other="DECIMAL(19,2)"),
        other.pick(mariadb="TIME(3)", other="TIME"),
    )
    other(f"CREATE TABLE t (n {number}, m {money}, c {clock})")
    first = other.pick(
        sqlite="10:00:00.5", other="10:00:00"
    )  # Only its values tell what SQLite's time holds.
    other(f"INSERT INTO t VALUES (5, 7, '{first}')")
    fields = {name: spec.type for name, spec in preview(Database("erp", other.url), "t").fields.items()}
    other("DELETE FROM t")
    other("INSERT INTO t VALUES (123456789.495, 1234567890123.45, '10:00:00.125')")
    assert fields["m"] == "dec(19,2)"
    assert Reading(other, fields, table="t").rows() == [
        (Decimal("123456789.495"), Decimal("1234567890123.45"), "10:00:00.125")
    ]


@pytest.mark.parametrize(
    ("digits", "proposed"),
    [((15, 2), "dec(15,2)"), ((9, 0), "int"), ((20, 0), "dec(20,0)"), ((), "dec(38,18)")],
)
def test_oracles_numbers_keep_their_decimals(digits, proposed):
    column = Column("N", "any", "N", None, None)
    assert column_type(column, oracle.NUMBER(*digits), pa.chunked_array([["5"]])) == proposed


def test_a_preview_proposes_fields_and_the_key(other):
    other(
        "CREATE TABLE t (id BIGINT, pos CHAR(3), a DECIMAL(15,2), d DATE, record TEXT, PRIMARY KEY (id, pos))"
    )
    other.insert("t", (1, "010", "1.25", "2024-03-02", "x"))
    database = Database("erp", other.url)
    seen = preview(database, "t")
    assert table_names(database)[0] == "t"
    assert {name: field.type for name, field in seen.fields.items()} == {
        "id": "int",
        "pos": "char(3)",
        "a": "dec(15,2)",
        "d": "date",
        "record_": "text",
    }
    assert (seen.key, seen.rows["pos"].to_pylist()) == (("id", "pos"), ["010"])
    assert preview(database, query="SELECT id, d FROM t").fields["d"].type == "date"
