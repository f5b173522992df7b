import threading
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
import sqlalchemy as sa
from hypothesis import given, settings
from hypothesis import strategies as st

from etlcore.messages import MessageError
from tests.destinations.dock import Dock, opened, sql, tables

ORDERS = {"id": "int", "note": "char(10)", "amount": "dec(15,2)"}
ALL = ["id", "note", "amount"]


def orders(url):
    rows = sql(url, "SELECT id, note, amount FROM orders ORDER BY id")
    return [(key, note, None if amount is None else str(amount)) for key, note, amount in rows]


def refusal(dock, *records):
    with pytest.raises(MessageError) as caught:
        dock.send(*records)
    return str(caught.value)


def test_every_type_arrives_exactly(database_url, tmp_path):
    fields = {"id": "int", "code": "numc(4)", "words": "text", "amount": "dec(38,10)", "ratio": "float"}
    fields |= {"day": "date", "moment": "timestamp", "clock": "time", "flag": "bool"}
    moment, amount = datetime(2024, 3, 2, 1, 2, 3, 456789, UTC), Decimal("-" + "9" * 28 + ".0000000001")
    words = 'a,"b"\r\n\\.\n\\N\t\\t \'%s :x 倔🙂 '
    full = (2**63 - 1, "0042", words, amount, 0.1 + 0.2, date(9999, 12, 31), moment, "240000", True)
    empty = (0, "0000", "", None, None, None, None, "000000", None)
    tiny = (1, "0001", "NULL", Decimal("0.0000000001"), -1e300, date(1, 1, 1), moment, "000001", False)
    dock = Dock(tmp_path, database_url, key="id", fields=fields)
    for _ in ("into the new table", "by way of an update"):
        dock.send(full, empty, tiny)
        with opened(database_url) as connection:
            table = sa.Table("orders", sa.MetaData(), autoload_with=connection, resolve_fks=False)
            table.c.ratio.type = sa.Double()
            rows = [list(row) for row in connection.execute(table.select().order_by(table.c.id))]
        for row in rows:
            row[3] = row[3] and Decimal(row[3])
            row[6] = row[6] and (row[6] if row[6].tzinfo else row[6].replace(tzinfo=UTC))
        assert list(map(tuple, rows)) == [empty, tiny, full]


def test_without_a_key_every_record_is_appended_with_its_request_and_mode(database_url, tmp_path):
    dock = Dock(tmp_path, database_url, fields=ORDERS, request_column="run", record_mode_column="mode")
    dock.send((1, "a", 1), (1, "a", -1, "X"))
    dock.send((1, "", None, "D"))
    assert sorted(sql(database_url, "SELECT run, mode, note FROM orders")) == [
        (1, "", "a"),
        (1, "X", "a"),
        (2, "D", ""),
    ]


RECORDS = st.tuples(
    st.integers(1, 4),
    st.sampled_from(["a", "b", ""]),
    st.none() | st.integers(1, 9),
    st.sampled_from(["", "", "N", "X", "D", "R"]),
    st.integers(0, 2),
)


@settings(max_examples=8)
@given(st.lists(st.lists(RECORDS, max_size=9), min_size=2, max_size=3), st.integers(2, 9))
def test_upserts_end_as_applying_each_record_in_turn_would(database_url, tmp_path, requests, size):
    sql(database_url, "DROP TABLE IF EXISTS orders")
    dock, writes = Dock(tmp_path, database_url, key="id", fields=ORDERS), [ALL, ALL[:2], ALL[::2]]
    expected = {}
    for records in requests:
        kept = [(k, note * (w != 2), None if w == 1 else n, mode, w) for k, note, n, mode, w in records]
        dock.send(*kept, writes=writes, package_size=size)
        for key, note, amount, mode, index in kept:
            if mode in ("D", "R"):
                expected.pop(key, None)
            elif mode != "X":
                new = {"id": key, "note": note, "amount": amount and f"{amount}.00"}
                row = expected.setdefault(key, {"id": key, "note": "", "amount": None})
                row.update({name: new[name] for name in writes[index]})
        assert orders(database_url) == [tuple(expected[key].values()) for key in sorted(expected)]


