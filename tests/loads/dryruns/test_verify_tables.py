"""Verifying a load into a table with a key, in each database."""

import json
import re

import pytest

from etlapp.loads.models import LoadRequest
from tests.destinations.dock import sql, tables
from tests.support import layers
from tests.support.layers import FIELDS, csv

THREE = [(1, "EU", "10.50"), (2, "EU", 20), (10, "US", 30)]


def flow(url, fields=FIELDS, key=("id",), rules=None, **settings):
    table = {"type": "sql", "connection": "mart", "table": "sales", "key": list(key), "fields": fields}
    rules = rules or {name: name for name in fields}
    own = {name: kind for name, kind in fields.items() if name in rules.values()}
    return {
        "connections": {"mart": {"url": url}},
        "sources": {"file": {"type": "file", "path": "in.csv", "fields": own}},
        "destinations": {"out": table},
        "transformations": {"to_out": {"source": "file", "target": "out", "rules": rules}},
        "loads": {"send": {"transformation": "to_out"} | settings},
    }


def sent(live, text, load="send", file="in.csv"):
    live.write(file, text)
    request = live.run(load)
    if request["light"] == "yellow":
        request = live.decide(request["request"], "green")
    assert request["light"] == "green", request["messages"]


def verified(live, load="send"):
    done = live.command("verify", load, "--json")
    assert done.stdout, done.stderr
    result = json.loads(done.stdout)
    assert done.returncode == (0 if result["ok"] else 1)
    assert result["ok"] == (not result["differences"])
    assert result["differing_keys"] == len(result["differences"])
    return result


def found(result):
    return [
        (
            *each["key"].values(),
            each["kind"],
            {name: tuple(its.values()) for name, its in each["fields"].items()},
        )
        for each in result["differences"]
    ]


@pytest.fixture
def sqlite(tmp_path):
    return f"sqlite:///{tmp_path}/mart.db"


def test_missing_surplus_and_changed_rows_are_listed_and_the_table_stays_as_it_is(live, database_url):
    live.apply(flow(database_url))
    sent(live, csv(*THREE, (11, "US", 1)))
    assert (found(clean := verified(live)), clean["notes"]) == ([], [])
    sql(
        database_url,
        "DELETE FROM sales WHERE id = 2",
        "UPDATE sales SET amount = '10.49' WHERE id = 1",
        "UPDATE sales SET region = 'us' WHERE id = 10",
        "UPDATE sales SET amount = NULL WHERE id = 11",
        "INSERT INTO sales VALUES (7, 'JP', '7.00')",
    )
    before = sql(database_url, "SELECT * FROM sales ORDER BY id")
    assert found(verified(live)) == [
        ("1", "changed", {"amount": ("10.49", "10.50", "-0.01")}),
        ("2", "missing", {"region": ("", "EU", None), "amount": ("", "20.00", "-20.00")}),
        ("7", "surplus", {"region": ("JP", "", None), "amount": ("7.00", "", "7.00")}),
        ("10", "changed", {"region": ("us", "US", None)}),
        ("11", "changed", {"amount": ("", "1.00", "-1.00")}),
    ]
    assert sql(database_url, "SELECT * FROM sales ORDER BY id") == before

    sql(database_url, "DROP TABLE sales")
    result = verified(live)
    assert [each["kind"] for each in result["differences"]] == ["missing"] * 4
    assert (result["notes"], tables(database_url)) == (["The table sales does not exist."], set())


def test_every_type_reads_back_as_it_was_written(live, database_url):
    fields = {"id": "dec(5,2)", "day": "date", "code": "numc(4)", "words": "text", "amount": "dec(38,10)"}
    fields |= {"ratio": "float", "moment": "timestamp", "clock": "time", "flag": "bool", "n": "int"}
    content = flow(database_url, fields, key=("id", "day"))
    content["destinations"]["out"]["empty_as_null"] = True
    live.apply(content)
    rows = [
        f"1.5,9999-12-31,42,倔🙂 %s,-{'9' * 28}.0000000001,0.30000000000000004,"
        f"2024-03-02T01:02:03.456Z,240000,true,{2**63 - 1}",
        "0,2024-01-01,,,,,,,,",
        "-2,1900-01-01,1,NULL,0,-1e300,2024-03-02T00:00:00Z,000001,false,0",
    ]
    sent(live, "\n".join([",".join(fields), *rows]))
    result = verified(live)
    assert (result["records"]["written"], found(result), result["notes"]) == (3, [], [])


