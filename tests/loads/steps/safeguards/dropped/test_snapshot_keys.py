"""A load knows the keys that it wrote, through changes of definition and housekeeping."""

import json
import sqlite3
from contextlib import closing

import pytest
import sqlalchemy as sa

from etlapp.loads.models import LoadRequest
from tests.admin.test_housekeeping import clean_up_after
from tests.support import layers
from tests.support.layers import csv, sales

SNAPSHOT = {"mode": "snapshot", "max_deleted_percent": 100}


def rows(*ids, region="EU"):
    return csv(*((key, region, key) for key in ids))


def holds(request):
    return [(hold["id"], hold["number"], hold["count"]) for hold in request["holds"]]


def sql(path, *statements):
    with closing(sqlite3.connect(path)) as database, database:
        return [database.execute(statement).fetchall() for statement in statements][-1]


def regions(us=SNAPSHOT, us_fields=layers.FIELDS):
    flow = layers.flow()
    flow["transformations"]["from_us"] = {
        "source": "file",
        "target": "sales",
        "rules": {f: f for f in us_fields},
    }
    flow["loads"] = {
        "eu": {"transformation": "to_sales"} | SNAPSHOT,
        "us": {"transformation": "from_us"} | us,
    }
    return flow


def into_table(path, key="id", field="int", table="sales", mode="snapshot"):
    """`field` is the key's definition in the destination."""
    source = {"id": field if isinstance(field, str) else "int", "amount": "int"}
    return {
        "connections": {"db": f"sqlite:///{path}"},
        "sources": {"file": {"type": "file", "fields": source}},
        "destinations": {
            "out": {"type": "sql", "connection": "db", "table": table, "key": [key]}
            | {"fields": {key: field, "amount": "int"}}
        },
        "transformations": {
            "t": {"source": "file", "target": "out", "rules": {key: "id", "amount": "amount"}}
        },
        "loads": {"snap": {"transformation": "t"} | SNAPSHOT | {"mode": mode}},
    }


@pytest.fixture
def database(tmp_path):
    (tmp_path / "out.db").touch()
    return tmp_path / "out.db"


@pytest.mark.parametrize(("us", "days"), [(SNAPSHOT, 0), ({"mode": "full"}, 200)])
def test_a_key_that_another_load_has_delivered_since_stays(live, us, days):
    live.apply(regions(us))
    live.run("us", rows(2, 9, region="US"))
    live.run("eu", rows(1, 2, 3, 4))
    live.run("us", rows(3, 9, region="US"))
    live.run("us", rows(3, 9, region="US"))
    if days:
        clean_up_after(live, days)
    assert live.run("eu", rows(1))["light"] == "green"
    assert live.query("SELECT id, region FROM sales ORDER BY id") == [("1", "EU"), ("3", "US"), ("9", "US")]
    live.run("us", rows(9, region="US"))
    assert ("3" in sales(live)) == (us["mode"] == "full")


def test_a_row_that_was_deleted_and_written_anew_by_other_loads_is_no_longer_the_snapshot_s(live):
    flow = regions({"mode": "full"})
    flow["transformations"]["naming"] = flow["transformations"]["from_us"] | {"rules": {"id": "id"}}
    flow["loads"]["names"] = {"transformation": "naming"}
    live.apply(flow)
    live.run("eu", rows(1, 2))
    live.run("us", csv((2, "US", 0, "D")))
    live.run("names", rows(2))
    assert live.run("eu", rows(1))["light"] == "green"
    assert sales(live).keys() == {"1", "2"}


def test_a_snapshot_of_another_source_ends_the_entries_that_were_set_aside(live):
    flow = layers.flow(inbound=SNAPSHOT | {"on_error": "continue"})
    flow["sources"]["other"] = flow["sources"]["file"]
    live.apply(flow)
    live.decide(live.run("inbound", csv((1, "EU", 1), (2, "EU", "bad")))["request"], "green")
    live.apply({"transformations": {"to_sales": flow["transformations"]["to_sales"] | {"source": "other"}}})
    assert json.loads(live.ok("errors", "inbound", "--aside", "--json"))["entries"]
    assert live.run("inbound", rows(1))["light"] == "green"
    live.apply(flow)
    assert json.loads(live.ok("errors", "inbound", "--json"))["entries"] == []


def test_another_load_s_entry_takes_a_key_over_as_of_the_request_that_read_it(live):
    live.apply(regions({"mode": "full", "on_error": "continue"}))
    live.run("eu", rows(1, 2))
    live.run("us", csv((2, "US", "bad"), (3, "US", "bad")))
    live.run("eu", rows(1, 3))
    live.ok("errors", "us", "--where", "amount=bad", "--set", "amount=9")
    assert live.result("repost", "us")["light"] == "green"
    assert sales(live) == {"1": "1", "2": "9", "3": "3"}
    live.run("eu", rows(1))
    assert sales(live) == {"1": "1", "2": "9"}