def test_odd_names_and_keys_that_differ_only_in_case_or_blanks_stay_apart(database_url, tmp_path):
    fields = {"/BIC/K": "char(5)", "select": {"type": "int", "column": '50% "of" `it` :a'}}
    dock = Dock(tmp_path, database_url, table="My %s Orders", key="/BIC/K", fields=fields)
    dock.send(("a", 1), ("b", 1))
    assert dock.send(("A", 2), ("a ", 3), ("a", 4), ("B", 0, "D"), ("b", 0, "D")).deleted == 1
    with opened(database_url) as connection:
        rows = connection.execute(sa.select(sa.text("*")).select_from(sa.table("My %s Orders"))).all()
    assert sorted(map(tuple, rows)) == [("A", 2), ("a", 4), ("a ", 3)]


def test_an_existing_table_keeps_its_own_columns_and_what_no_rule_writes(database_url, tmp_path):
    columns = "ID integer PRIMARY KEY, Note varchar(10), amount decimal(9,2) NOT NULL, own int DEFAULT 7"
    sql(database_url, f"CREATE TABLE orders ({columns})", "INSERT INTO orders VALUES (1, 'old', 1.25, 5)")
    dock = Dock(tmp_path, database_url, key="id", fields=ORDERS)
    dock.send((1, "new", None, "", 1), (2, "b", Decimal("2.75")), writes=[ALL, ALL[:2]])
    assert orders(database_url) == [(1, "new", "1.25"), (2, "b", "2.75")]
    assert sql(database_url, "SELECT own FROM orders ORDER BY id") == [(5,), (7,)]


def test_a_table_that_differs_is_refused_with_every_difference(database_url, tmp_path):
    sql(database_url, "CREATE TABLE orders (id int, note int, amuont text, owner text NOT NULL)")
    text = refusal(Dock(tmp_path, database_url, key="id", fields=ORDERS), (1, "010", 1))
    assert 'the column "note" is int' in text.lower()
    assert 'no column "amount"' in text
    assert 'Did you mean "amuont"?' in text
    assert 'The column "owner" needs a value' in text
    assert "no primary key or unique index on exactly id" in text


@pytest.mark.parametrize("server", ["postgres", "mariadb"])
def test_a_server_never_cuts_or_rounds_a_value(server, request, tmp_path):
    url = request.getfixturevalue(server).new_database()
    sql(url, "CREATE TABLE orders (id int, note varchar(3), amount decimal(3,1), seen timestamp(0) NULL)")
    dock, noon = Dock(tmp_path, url, fields=ORDERS | {"seen": "timestamp"}), datetime(2024, 1, 1, 12)
    good = (1, "abc", Decimal("1.50"), noon)
    assert '"abc " is longer than the 3 characters' in refusal(dock, good, (2, "abc ", 1, noon))
    assert '"1.55" would be rounded' in refusal(dock, good, (2, "", Decimal("1.55"), noon))
    assert "field seen" in refusal(dock, good, (2, "", 1, noon.replace(microsecond=5)))
    assert "amount" in refusal(dock, good, (2, "", 100, noon))
    assert "range" in refusal(dock, good, (2**40, "", 1, noon))
    dock.send(good)
    assert orders(url) == [(1, "abc", "1.5")]


def test_a_sqlite_column_that_makes_floats_takes_only_amounts_that_survive(tmp_path):
    url = f"sqlite:///{tmp_path}/out.db"
    sql(url, "CREATE TABLE orders (amount DECIMAL(20,2))")
    dock = Dock(tmp_path, url, fields={"amount": "dec(20,2)"})
    assert "would be rounded" in refusal(dock, (Decimal("12345678901234567.89"),))
    dock.send((Decimal("12.30"),))
    assert sql(url, "SELECT * FROM orders") == [(12.3,)]


def test_mariadb_neither_merges_keys_by_collation_nor_writes_where_it_cannot_roll_back(mariadb, tmp_path):
    url = mariadb.new_database()
    sql(url, "CREATE TABLE orders (code varchar(5) PRIMARY KEY, n int) COLLATE utf8mb4_general_ci")
    dock = Dock(tmp_path, url, key="code", fields={"code": "char(5)", "n": "int"})
    dock.send(("a", 1))
    assert "Duplicate entry 'A'" in refusal(dock, ("A", 2))
    sql(url, "ALTER TABLE orders ENGINE=MyISAM")
    assert "MyISAM, which cannot roll back" in refusal(dock, ("b", 2))
    assert sql(url, "SELECT * FROM orders") == [("a", 1)]