COLUMNS = {
    "sqlite": "code TEXT COLLATE NOCASE, guid TEXT, amount REAL, n TEXT, moment DATETIME, "
    "clock TEXT, flag INT",
    "postgresql": "code char(5), guid uuid, amount numeric, n numeric(9,3), moment timestamp(0), "
    "clock time, flag bool",
    "mysql": "code char(5) COLLATE utf8mb4_general_ci, guid uuid, amount decimal(20,6), n decimal(9,3), "
    "moment timestamp NULL, clock time, flag bit",
}


def test_someone_elses_table_with_other_types_older_rows_and_further_columns(live, database_url):
    columns = COLUMNS[database_url.partition(":")[0].partition("+")[0].replace("mariadb", "mysql")]
    sql(
        database_url,
        f"CREATE TABLE sales ({columns}, note varchar(9), extra int, PRIMARY KEY (code))",
        "INSERT INTO sales (code, note, extra) VALUES ('old', 'theirs', 1), ('ab', 'theirs', 2)",
    )
    fields = {"code": "char(5)", "guid": "char(32)", "amount": "dec(9,2)", "n": "int", "moment": "timestamp"}
    fields |= {"clock": "time", "flag": "bool"}
    rules = {name: name for name in fields}
    live.apply(flow(database_url, fields | {"note": "char(9)"}, key=("code",), rules=rules))
    row = "ab,0050569A1B2C1EDA8F8E0123456789AB,0.10,7,2024-07-02T01:02:03Z,081500,true"
    sent(live, f"{','.join(fields)}\n{row}")
    result = verified(live)
    older = "Rows that no load is known to have written may be older, and are left out: 1."
    assert (found(result), result["notes"]) == ([], [older])
    sql(database_url, "UPDATE sales SET amount = 0.101 WHERE code = 'ab'")
    [(key, kind, values)] = found(verified(live))
    assert (key, kind, list(values), values["amount"][0].rstrip("0")) == (
        "ab",
        "changed",
        ["amount"],
        "0.101",
    )
    sql(database_url, "UPDATE sales SET code = 'AB' WHERE code = 'ab'")
    assert [each[:2] for each in found(verified(live))] == [("ab", "missing")]


def test_a_table_that_was_empty_has_no_older_rows_and_a_text_is_no_amount(live, sqlite):
    sql(sqlite, "CREATE TABLE sales (id INTEGER PRIMARY KEY, region TEXT, amount TEXT)")
    live.apply(flow(sqlite))
    sent(live, csv(*THREE))
    sql(
        sqlite,
        "INSERT INTO sales (id) VALUES (3)",
        "UPDATE sales SET amount = '10.5' WHERE id = 1",
        "UPDATE sales SET amount = 'n/a' WHERE id = 2",
    )
    assert found(verified(live)) == [
        ("2", "changed", {"amount": ("n/a", "20.00", None)}),
        ("3", "surplus", {}),
    ]
    sql(sqlite, "ALTER TABLE sales DROP COLUMN region")
    assert 'has no column "region"' in live.refused("verify", "send")


def test_what_other_loads_have_written_since_is_left_out_and_nothing_else(live, sqlite):
    content = flow(sqlite)
    content["sources"]["more"] = {"type": "file", "path": "more.csv", "fields": FIELDS}
    content["destinations"]["same"] = content["destinations"]["out"]
    rules = {"id": "id", "amount": "amount"}
    content["transformations"]["to_same"] = {"source": "more", "target": "same", "rules": rules}
    content["loads"]["other"] = {"transformation": "to_same"}
    live.apply(content)
    sent(live, csv((1, "", 5), (50, "", 50)), "other", "more.csv")
    sent(live, csv(*THREE))
    sent(live, csv((2, "", 99), (50, "", 50)), "other", "more.csv")
    result = verified(live)
    assert (found(result), result["notes"]) == (
        [],
        [
            "What other loads wrote is left out: other.",
            "Keys that other loads have changed or deleted since are no difference: 1.",
        ],
    )
    sql(
        sqlite, "UPDATE sales SET region = 'XX' WHERE id = 2", "UPDATE sales SET amount = '5.00' WHERE id = 1"
    )
    assert found(verified(live)) == [
        ("1", "changed", {"amount": ("5.00", "10.50", "-5.50")}),
        ("2", "changed", {"region": ("XX", "EU", None)}),
    ]


