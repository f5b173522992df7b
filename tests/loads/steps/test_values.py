"""Rounding, lookup misses, currency factors and delete flags, on a real worker."""

import sqlite3
from contextlib import closing

import pytest
import sqlalchemy as sa

from etlcore.formulas.reference.tables import shipped_rows
from tests.support import layers


def flow(source, target, rules, key="id", **load):
    return {
        "sources": {"file": {"type": "file", "fields": source}},
        "stores": {"target": {"type": "standard", "key": [key], "fields": target}},
        "transformations": {"t": {"source": "file", "target": "target", "rules": rules}},
        "loads": {"load": {"transformation": "t", **load}},
    }


def reference_load(store, fields):
    return {
        "sources": {"extract": {"type": "file", "fields": fields}},
        "transformations": {"fill": {"source": "extract", "target": store, "rules": {f: f for f in fields}}},
        "loads": {"fill": {"transformation": "fill"}},
    }


def test_rounding_is_held_over_all_packages_until_the_field_may_round(live):
    fields = {"id": "int", "v": "dec(38,0)"}
    live.apply(flow(fields, fields, {"id": "id", "v": "v"}, package_size=2))
    held = live.run("load", "id,v\n1,19.49\n2,5\n3,0.25\n")
    assert (held["light"], live.query("SELECT * FROM target")) == ("yellow", [])
    assert "2 values, with a total difference of -0.74" in str(held["holds"])
    assert live.result("remedy", held["request"], 2)["light"] == "green"
    assert live.run("load", "id,v\n4,1.5\n")["light"] == "green"
    assert live.query("SELECT sum(v) FROM target") == [("26",)]


@pytest.mark.parametrize(("remedy", "total"), [(2, "50007"), (1, "50007.49")])
def test_a_store_that_holds_data_rounds_or_is_widened_for_what_a_rule_moves(live, remedy, total):
    live.apply(flow({"id": "int", "v": "dec(15,2)"}, {"id": "int", "v": "int"}, {"id": "id", "v": "v"}))
    assert live.run("load", "id,v\n1,7.00\n")["light"] == "green"
    held = live.run("load", "id,v\n2,50000.49\n")
    assert live.result("remedy", held["request"], remedy)["light"] == "green"
    assert live.query("SELECT sum(v) FROM target") == [(total,)]


def test_a_databases_decimals_are_held_too(live, database_url):
    engine = sa.create_engine(database_url.replace("mariadb:", "mysql+pymysql:"), poolclass=sa.NullPool)
    with engine.begin() as connection:
        connection.execute(sa.text("CREATE TABLE items (id INTEGER, v DECIMAL(9,3), f DOUBLE PRECISION)"))
        connection.execute(sa.text("INSERT INTO items VALUES (1, 10.005, 0.30000000000000004), (2, 1.5, 1)"))
    fields = {"id": "int", "v": "dec(9,2)", "f": "dec(9,2)"}
    content = flow(fields, fields, {name: name for name in fields})
    content["sources"]["file"] |= {"type": "sql", "connection": "db", "table": "items"}
    live.apply(content | {"connections": {"db": {"url": database_url}}})
    (hold,) = live.run("load")["holds"]
    assert "1 value, with a total difference of 0.005" in str(hold)


def test_lookup_misses_add_up_and_leave_the_request_green(live):
    content = flow(
        {"id": "int"},
        {"id": "int", "name": "text"},
        {"id": "id", "name": "LOOKUP(heads.name, id)"},
        package_size=2,
    )
    content["stores"]["heads"] = {"type": "standard", "key": ["id"], "fields": {"id": "int", "name": "text"}}
    live.apply(content)
    request = live.run("load", "id\n1\n2\n3\n")
    assert (request["light"], request["lookup_misses"]) == ("green", 3)
    assert 'id "3"' in live.ok("show", request["request"])


RATES = {"KURST": "char(4)", "FCURR": "char(5)", "TCURR": "char(5)", "GDATU": "numc(8)", "UKURS": "dec(9,5)"}
RATES |= {"FFACT": "int", "TFACT": "int"}
TRANSLATION = "CURRENCY_TRANSLATE(v, c, 'EUR', '2024-03-02')"
IN_A_ROUTINE = f"""
def rule(source_fields, ctx):
    return ctx.formula("{TRANSLATION}", if_invalid=0, v=source_fields.v, c=source_fields.c)
"""


