"""A delta of new states into an append store, and a sum behind that."""

import sqlite3
from contextlib import closing
from itertools import pairwise

import pytest

from tests.support.layers import FIELDS, RULES, flow, summary


def execute(live, sql):
    with closing(sqlite3.connect(live.folder / "erp.db")) as database:
        database.executescript(sql)


def delta(live):
    assert live.run("inbound")["state"] == "published"
    return live.run("outbound")


def test_two_states_of_a_row_are_not_summed(live):
    execute(live, "CREATE TABLE t (id INTEGER PRIMARY KEY, region TEXT, amount TEXT)")
    execute(live, "INSERT INTO t VALUES (1, 'EU', '10'), (2, 'EU', '20'), (3, 'US', '1')")
    content = flow(store={"type": "append", "key": []}, outbound={"filter": {"region": [{"low": "EU"}]}})
    table = {"type": "sql", "connection": "erp", "table": "t", "key": "id", "fields": FIELDS}
    content |= {
        "connections": {"erp": "sqlite:///erp.db"},
        "sources": {"file": table | {"delta": {"type": "trigger"}}},
    }
    live.apply(content)
    first = delta(live)
    assert first["state"] == "published"
    execute(
        live, "INSERT INTO t VALUES (4, 'EU', '5'); UPDATE t SET region = 'EU', amount = '25' WHERE id = 3"
    )
    assert (delta(live)["state"], summary(live)) == ("published", {"EU": "60"})

    execute(live, "UPDATE t SET amount = '15' WHERE id = 1")
    request = delta(live)
    assert [(hold["id"], hold["number"], hold["examples"]) for hold in request["holds"]] == [
        ("WATCH", 9, ['id "1"'])
    ]

    live.decide(request["request"], "red")
    live.ok("delete", first["request"], "--yes")
    content["stores"]["latest"] = {"type": "standard", "key": ["id"], "fields": FIELDS}
    content["transformations"]["to_latest"] = {"source": "sales", "target": "latest", "rules": RULES}
    content["transformations"]["to_summary"]["source"] = "latest"
    content["loads"]["between"] = {"transformation": "to_latest", "mode": "delta"}
    live.apply(content)
    assert live.run("between")["state"] == "published"
    assert (live.run("outbound")["state"], summary(live)) == ("published", {"EU": "65"})


def test_nor_are_they_behind_two_append_stores_without_the_key(live):
    execute(live, "CREATE TABLE t (id INTEGER PRIMARY KEY, region TEXT, amount TEXT)")
    execute(live, "INSERT INTO t VALUES (1, 'EU', '10')")
    content = flow(store={"type": "append", "key": []})
    table = {"type": "sql", "connection": "erp", "table": "t", "key": "id", "fields": FIELDS}
    content["connections"] = {"erp": "sqlite:///erp.db"}
    content["sources"] = {"file": table | {"delta": {"type": "trigger"}}}
    rules = {"region": "region", "amount": "amount"}
    content["transformations"]["to_sales"]["rules"] = rules
    content["stores"] |= {"copy": content["stores"]["sales"], "far": content["stores"]["summary"]}
    for source, target in (("sales", "copy"), ("copy", "far")):
        content["transformations"][f"to_{target}"] = {"source": source, "target": target, "rules": rules}
        content["loads"][f"load_{target}"] = {"transformation": f"to_{target}", "mode": "delta"}
    live.apply(content)

    def holds():
        near, _, far = delta(live), live.run("load_copy"), live.run("load_far")
        return [(hold["number"], hold["examples"]) for request in (near, far) for hold in request["holds"]]

    assert live.run("inbound")["state"] == "published"
    execute(live, "INSERT INTO t VALUES (2, 'EU', '5')")
    assert (holds(), summary(live)) == ([], {"EU": "15"})
    execute(live, "UPDATE t SET amount = '15' WHERE id = 1")
    assert holds() == [(9, ['id "1"'])] * 2


OPEN = {"filter": {"status": [{"low": "OPEN"}]}}
ITEM = FIELDS | {"status": "char(4)"}
PLAIN_TABLE = {"type": "sql", "connection": "erp", "table": "o", "fields": ITEM}