@pytest.mark.parametrize(("mode", "stale"), [("snapshot", []), ("full", [("10", "surplus")])])
def test_a_key_that_the_source_has_lost(live, sqlite, mode, stale):
    live.apply(flow(sqlite, mode=mode))
    sent(live, csv(*THREE))
    sent(live, csv(*THREE[:2]))
    assert [each[:2] for each in found(verified(live))] == stale


def test_a_row_that_is_flagged_as_deleted_is_right_while_it_keeps_its_flag(live, sqlite):
    rules = layers.RULES | {"gone": "DELETE_FLAG()"}
    live.apply(flow(sqlite, FIELDS | {"gone": "char(1)"}, rules=rules, mode="snapshot"))
    sent(live, csv(*THREE))
    sent(live, csv(*THREE[:2]))
    assert (sql(sqlite, "SELECT id FROM sales WHERE gone <> ''"), found(verified(live))) == ([(10,)], [])
    sql(sqlite, "UPDATE sales SET gone = ''")
    assert [each[:2] for each in found(verified(live))] == [("10", "surplus")]


def test_flagged_rows_are_counted_and_must_be_those_that_the_load_flagged(live, sqlite):
    rules = layers.RULES | {"gone": "DELETE_FLAG()"}
    live.apply(flow(sqlite, FIELDS | {"gone": "char(1)"}, rules=rules, mode="snapshot"))
    sent(live, csv(*THREE))
    sent(live, csv(THREE[0]))
    sql(sqlite, "DELETE FROM sales WHERE id = 10", "INSERT INTO sales VALUES (77, 'EU', '5.00', 'D')")
    result = verified(live)
    assert [each[:2] for each in found(result)] == [("10", "missing"), ("77", "surplus")]
    assert result["notes"] == ["Rows that are flagged as deleted cannot be recomputed, and are left out: 1."]
    sql(sqlite, "DELETE FROM sales")
    sent(live, csv(THREE[0]))
    assert found(verified(live)) == []


def test_what_a_deleted_request_of_another_load_has_left_is_a_difference(live, sqlite):
    sql(
        sqlite,
        "CREATE TABLE sales (id INTEGER PRIMARY KEY, region TEXT, amount TEXT)",
        "INSERT INTO sales VALUES (99, 'EU', '1.00')",
    )
    content = flow(sqlite)
    content["sources"]["more"] = {"type": "file", "path": "more.csv", "fields": FIELDS}
    content["transformations"]["more_out"] = {"source": "more", "target": "out", "rules": layers.RULES}
    content["loads"]["other"] = {"transformation": "more_out"}
    live.apply(content)
    sent(live, csv(*THREE))
    sent(live, csv((1, "EU", 7), (10, "US", 7), (50, "US", 7)), "other", "more.csv")
    sent(live, csv((2, "EU", 9999), (3, "EU", 30), (10, "US", 8)), "other", "more.csv")
    assert found(verified(live)) == []
    live.ok("delete", last := LoadRequest.objects.latest("pk").pk, "--yes")
    result = verified(live)
    assert [each[:2] for each in found(result)] == [("2", "changed"), ("3", "surplus"), ("10", "changed")]
    assert f"The table keeps what these deleted requests wrote: {last}." in result["notes"]