@pytest.mark.parametrize("rule", [TRANSLATION, {"routine": IN_A_ROUTINE}])
def test_a_rate_takes_its_own_factors_and_without_any_is_red(live, rule):
    live.apply(reference_load("TCURR", RATES))
    rates = "M,JPY,EUR,79759898,0.62,100,1\nM,USD,EUR,79759898,0.9,0,0\n"
    assert live.run("fill", f"{','.join(RATES)}\n{rates}")["light"] == "green"
    source, target = {"id": "int", "v": "dec(15,2)", "c": "char(5)"}, {"id": "int", "v": "dec(15,2)"}
    live.apply(flow(source, target, {"id": "id", "v": rule}, on_error="continue"))
    red = live.run("load", "id,v,c\n1,10000,JPY\n2,10,USD\n3,20,USD\n")
    assert (red["light"], len(red["remedies"])) == ("red", 1)
    assert live.result("remedy", red["request"], 1)["light"] == "green"
    assert live.query("SELECT v FROM target ORDER BY id") == [("62.00",), ("9.00",), ("18.00",)]
    assert live.query("SELECT FCURR, FFACT, TFACT FROM TCURF") == [("USD", "1", "1")]


@pytest.mark.parametrize("removes", [True, False])
def test_an_extract_of_tcurx_asks_once_about_the_shipped_currencies_that_it_lacks(live, removes):
    live.apply(reference_load("TCURX", {"CURRKEY": "char(5)", "CURRDEC": "int"}))
    rows = (f"{row['CURRKEY']},{row['CURRDEC']}\n" for row in shipped_rows("TCURX").to_pylist())
    extract = "CURRKEY,CURRDEC\n" + "".join(row for row in rows if row[:3] not in ("HUF", "COP"))
    held = live.run("fill", extract)
    assert "HUF with 0 decimals" in str(held["holds"])
    assert (live.result("remedy", held["request"], 1) if removes else live.decide(held["request"], "green"))[
        "light"
    ] == "green"
    assert live.query("SELECT count(*) FROM TCURX WHERE CURRKEY IN ('HUF', 'COP')") == [
        ("0" if removes else "2",)
    ]
    assert live.run("fill", extract)["light"] == "green"


@pytest.mark.parametrize("into_table", [False, True])
def test_a_snapshot_flags_the_keys_that_are_gone(live, into_table):
    target = {"id": "int", "v": "int", "gone": "bool", "mark": "char(1)"}
    rules = {"id": "id", "v": "v", "gone": "DELETE_FLAG()", "mark": "IF(DELETE_FLAG() = 'D', 'X', '')"}
    content = flow({"id": "int", "v": "int"}, target, rules, mode="snapshot", max_deleted_percent=100)
    if into_table:
        (path := live.folder / "other.db").touch()
        table = content.pop("stores")["target"] | {"type": "sql", "connection": "db", "table": "target"}
        content |= {"connections": {"db": {"url": f"sqlite:///{path}"}}, "destinations": {"target": table}}
    live.apply(content)

    def rows_after(text):
        assert live.run("load", text)["light"] == "green"
        sql = "SELECT id || ' ' || v || ' ' || CAST(gone AS INT) || mark FROM target ORDER BY id"
        if not into_table:
            return [row for (row,) in live.query(sql)]
        with closing(sqlite3.connect(path)) as database:
            return [row for (row,) in database.execute(sql)]

    assert rows_after("id,v\n1,10\n2,20\n") == ["1 10 0", "2 20 0"]
    assert rows_after("id,v\n1,11\n") == ["1 11 0", "2 20 1X"]
    assert rows_after("id,v\n1,12\n") == ["1 12 0", "2 20 1X"]
    assert rows_after("id,v\n2,21\n") == ["1 12 1X", "2 21 0"]


@pytest.mark.parametrize(("aggregation", "kept"), [("overwrite", "20.00"), ("sum", "0.00")])
def test_a_delta_from_a_store_flags_what_that_has_deleted(live, aggregation, kept):
    content = layers.flow(
        second={"type": "standard", "key": ["id"], "fields": layers.FIELDS | {"flag": "char(1)"}}
    )
    rules = {"flag": "DELETE_FLAG()", "amount": {"formula": "amount", "aggregation": aggregation}}
    content["transformations"]["to_summary"]["rules"] |= rules
    live.apply(content)

    def rows_after(*rows):
        assert live.run("inbound", layers.csv(*rows))["light"] == live.run("outbound")["light"] == "green"
        return live.query("SELECT * FROM summary ORDER BY id")

    rows_after((1, "EU", 10), (2, "US", 20))
    assert rows_after((2, "", "", "D")) == [("1", "EU", "10.00", ""), ("2", "US", kept, "D")]
    assert rows_after((2, "US", 5))[1] == ("2", "US", "5.00", "")


def test_a_flag_does_not_keep_a_cubes_rows_from_cancelling(live):
    content = layers.flow()
    content["stores"]["summary"]["fields"]["flag"] = "char(1)"
    content["stores"]["summary"]["key"].append("flag")
    content["transformations"]["to_summary"]["rules"]["flag"] = "DELETE_FLAG()"
    live.apply(content)
    for rows in ([(1, "EU", 10), (2, "US", 20)], [(2, "", "", "D")]):
        assert live.run("inbound", layers.csv(*rows))["light"] == live.run("outbound")["light"] == "green"
    assert live.query("SELECT region, amount, flag FROM summary") == [("EU", "10.00", "")]