def open_items(live, way, target, filtering, keeps_id=True):
    """Items go through the append stores `way`. Gives the flow, and what runs all its loads in order."""
    execute(live, "CREATE TABLE t (id INTEGER PRIMARY KEY, region TEXT, amount TEXT, status TEXT)")
    execute(live, "INSERT INTO t VALUES (1, 'EU', '10', 'OPEN'), (2, 'EU', '20', 'OPEN')")
    items = PLAIN_TABLE | {"table": "t", "key": "id", "delta": {"type": "trigger"}}
    content = {
        "connections": {"erp": "sqlite:///erp.db"},
        "sources": {"items": items},
        "stores": {name: {"type": "append", "fields": ITEM} for name in way}
        | {"summary": flow()["stores"]["summary"]},
        "destinations": {"copy": dict(PLAIN_TABLE)},
        "transformations": {},
        "loads": {},
    }
    for source, to in pairwise(["items", *way, target]):
        names = ("region", "amount") if to == "summary" else [n for n in ITEM if keeps_id or n != "id"]
        rules = {name: name for name in names}
        content["transformations"][f"to_{to}"] = {"source": source, "target": to, "rules": rules}
        content["loads"][f"load_{to}"] = {"transformation": f"to_{to}", "mode": "delta"}
    content["loads"][f"load_{filtering}"] |= OPEN
    live.apply(content)

    def run():
        *before, last = (live.run(f"load_{to}") for to in [*way, target])
        assert [request["state"] for request in before] == ["published"] * len(way)
        return last

    return content, run


def holds_of(request):
    return [(hold["id"], hold["number"], hold["examples"]) for hold in request["holds"]]


@pytest.mark.parametrize(
    ("way", "target", "filtering", "keeps_id"),
    [
        (["log"], "summary", "summary", True),
        (["log"], "summary", "log", True),
        (["log"], "summary", "log", False),
        (["log"], "copy", "copy", True),
        (["log", "second"], "summary", "log", True),
        ([], "copy", "copy", True),
        ([], "copy", "copy", False),
    ],
)
def test_an_item_that_leaves_the_filter_does_not_stay_counted(live, way, target, filtering, keeps_id):
    content, run = open_items(live, way, target, filtering, keeps_id)
    first = run()
    execute(live, "INSERT INTO t VALUES (3, 'EU', '5', 'PAID'), (4, 'EU', '0', 'OPEN')")
    assert run()["state"] == "published"
    execute(live, "UPDATE t SET amount = '6' WHERE id = 3")
    assert run()["state"] == "published"
    execute(live, "UPDATE t SET status = 'PAID' WHERE id = 1")
    request = run()
    assert holds_of(request) == [("WATCH", 9, ['id "1"'])]
    if not keeps_id or way[1:]:
        return

    live.decide(request["request"], "red")
    if not way:
        execute(live, "CREATE UNIQUE INDEX by_id ON o (id)")
        content["destinations"]["copy"]["key"] = ["id"]
        live.apply(content)
        held = live.run("load_copy")
        assert live.result("remedy", held["request"], 1)["state"] == "published"
    else:
        origin = "items" if filtering == "log" else "log"
        assert f" from {origin}, " in request["holds"][0]["advice"]
        live.ok("delete", first["request"], "--yes")
        execute(live, "DROP TABLE IF EXISTS o")
        content["stores"]["latest"] = {"type": "standard", "key": ["id"], "fields": ITEM}
        between = {"source": origin, "target": "latest", "rules": {name: name for name in ITEM}}
        content["transformations"]["to_latest"] = between
        content["transformations"][f"to_{target}"]["source"] = "latest"
        content["loads"]["between"] = {"transformation": "to_latest", "mode": "delta"}
        content["loads"][f"load_{target}"] |= OPEN
        live.apply(content)
        assert [live.run(load)["state"] for load in ("between", f"load_{target}")] == ["published"] * 2
    if target == "summary":
        assert summary(live) == {"EU": "20"}
    else:
        with closing(sqlite3.connect(live.folder / "erp.db")) as database:
            assert database.execute("SELECT sum(amount) FROM o").fetchall() == [(20,)]
