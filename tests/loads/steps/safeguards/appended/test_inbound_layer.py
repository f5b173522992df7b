"""An append store between a source and a target that is overwritten gives what the direct route gives."""

import sqlite3
from contextlib import closing

import pytest

from tests.support.layers import FIELDS, RULES, csv, flow, stack
from tests.support.stacks import book, repost

APPEND, STANDARD = {"type": "append", "key": []}, {"type": "standard", "key": ["id"]}
EU = {"filter": {"region": [{"low": "EU"}]}}


def layers(**changes):
    return flow(**{"store": APPEND, "second": STANDARD} | changes)


def execute(live, sql, name="erp.db"):
    with closing(sqlite3.connect(live.folder / name)) as database, database:
        return database.execute(sql).fetchall()


def from_table(live, content, rows="(1, 'EU', '10'), (2, 'EU', '20')"):
    execute(live, "CREATE TABLE t (id INTEGER PRIMARY KEY, region TEXT, amount TEXT)")
    execute(live, f"INSERT INTO t VALUES {rows}")
    table = {"type": "sql", "connection": "erp", "table": "t", "key": "id", "fields": FIELDS}
    content["sources"] = {"file": table | {"delta": {"type": "trigger", "read_deleted": True}}}
    content["connections"] = {"erp": "sqlite:///erp.db", "out": "sqlite:///out.db"}
    live.apply(content)


def both(live, name=None, *rows):
    if rows:
        (live.folder / "in").mkdir(exist_ok=True)
        live.write(f"in/{name}.csv", csv(*rows))
    assert live.run("inbound")["state"] == "published"
    return live.run("outbound")


def amounts(live):
    return dict(book(live, "summary"))


def holds(request):
    return [(hold["id"], hold["number"], hold["examples"]) for hold in request["holds"]]


def remedy(live, request, number):
    live.ok("remedy", request["request"], number)
    assert live.wait_for(request["request"])["state"] == "published"


@pytest.mark.parametrize("key", [[], ["id"]])
def test_a_reposted_record_keeps_its_place(live, key):
    content = layers(store=APPEND | {"key": key}, inbound={"on_error": "continue"})
    content["loads"]["outbound"]["duplicates"] = "last"
    live.apply(content)
    both(live, 1, (4, "EU", 1), (2, "EU", "bad"), (3, "EU", "bad"), (4, "EU", "bad"), (3, "EU", 30))
    both(live, 2, (2, "EU", 25), (5, "EU", "bad"))
    repost(live, 20, "inbound")
    expected = {2: 25, 3: 30, 4: 20, 5: 20}
    assert (live.run("outbound")["state"], amounts(live)) == ("published", expected)
    live.ok("verify", "outbound")
    live.ok("pointer", "outbound", "--reset", "--yes")
    assert (live.run("outbound")["state"], amounts(live)) == ("published", expected)


def test_an_older_record_is_held_where_the_target_also_sums(live):
    content = layers(inbound={"on_error": "continue"})
    content["transformations"]["to_summary"]["rules"]["amount"] = {"formula": "amount", "aggregation": "sum"}
    live.apply(content)
    both(live, 1, (1, "EU", "bad"), (2, "EU", "bad"))
    both(live, 2, (1, "EU", 1), (2, "US", 2))
    repost(live, 20, "inbound")
    request = live.run("outbound")
    assert holds(request) == [("STACK", 30, ['id "2"'])]
    live.ok("remedy", request["request"], 1)
    assert dict(live.query("SELECT region, amount::INT FROM summary")) == {"EU": "21", "US": "22"}


def test_reposted_states_of_one_row_are_versions(live):
    from_table(live, layers(inbound={"on_error": "continue"}), "(1, 'EU', '10'), (2, 'EU', 'bad')")
    both(live)
    execute(live, "UPDATE t SET amount = '25' WHERE id = 2")
    both(live)
    repost(live, 20, "inbound")
    assert (live.run("outbound")["state"], amounts(live)) == ("published", {1: 10, 2: 25})


def test_a_row_leaves_the_filter_behind_the_layer(live):
    from_table(live, layers(outbound=EU), "(1, 'EU', '10'), (2, 'EU', '20'), (3, 'US', '1')")
    both(live)
    execute(live, "UPDATE t SET region = 'US', amount = '7' WHERE id > 1")
    request = both(live)
    assert holds(request) == [("WATCH", 1, ['id "2"'])]
    remedy(live, request, 2)
    assert amounts(live) == {1: 10}
    live.ok("verify", "outbound")
    live.ok("pointer", "outbound", "--reset", "--yes")
    assert (live.run("outbound")["state"], amounts(live)) == ("published", {1: 10})


@pytest.mark.parametrize(
    ("dropping", "change"),
    [
        ({"inbound": EU}, "UPDATE t SET region = 'US' WHERE id > 1"),
        (
            {"to_store": {"start_routine": {"sql": "SELECT * FROM source_package WHERE region = 'EU'"}}},
            "DELETE FROM t WHERE id > 1",
        ),
    ],
)
def test_a_record_is_dropped_before_the_layer(live, dropping, change):
    from_table(live, layers(**dropping), "(1, 'EU', '10'), (2, 'EU', '20'), (3, 'US', '1')")
    both(live)
    execute(live, change)
    request = live.run("inbound")
    assert holds(request) == [("WATCH", 1, ['id "2"'])]
    remedy(live, request, 1)
    assert (live.run("outbound")["state"], amounts(live)) == ("published", {1: 10})
    live.ok("verify", "inbound")