def test_many_rows_arrive_whole_and_a_few_odd_texts_among_them_stay_as_they_are(postgres, tmp_path):
    url, odd = postgres.new_database(), {0: "\\N", 4999: "a\tb", 5000: "\\.", 11_999: "\r\n"}
    dock = Dock(tmp_path, url, key="id", fields=ORDERS)
    for amount in ("1.00", None):
        records = [(key, odd.get(key, str(key)), amount and Decimal(amount)) for key in range(12_000)]
        dock.send(*reversed(records), package_size=7000)
        assert orders(url) == [(key, note, amount) for key, note, _ in records]


def test_a_table_of_nothing_but_its_key_gains_only_the_new_keys(database_url, tmp_path):
    dock = Dock(tmp_path, database_url, key="id", fields={"id": "int"})
    dock.send((1,), (2,))
    dock.send((2,), (3,))
    assert sql(database_url, "SELECT id FROM orders ORDER BY id") == [(1,), (2,), (3,)]


def test_a_table_with_a_rule_is_upserted_and_its_rule_applies(postgres, tmp_path):
    url = postgres.new_database()
    dock = Dock(tmp_path, url, key="id", fields=ORDERS)
    dock.send((1, "a", 1))
    rule = "CREATE RULE keep AS ON UPDATE TO orders DO ALSO INSERT INTO history VALUES (OLD.note)"
    sql(url, "CREATE TABLE history (note text)", rule)
    dock.send((1, "b", 2), (2, "c", 3))
    assert orders(url) == [(1, "b", "2.00"), (2, "c", "3.00")]
    assert sql(url, "SELECT note FROM history") == [("a",)]


def test_a_table_can_be_in_another_schema(postgres, tmp_path):
    url = postgres.new_database()
    sql(url, "CREATE SCHEMA mart")
    dock = Dock(tmp_path, url, table="mart.orders", key="id", fields=ORDERS)
    dock.send((1, "a", 1), (2, "b", 2))
    dock.send((1, "c", 1), (2, "", None, "D"))
    assert sql(url, "SELECT id, note FROM mart.orders") == [(1, "c")]
    assert sql(url, "SELECT request FROM mart.loadlight_published ORDER BY 1") == [(1,), (2,)]


def test_an_attempt_that_may_not_commit_leaves_not_even_the_table(database_url, tmp_path):
    writer = Dock(tmp_path, database_url, fields=ORDERS).writer((1, "a", 1))
    writer.publish(lambda receipt: False)
    assert tables(database_url) == set()
    assert not writer.has_arrived({})


def test_a_look_and_a_second_attempt_wait_for_one_that_wakes_late(database_url, tmp_path):
    writer, seen = Dock(tmp_path, database_url, fields=ORDERS).writer((1, "a", 1)), []
    others = [
        threading.Thread(target=lambda: seen.append(writer.has_arrived({}))),
        threading.Thread(target=writer.publish, args=[lambda receipt: True]),
    ]

    def stall(receipt):
        for thread in others:
            thread.start()
        others[0].join(0.4)
        return not seen

    writer.publish(stall)
    for thread in others:
        thread.join()
    assert seen == [True]
    assert orders(database_url) == [(1, "a", "1.00")]


def test_a_connection_that_is_lost_during_copy_is_named(postgres, tmp_path):
    url = postgres.new_database()
    sql(
        url,
        "CREATE TABLE orders (id int, note text, amount numeric)",
        "CREATE FUNCTION die() RETURNS trigger LANGUAGE plpgsql AS "
        "$$ BEGIN PERFORM pg_terminate_backend(pg_backend_pid()); RETURN NEW; END $$",
        "CREATE TRIGGER die BEFORE INSERT ON orders FOR EACH ROW WHEN (NEW.id = 2) EXECUTE FUNCTION die()",
    )
    text = refusal(Dock(tmp_path, url, fields=ORDERS), (1, "a", 1), (2, "b", 2), (3, "c", 3))
    assert "The connection was lost while writing orders" in text
    assert orders(url) == []