def test_a_load_that_writes_other_fields_does_not_keep_a_key_alive(live):
    live.apply(regions({"mode": "full"}, us_fields=["id", "region"]))
    live.run("eu", rows(1, 2))
    live.run("us", rows(2))
    live.run("eu", rows(1))
    assert sales(live) == {"1": "1"}


@pytest.mark.parametrize("days", [31, 200])
def test_a_load_that_becomes_a_snapshot_after_housekeeping_knows_its_keys(live, days):
    live.apply(
        regions() | {"loads": {"eu": {"transformation": "to_sales"}, "us": {"transformation": "from_us"}}}
    )
    live.run("us", rows(2, 3, 7))
    live.run("eu", rows(1, 2))
    live.run("eu", rows(3, 4))
    live.run("eu", csv((4, "EU", 0, "D")))
    assert clean_up_after(live, days).packages_of_requests == 4
    held = [bool(files) for files in LoadRequest.objects.order_by("pk").values_list("key_files", flat=True)]
    assert held == ([True] * 4 if days == 31 else [True, False, False, True])
    live.apply({"loads": {"eu": {"transformation": "to_sales"} | SNAPSHOT}})
    request = live.run("eu", rows(1))
    assert request["light"] == "green"
    assert "2 of the 3 keys" in str(request["messages"])
    assert sales(live) == {"1": "1", "7": "7"}


def test_the_change_log_tells_the_keys_of_requests_that_kept_none(live):
    live.apply(layers.flow(inbound={"mode": "full"}))
    live.run("inbound", rows(1, 2))
    live.run("inbound", csv((1, "EU", 5), (3, "EU", 3)))
    clean_up_after(live, 31)
    LoadRequest.objects.update(key_files=None)
    live.apply(layers.flow(inbound=SNAPSHOT))
    assert live.run("inbound", rows(3))["light"] == "green"
    assert sales(live) == {"3": "3"}


@pytest.mark.parametrize("renames_column", [False, True])
def test_a_snapshot_follows_a_renamed_key_field(live, database, renames_column):
    live.apply(into_table(database, mode="full"))
    live.run("snap", rows(1, 2, 3))
    if renames_column:
        sql(database, "ALTER TABLE sales RENAME id TO number")
        clean_up_after(live, 31)
    live.apply(into_table(database, "number", {"type": "int", "column": "" if renames_column else "id"}))
    assert live.run("snap", rows(1, 3))["light"] == "green"
    assert sql(database, "SELECT * FROM sales ORDER BY 1") == [(1, 1), (3, 3)]


@pytest.mark.parametrize(
    ("before", "after", "column", "first", "expected"),
    [
        ("char(5)", "int", "BIGINT", "A1", [1, 3]),
        ("dec(5,1)", "int", "BIGINT", "6.5", [1, 3]),
        ("int", "char(5)", "VARCHAR(5)", "4", ["1", "3"]),
        ("int", "numc(3)", "VARCHAR(3)", "4", ["001", "003"]),
        ("numc(2)", "numc(3)", "VARCHAR(3)", "4", ["001", "003"]),
        ("char(9)", "char(2)", "VARCHAR(2)", "ABCDEFG", ["1", "3"]),
    ],
)
def test_a_snapshot_into_a_table_outlives_a_new_type_of_its_key(
    live, postgres, before, after, column, first, expected
):
    url = postgres.new_database()
    engine = sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sa.NullPool)
    live.apply(into_table("", field=before) | {"connections": {"db": url}})
    live.run("snap", f"id,amount\n{first},0\n1,1\n2,2\n3,3\n")
    with engine.begin() as connection:
        connection.exec_driver_sql("DELETE FROM sales WHERE amount = 0")
        connection.exec_driver_sql(f"ALTER TABLE sales ALTER id TYPE {column} USING id::{column}")
        connection.exec_driver_sql("INSERT INTO sales VALUES ('7', 70)")
    live.apply(into_table("", field=after) | {"connections": {"db": url}})
    request = live.run("snap", "id,amount\n1,1\n3,3\n")
    assert request["light"] == "green", request["first_error"]
    with engine.begin() as connection:
        *own, foreign = connection.exec_driver_sql("SELECT id FROM sales ORDER BY amount").scalars()
    assert (own, str(foreign)) == (expected, "7")


def test_a_new_key_field_of_a_table_holds_the_snapshot_once(live, database):
    flow = into_table(database)
    live.apply(flow)
    live.run("snap", rows(1, 2))
    sql(database, "DROP TABLE sales")
    flow["destinations"]["out"] |= {
        "key": ["id", "year"],
        "fields": {"id": "int", "year": "int", "amount": "int"},
    }
    flow["transformations"]["t"]["rules"]["year"] = "2026"
    live.apply(flow)
    request = live.run("snap", rows(1, 3))
    assert holds(request) == [("SNAPSHOT", 5, 1)]
    live.decide(request["request"], "green")
    assert live.run("snap", rows(1))["light"] == "green"
    assert sql(database, "SELECT id FROM sales") == [(1,)]


