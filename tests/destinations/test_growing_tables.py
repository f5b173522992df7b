"""A table follows its destination's fields if Loadlight made it, and is left alone if not."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from etlcore.messages import MessageError
from tests.destinations.dock import Dock, sql

NARROW = {"id": "int", "item": "numc(2)", "note": "char(3)", "amount": "int", "day": "date"}
WIDE = {"id": "char(20)", "item": "numc(4)", "note": "char(9)", "amount": "dec(21,2)", "day": "timestamp"}
NOON = datetime(2024, 2, 1, 12, tzinfo=UTC)


def rows(url, columns):
    return [tuple(map(str, row)) for row in sql(url, f"SELECT {columns} FROM orders ORDER BY 1")]


def test_an_own_table_gets_wider_and_new_columns_and_keeps_the_rest(database_url, tmp_path):
    def dock(fields):
        return Dock(tmp_path, database_url, key=["id", "item"], fields=fields)

    dock(NARROW).send((1, "07", "a", 5, date(2024, 1, 31)), (2, "07", "b", 2**62, date(2024, 1, 31)))
    sql(database_url, "ALTER TABLE orders ADD own int DEFAULT 7", "CREATE INDEX by_note ON orders (note)")
    grown = dock(WIDE | {"rate %": "dec(5,1)"})
    receipt = grown.send(
        ("1", "0007", "ninechars", Decimal("0.25"), NOON, Decimal("19.5")),
        ("A1", "1234", "", Decimal(1), NOON, None),
    )
    assert any("ADD COLUMN" in statement for statement in receipt.altered)
    assert rows(database_url, "id, item, note, amount, own") == [
        ("1", "0007", "ninechars", "0.25", "7"),
        ("2", "0007", "b", f"{2**62}.00", "7"),
        ("A1", "1234", "", "1.00", "7"),
    ]
    assert [row[1][:16] for row in rows(database_url, "id, day")[:2]] == [
        "2024-02-01 12:00",
        "2024-01-31 00:00",
    ]
    assert str(sql(database_url, "SELECT * FROM orders ORDER BY id")[0][-1]) == "19.5"
    sql(database_url, "DROP INDEX by_note" + " ON orders" * database_url.startswith(("mysql", "mariadb")))

    narrower = dock({"id": "char(20)", "item": "numc(4)", "note": "char(2)", "amount": "dec(9,1)"})
    assert "altered" not in narrower.send(("B", "0001", "x", Decimal(1)))
    assert rows(database_url, "id, note")[0] == ("1", "ninechars")


def test_another_ones_table_is_not_altered_and_the_message_gives_what_works(database_url, tmp_path):
    sql(database_url, "CREATE TABLE orders (id int PRIMARY KEY, code int NOT NULL DEFAULT 3)")
    Dock(tmp_path, database_url, key="id", fields={"id": "int", "code": "int"}).send((1, 40))
    dock = Dock(tmp_path, database_url, key="id", fields={"id": "int", "code": "char(20)", "note": "text"})
    with pytest.raises(MessageError, match="known to have created") as refusal:
        dock.send((2, "A4", "new"))
    assert sql(database_url, "SELECT * FROM orders") == [(1, 40)]

    sql(database_url, *str(refusal.value).partition("run: ")[2].rstrip(";").split("; "))
    dock.send((2, "A4", "new"))
    sql(database_url, "INSERT INTO orders (id) VALUES (3)")
    assert rows(database_url, "id, code") == [("1", "40"), ("2", "A4"), ("3", "3")]


def test_the_table_of_a_destination_with_another_key_is_not_altered(database_url, tmp_path):
    Dock(tmp_path, database_url, key="id", fields={"id": "int", "n": "int"}).send((1, 2))
    with pytest.raises(MessageError, match="differs"):
        Dock(tmp_path, database_url, key="n", fields={"n": "int", "note": "text"}).send((1, "a"))
    assert sql(database_url, "SELECT * FROM orders") == [(1, 2)]


def test_postgresql_knows_a_table_that_was_created_without_a_comment(postgres, tmp_path):
    url = postgres.new_database()
    Dock(tmp_path, url, key="id", fields={"id": "int"}).send((1,))
    assert sql(url, "SELECT obj_description('orders'::regclass)") == [("Created by Loadlight",)]
    sql(url, "COMMENT ON TABLE orders IS NULL", "GRANT SELECT ON orders TO PUBLIC")
    Dock(tmp_path, url, key="id", fields={"id": "int", "n": "int"}).send((2, 5))
    assert sql(url, "SELECT * FROM orders ORDER BY id") == [(1, None), (2, 5)]