def test_an_entry_whose_row_has_left_the_filter_is_superseded(live):
    from_table(live, layers(inbound=EU | {"on_error": "continue"}), "(1, 'EU', '10'), (2, 'EU', 'bad')")
    both(live)
    assert stack(live) == [("2", "bad")]
    execute(live, "UPDATE t SET region = 'US' WHERE id = 2")
    assert (both(live)["state"], stack(live)) == ("published", [])


def test_a_late_file_does_not_overwrite_a_later_one(live):
    live.apply(layers())
    both(live, 1, (1, "EU", 10), (2, "EU", 20))
    both(live, 4, (2, "EU", 40), (3, "EU", 3))
    live.write("in/5.csv", csv((3, "EU", 5)))
    assert both(live, 2, (1, "EU", 11))["state"] == "published"
    request = both(live, 3, (2, "EU", 30))
    folder = live.folder / "in"
    assert holds(request) == [("DELTA", 9, [f'{folder}/3.csv overwrites id "2" of {folder}/4.csv'])]
    live.decide(request["request"], "red")
    live.ok("delete", request["holds"][0]["advice"].split("delete request ")[1].split(",")[0], "--yes")
    assert (both(live)["state"], amounts(live)) == ("published", {1: 11, 2: 40, 3: 5})

    remedy(live, both(live, 0, (3, "EU", 9)), 1)
    assert amounts(live)[3] == 9


def test_a_table_without_a_key_does_not_get_two_states_of_a_row(live):
    table = {"type": "sql", "connection": "out", "table": "o", "fields": FIELDS}
    content = {
        "destinations": {"copy": table},
        "transformations": {"to_copy": {"source": "file", "target": "copy", "rules": RULES}},
        "loads": {"send": {"transformation": "to_copy", "mode": "delta"}},
    }
    execute(live, "VACUUM", "out.db")
    from_table(live, content)
    live.run("send")
    execute(live, "INSERT INTO t VALUES (3, 'EU', '1')")
    assert live.run("send")["state"] == "published"
    execute(live, "UPDATE t SET amount = '15' WHERE id = 1")
    request = live.run("send")
    assert holds(request) == [("WATCH", 9, ['id "1"'])]

    live.decide(request["request"], "red")
    execute(live, "CREATE UNIQUE INDEX by_id ON o (id)", "out.db")
    table["key"] = ["id"]
    live.apply(content)
    assert live.run("send")["state"] == "published"
    assert execute(live, "SELECT sum(amount) FROM o", "out.db") == [(36,)]


def in_a_row(live, **changes):
    """Two further append stores stand behind the first. Gives what runs the loads that follow `inbound`."""
    content = layers(**changes)
    for source, target in (("sales", "second"), ("second", "third")):
        content["stores"][target] = APPEND | {"fields": FIELDS}
        content["transformations"][f"to_{target}"] = {"source": source, "target": target, "rules": RULES}
        content["loads"][f"load_{target}"] = {"transformation": f"to_{target}", "mode": "delta"}
    content["loads"]["load_second"] |= EU
    content["transformations"]["to_summary"]["source"] = "third"
    live.apply(content)

    def onward():
        assert [live.run(load)["state"] for load in ("load_second", "load_third")] == ["published"] * 2
        return live.run("outbound")

    return onward


def arrive(live, name, *rows):
    (live.folder / "in").mkdir(exist_ok=True)
    live.write(f"in/{name}.csv", csv(*rows))
    assert live.run("inbound")["state"] == "published"


def test_a_reposted_record_keeps_its_place_through_several_append_stores(live):
    onward = in_a_row(live, inbound={"on_error": "continue"})
    arrive(live, 1, (9, "US", 1), (4, "EU", 1), (2, "EU", "bad"), (4, "EU", "bad"), (3, "EU", "bad"))
    arrive(live, 2, (2, "EU", 25), (5, "EU", "bad"), (6, "EU", 6))
    onward()
    arrive(live, 3, (9, "US", 2), (3, "EU", 30))
    repost(live, 20, "inbound")
    arrive(live, 4, (5, "EU", 50), (3, "EU", 31))
    expected = {2: 25, 3: 31, 4: 20, 5: 50, 6: 6}
    assert (onward()["state"], amounts(live)) == ("published", expected)
    live.ok("pointer", "outbound", "--reset", "--yes")
    assert (live.run("outbound")["state"], amounts(live)) == ("published", expected)


def test_a_late_file_is_held_behind_several_append_stores(live):
    onward = in_a_row(live)
    arrive(live, 1, (1, "EU", 10))
    onward()
    arrive(live, 4, (2, "EU", 40))
    onward()
    arrive(live, 2, (1, "EU", 11))
    assert onward()["state"] == "published"
    arrive(live, 3, (2, "EU", 30))
    request = onward()
    assert [hold[:2] for hold in holds(request)] == [("DELTA", 9)]
    live.decide(request["request"], "red")
    live.ok("delete", request["holds"][0]["advice"].split("delete request ")[1].split(",")[0], "--yes")
    live.run("inbound")
    assert (onward()["state"], amounts(live)) == ("published", {1: 11, 2: 40})


def test_a_record_is_dropped_before_several_append_stores(live):
    onward = in_a_row(live, inbound=EU)
    arrive(live, 1, (1, "EU", 10), (2, "EU", 20))
    arrive(live, 2, (3, "US", 1))
    onward()
    live.write("in/3.csv", csv((2, "US", 20), (3, "US", 2)))
    request = live.run("inbound")
    assert holds(request) == [("WATCH", 1, ['id "2"'])]
    remedy(live, request, 1)
    assert (onward()["state"], amounts(live)) == ("published", {1: 10})