def test_a_table_that_loadlight_created_has_no_older_rows_once_it_is_rebuilt(live, sqlite):
    live.apply(flow(sqlite))
    sent(live, csv(*THREE))
    sql(
        sqlite,
        "CREATE TABLE anew AS SELECT * FROM sales",
        "DROP TABLE sales",
        "ALTER TABLE anew RENAME TO sales",
        "INSERT INTO sales VALUES (7, 'JP', '7.00')",
    )
    assert [each[:2] for each in found(verified(live))] == [("7", "surplus")]


def test_values_that_only_python_or_only_the_database_can_read_differ(live, database_url):
    fields = {"id": "int", "flag": "bool", "day": "date", "moment": "timestamp"}
    odd = {
        "sqlite": ("'true'", "20240101", "2024-01-01T00:00:00.0000001Z"),
        "postgresql": ("false", "infinity", "10000-01-01"),
    }.get(re.split("[:+]", database_url)[0], ("2", "2024-01-02", "2024-01-02"))
    live.apply(flow(database_url, fields))
    sent(live, "id,flag,day,moment\n1,true,2024-01-01,2024-01-01T00:00:00Z")
    sql(database_url, "UPDATE sales SET flag = {}, day = '{}', moment = '{}'".format(*odd))
    [(_, kind, values)] = found(verified(live))
    assert (kind, list(values), values["day"][0]) == ("changed", ["flag", "day", "moment"], odd[1])


def test_deltas_from_a_store_and_a_rule_that_has_changed_since(live, sqlite):
    content, table = layers.flow(), flow(sqlite)
    content |= {name: table[name] for name in ("connections", "destinations")}
    content["transformations"]["to_summary"] |= {"target": "out", "rules": layers.RULES}
    live.apply(content)
    for rows in (THREE, [(1, "EU", 11), (2, "EU", 20, "D")]):
        live.run("inbound", csv(*rows))
        live.run("outbound")
    assert found(verified(live, "outbound")) == []
    content["transformations"]["to_summary"]["rules"] = layers.RULES | {"amount": "IF(id = 1, 0, amount)"}
    live.apply(content)
    assert found(verified(live, "outbound")) == [("1", "changed", {"amount": ("11.00", "0.00", "11.00")})]


def into(target, url, **settings):
    content = flow(url, **settings)
    if target == "store":
        del content["destinations"]
        content["stores"] = {"out": {"type": "standard", "key": ["id"], "fields": FIELDS}}
    return content


@pytest.mark.parametrize("target", ["store", "table"])
def test_the_row_of_a_full_loads_waiting_record_is_no_difference(live, sqlite, target):
    live.apply(into(target, sqlite, on_error="continue"))
    sent(live, csv(*THREE))
    for _ in range(2):
        sent(live, csv(THREE[0], (2, "EU", "x")))
        assert [each[:2] for each in found(verified(live))] == [("10", "surplus")]


@pytest.mark.parametrize("target", ["store", "table"])
def test_a_full_load_answers_for_the_rows_that_it_wrote_under_its_present_filter(live, sqlite, target):
    for region in ("US", "EU"):
        live.apply(into(target, sqlite, filter={"region": [{"low": region}]}))
        sent(live, csv(*THREE))
    result = verified(live)
    assert (found(result), result["notes"]) == (
        [],
        ["Rows that this load wrote under another filter are left out: 1."],
    )
    sent(live, csv(*THREE[1:]))
    assert [each[:2] for each in found(verified(live))] == [("1", "surplus")]


def test_a_store_counts_its_flagged_rows(live, sqlite):
    content = into("store", sqlite, rules=layers.RULES | {"gone": "DELETE_FLAG()"}, mode="snapshot")
    content["stores"]["out"]["fields"] = FIELDS | {"gone": "char(1)"}
    live.apply(content)
    sent(live, csv(*THREE))
    sent(live, csv(*THREE[:2]))
    result = verified(live)
    assert (found(result), result["notes"]) == (
        [],
        ["Rows that are flagged as deleted cannot be recomputed, and are left out: 1."],
    )


def test_a_destination_without_a_key_is_refused(live, sqlite):
    live.apply(flow(sqlite, key=()))
    sent(live, csv(*THREE))
    assert "send cannot be verified: its destination out has no key" in live.refused("verify", "send")
