"""Sessions on other people's servers: behind a pool, in another time zone, and in other dialects."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal
from unittest.mock import MagicMock

import psycopg
import pytest
import sqlalchemy as sa
from sqlalchemy.dialects import oracle
from sqlalchemy_hana.dialect import HANAHDBCLIDialect

from etlcore.databases.connections import Database
from etlcore.databases.engines import connected
from etlcore.databases.reading.base import Dialect
from etlcore.databases.reading.catalog import dialect_of
from etlcore.databases.reading.relations import Relation
from tests.databases.other import Reading
from tests.databases.shop import FIELDS, TRIGGER, flow, orders
from tests.support.servers import PgBouncer


@pytest.fixture
def pooled(pg, postgres):
    with PgBouncer(postgres) as pool:
        yield pool.url(pg.url)


def left_in_session(url):
    with psycopg.connect(url, prepare_threshold=None) as client:
        return client.execute(
            "SELECT name || '=' || setting FROM pg_settings WHERE name !~ '^(application|plpgsql)' "
            "UNION SELECT name FROM pg_prepared_statements UNION SELECT name FROM pg_cursors "
            "UNION SELECT relname FROM pg_class WHERE relpersistence = 't' "
            "UNION SELECT locktype FROM pg_locks WHERE locktype = 'advisory' ORDER BY 1"
        ).fetchall()


def test_behind_pgbouncer_nothing_outlives_a_transaction(live, pg, pooled):
    orders(pg, (1, 10))
    content = flow(pooled, TRIGGER, copy="standard", extracted="standard")
    code = "def extract(ctx):\n    yield from ctx.connection.exec_driver_sql('SELECT * FROM orders')"
    content["sources"]["code"] = {"type": "python", "connection": "erp", "fields": FIELDS, "extractor": code}
    content["transformations"]["extracted"]["source"], content["loads"]["extracted"]["mode"] = "code", "full"
    content["destinations"] = {
        "out": {"type": "sql", "connection": "erp", "table": "sent", "key": "id", "fields": FIELDS}
    }
    content["transformations"]["out"] = content["transformations"]["copy"] | {
        "source": "copy",
        "target": "out",
    }
    content["loads"]["out"] = {"transformation": "out", "mode": "delta"}
    live.apply(content)
    before = left_in_session(pooled)
    for number in (2, 3, 4):
        pg("UPDATE orders SET amount = amount + 1"), pg.insert("orders", (number, 0))
        assert [live.run(load)["light"] for load in ("copy", "out")] == ["green", "green"]
    assert live.run("extracted")["records"]["written"] == 4
    assert pg("SELECT * FROM sent ORDER BY id") == [(1, 13), (2, 2), (3, 1), (4, 0)]
    assert left_in_session(pooled) == before


def test_a_mariadb_float_arrives_with_all_its_digits_and_no_more(maria):
    maria("CREATE TABLE t (f FLOAT, cents FLOAT(10,2))")
    maria("INSERT INTO t VALUES (1234567, 12345.67), (0.1, 0.1), (-1234.567, NULL), (NULL, NULL)")
    assert Reading(maria, {"f": "dec(12,3)", "cents": "dec(10,2)"}, table="t").rows() == [
        (Decimal(1234567), Decimal("12345.67")),
        (Decimal("0.1"), Decimal("0.1")),
        (Decimal("-1234.567"), None),
        (None, None),
    ]


@pytest.fixture(params=[2, -7])
def hours(maria, request):
    maria(f"SET GLOBAL time_zone = '{request.param:+03}:00'"), maria("SET time_zone = DEFAULT")
    yield request.param
    maria("SET GLOBAL time_zone = 'SYSTEM'")


def test_a_mariadb_view_with_now_gives_the_rows_that_other_clients_see(maria, hours):
    maria("CREATE TABLE t (id INTEGER, due DATETIME)")
    maria("INSERT INTO t VALUES (1, NOW() - INTERVAL 1 HOUR), (2, NOW() + INTERVAL 1 HOUR)")
    maria("CREATE VIEW overdue AS SELECT id FROM t WHERE due < NOW()")
    assert Reading(maria, {"id": "int"}, table="overdue").rows() == maria("SELECT * FROM overdue") == [(1,)]
    with connected(Database("erp", maria.url)) as connection:
        assert dialect_of(connection).offset_in(3600) == timedelta(hours=hours)


def extracting(maria, query, fields, **source):
    code = "from sqlalchemy import text\ndef extract(ctx):\n"
    code += f"    yield from ctx.connection.execute(text({query!r}), {{'up_to': ctx.delta_to}})"
    return Reading(maria, fields, type="python", extractor=code, **source)


def due_rows(maria):
    maria("CREATE TABLE t (id INTEGER, due DATETIME, x TIMESTAMP(6) NULL)")
    for number, minutes in ((1, -50), (2, 50), (3, -40)):
        maria(
            f"INSERT INTO t VALUES ({number}, NOW() + INTERVAL {minutes} MINUTE, FROM_UNIXTIME(1717416000.5))"
        )
    maria("CREATE VIEW overdue AS SELECT * FROM t WHERE due < NOW()")


def test_an_extractor_gets_the_rows_that_other_clients_see_with_timestamps_in_utc(maria, hours):
    due_rows(maria)
    assert maria("SELECT id FROM overdue ORDER BY id DESC") == [(3,), (1,)]
    noon = datetime(2024, 6, 3, 12, 0, 0, 500_000, UTC)
    for query in (
        "SELECT *, 1 AS due FROM overdue WHERE 'a' LIKE '%' ORDER BY id DESC;",
        "WITH due AS (SELECT id, x FROM t WHERE due < NOW()) SELECT * FROM due ORDER BY id DESC",
    ):
        assert extracting(maria, query, {"id": "int", "x": "timestamp"}).rows() == [(3, noon), (1, noon)]


def test_an_extractors_bounds_stay_in_utc_and_a_view_that_cannot_have_both_zones_holds(maria, hours):
    due_rows(maria)
    maria("UPDATE t SET x = due"), maria("CREATE VIEW plain AS SELECT * FROM t")
    maria("CREATE VIEW outer_view AS SELECT * FROM overdue")

    def delta(rest):
        reading = extracting(maria, f"SELECT id FROM {rest}", {"id": "int"}, delta={"type": "timestamp"})
        return reading.firsts(), reading.said("W")

    assert delta("plain WHERE x <= :up_to") == delta("overdue") == ([1, 3], [])
    assert "outer_view may read the server's clock" in delta("outer_view WHERE x <= :up_to")[1][0]


def test_a_mariadb_timestamp_is_read_filtered_and_followed_in_utc_in_any_zone(maria, hours):
    maria("CREATE TABLE t (id INTEGER, x TIMESTAMP(6) NULL)")
    maria("INSERT INTO t VALUES (1, FROM_UNIXTIME(1717416000.000004)), (2, '0000-00-00'), (3, NULL)")
    fields, noon = {"id": "int", "x": "timestamp"}, datetime(2024, 6, 3, 12, 0, 0, 4, UTC)
    assert Reading(maria, fields, table="t").rows() == [(1, noon), (2, None), (3, None)]
    around = {"x": [{"option": "BT", "low": "2024-06-03 12:00:00", "high": "2024-06-03 12:00:01"}]}
    assert (1, noon) in Reading(maria, fields, around, table="t").rows()
    reading = Reading(maria, fields, table="t", delta={"type": "timestamp", "field": "x"})
    assert reading.firsts() == [1, 2, 3]
    for number, minutes in ((4, -10), (5, -50), (6, 50)):
        maria(f"INSERT INTO t VALUES ({number}, NOW() + INTERVAL {minutes} MINUTE)")
    assert reading.firsts() == [4]


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ("SAPABAP1.VBAK", '"SAPABAP1"."VBAK"'),
        ("sapabap1.vbak", '"SAPABAP1"."VBAK"'),
        ("SAPABAP1./BIC/AZSALES2", '"SAPABAP1"."/BIC/AZSALES2"'),
        ("SAPABAP1.lower", '"SAPABAP1"."lower"'),
    ],
)
@pytest.mark.parametrize(("kind", "alias"), [(oracle.dialect, ""), (HANAHDBCLIDialect, "AS")])
def test_oracle_and_hana_are_sent_the_names_that_they_store(monkeypatch, kind, alias, written, sent):
    """The dialect is real. Only the server's catalog is made up."""
    dialect = kind()
    connection, inspector = MagicMock(dialect=dialect), MagicMock(dialect=dialect)
    inspector.get_schema_names.return_value = [dialect.normalize_name("SAPABAP1")]
    inspector.get_table_names.return_value = list(
        map(dialect.normalize_name, ["VBAK", "/BIC/AZSALES2", "lower"])
    )
    inspector.get_view_names.return_value = []
    monkeypatch.setattr(sa, "inspect", lambda _: inspector)
    Relation(Dialect(connection), written)
    statement = str(connection.execute.call_args.args[0].compile(dialect=dialect))
    assert statement.split() == f"SELECT * FROM {sent} {alias} loadlight_source WHERE (1 = 0)".split()