def test_keys_belong_to_the_table_that_they_were_written_to(live, database):
    live.apply(into_table(database))
    live.run("snap", rows(1, 2, 3))
    sql(
        database,
        "CREATE TABLE other (id BIGINT PRIMARY KEY, amount BIGINT)",
        "INSERT INTO other VALUES (2, 99)",
    )
    live.apply(into_table(database, table="other"))
    request = live.run("snap", rows(1, 3))
    assert holds(request) == [("SNAPSHOT", 6, 1)]
    assert live.result("remedy", request["request"], 2)["light"] == "green"
    assert live.run("snap", rows(1))["light"] == "green"
    assert sql(database, "SELECT * FROM other ORDER BY id") == [(1, 1), (2, 99)]
    live.apply(into_table(database))
    assert live.result("remedy", live.run("snap", rows(1))["request"], 1)["light"] == "green"
    assert sql(database, "SELECT id FROM sales") == [(1,)]


def test_many_vanished_keys_are_shown_and_the_remedy_settles_them_for_good(live):
    live.apply(layers.flow(inbound={"mode": "snapshot"}))
    live.run("inbound", rows(1, 2, 3, 4))
    request = live.run("inbound", rows(1))
    assert holds(request) == [("SNAPSHOT", 2, 3)]
    assert request["holds"][0]["examples"] == ['id "2"', 'id "3"', 'id "4"']
    assert request["remedies"] == ["Let this load delete up to 80% of its keys"]
    assert live.result("remedy", request["request"], 1)["light"] == "green"
    live.run("inbound", rows(1, 2, 3, 4))
    assert live.run("inbound", rows(4))["light"] == "green"
    assert sales(live) == {"4": "4"}


@pytest.mark.parametrize(("answer", "left"), [(1, {"1"}), (2, {"1", "2", "3"}), ("green", {"1", "2", "3"})])
def test_an_init_asks_once_about_the_keys_that_left_the_source(live, answer, left):
    live.apply(layers.flow(second={"type": "standard", "key": ["id"]}))
    live.run("inbound", rows(1, 2))
    live.run("outbound")
    live.run("inbound", rows(3))
    live.run("outbound")
    clean_up_after(live, 31)
    live.run("inbound", csv((2, "EU", 0, "D"), (3, "EU", 0, "D")))
    live.ok("pointer", "outbound", "--reset")
    request = live.run("outbound")
    assert holds(request) == [("SNAPSHOT", 6, 2)]
    number = request["request"]
    done = live.decide(number, "green") if answer == "green" else live.result("remedy", number, answer)
    assert (done["light"], set(sales(live, "summary"))) == ("green", left)
    live.ok("pointer", "outbound", "--reset")
    assert live.run("outbound")["light"] == "green"
    live.ok("delete", number, "--yes")
    assert set(sales(live, "summary")) == {"1", "2", "3"}


def test_an_init_of_files_never_removes(live):
    live.apply(layers.flow())
    live.run("inbound", rows(1, 2))
    live.ok("pointer", "inbound", "--reset")
    assert live.run("inbound", rows(3))["light"] == "green"
    assert set(sales(live)) == {"1", "2", "3"}


def test_two_destinations_that_name_one_table_leave_each_other_their_keys(live, database):
    flow = into_table(database)
    flow["destinations"]["twin"] = flow["destinations"]["out"]
    flow["transformations"]["u"] = flow["transformations"]["t"] | {"target": "twin"}
    flow["loads"]["other"] = {"transformation": "u"} | SNAPSHOT
    live.apply(flow)
    live.run("snap", rows(1, 2, 3))
    live.run("other", rows(3))
    live.run("snap", rows(1))
    assert sql(database, "SELECT id FROM sales ORDER BY id") == [(1,), (3,)]


def test_a_snapshot_with_rejects_shows_the_keys_that_it_leaves(live):
    live.apply(layers.flow(inbound=SNAPSHOT | {"on_error": "continue"}))
    live.run("inbound", rows(1, 2, 3))
    request = live.run("inbound", csv((1, "EU", 1), (2, "EU", "bad")))
    assert holds(request) == [("SNAPSHOT", 4, 2)]
    live.decide(request["request"], "green")
    assert set(sales(live)) == {"1", "2", "3"}


def test_a_total_that_a_cube_has_cleared_does_not_stay_behind_a_full_load(live):
    flow = layers.flow(store={"type": "cube", "key": ["id", "region"]}, inbound={"mode": "full"})
    flow["stores"]["summary"]["type"], flow["loads"]["outbound"]["mode"] = "standard", "full"
    live.apply(flow)
    live.run("inbound", csv((1, "EU", 10), (2, "US", 20), (3, "UK", 5), (3, "UK", -5)))
    assert live.run("outbound")["light"] == "green"
    live.run("inbound", csv((2, "US", -20)))
    held = live.run("outbound")
    assert holds(held) == [("SNAPSHOT", 6, 1)]
    assert live.result("remedy", held["request"], 1)["light"] == "green"
    assert layers.summary(live) == {"EU": "10"}
