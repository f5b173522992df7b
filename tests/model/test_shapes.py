"""Each kind of delta, through each way to drop a record, into each shape of key: right, or held.

CI tries a few that cover every value. SHAPES=all tries every combination.
"""

import itertools
import os

import pytest

from tests.databases.other import Other

FIELDS = {"id": "int", "centre": "char(4)", "status": "char(4)", "amount": "dec(15,2)"}
TARGET = {"doc": "char(12)", "centre": "char(4)", "status": "char(4)", "amount": "dec(15,2)"}
# The store between the table and the target, and the table's delta.
ROUTES = {
    "numbers": (None, "number"),
    "triggers": (None, "trigger"),
    "standard": ({"type": "standard", "key": ["id"]}, "trigger"),
    "appended numbers": ({"type": "append"}, "number"),
    "appended triggers": ({"type": "append"}, "trigger"),
}
DELTAS = {
    "number": {"type": "number", "field": "version", "lower": 0},
    "trigger": {"type": "trigger", "read_deleted": True},
}
# The target's key, and its field `doc` as a rule, in pandas and in SQLite.
KEYS = {
    "copied": (["doc"], "id", "rows.id.astype(str)", "id || ''"),
    "prefixed": (["doc"], {"formula": "'D' & id"}, "'D' + rows.id.astype(str)", "'D' || id"),
    "longer": (["doc", "centre"], "id", "rows.id.astype(str)", "id || ''"),
    "joined": (["doc"], {"formula": "id & centre"}, "rows.id.astype(str) + rows.centre", "id || centre"),
    "other": (["centre"], "id", "rows.id.astype(str)", "id || ''"),
}
DROPS = ["filter", "start", "end", "field", "expert"]
START = "def start_routine(source_package, ctx):\n    return source_package[source_package.status == 'OPEN']"
END = "def end_routine(result_package, ctx):\n    return result_package[result_package.status == 'OPEN']"
FIELD = """def rule(source_fields, ctx):
    if source_fields.status != 'OPEN':
        raise SkipRecord
    return source_fields.status"""
EXPERT = """def expert_routine(source_package, ctx):
    rows = source_package[source_package.status == 'OPEN']
    return rows.assign(doc={})[['RECORD', 'RECORDMODE', 'doc', 'centre', 'status', 'amount']]"""
# Each changes one row. None deletes it.
CHANGES = [
    (2, "status = 'PAID'"),
    (3, "centre = 'X'"),
    (4, "centre = 'Y', status = 'PAID'"),
    (5, None),
    (2, "status = 'OPEN'"),
]
FEW = [
    ("numbers", "other", "filter"),
    ("numbers", "other", "expert"),
    ("triggers", "copied", "expert"),
    ("standard", "longer", "start"),
    ("appended numbers", "prefixed", "field"),
    ("appended triggers", "joined", "end"),
]


def flow(url, route, key, drop):
    (store, delta), (target_key, doc, in_pandas, _) = ROUTES[route], KEYS[key]
    rules = {name: name for name in TARGET} | {"doc": doc}
    logic = {
        "filter": {"rules": rules},
        "start": {"rules": rules, "start_routine": START},
        "end": {"rules": rules, "end_routine": END},
        "field": {"rules": rules | {"status": {"routine": FIELD}}},
        "expert": {"expert_routine": EXPERT.format(in_pandas)},
    }[drop]
    table = {"type": "sql", "connection": "erp", "table": "items", "key": ["id"], "delta": DELTAS[delta]}
    only_open = {"status": [{"low": "OPEN"}]} if drop == "filter" else {}
    content = {
        "connections": {"erp": url},
        "sources": {"items": table | {"fields": FIELDS | {"version": "int"}}},
        "stores": {"target": {"type": "standard", "key": target_key, "fields": TARGET}},
        "transformations": {"onward": logic | {"source": "layer" if store else "items", "target": "target"}},
        "loads": {"onward": {"transformation": "onward", "mode": "delta", "filter": only_open}},
    }
    if store:
        copying = {"source": "items", "target": "layer", "rules": {name: name for name in FIELDS}}
        content["stores"]["layer"] = store | {"fields": FIELDS}
        content["transformations"]["inbound"] = copying
        content["loads"]["inbound"] = {"transformation": "inbound", "mode": "delta"}
    return content


def remedies_taken(live, load):
    """Runs it as an operator would who wants no old rows."""
    request, taken = live.run(load), []
    while request["light"] == "yellow" and len(taken) < 4:
        taken.append(next(label for label in request["remedies"] if "keep" not in label.lower()))
        request = live.result("remedy", request["request"], request["remedies"].index(taken[-1]) + 1)
    assert request["light"] == "green", taken
    return taken


@pytest.mark.parametrize(
    ("route", "key", "drop"),
    list(itertools.product(ROUTES, KEYS, DROPS)) if os.environ.get("SHAPES") == "all" else FEW,
)
def test_a_green_delta_leaves_the_open_items(live, route, key, drop):
    def load():
        taken = [label for name in sorted(content["loads"]) for label in remedies_taken(live, name)]
        expected = erp(f"SELECT {KEYS[key][3]}, centre, amount || '' FROM items WHERE status = 'OPEN'")
        assert sorted(live.query("SELECT doc, centre, amount::INT FROM target")) == sorted(expected), taken
        return taken

    with Other(f"sqlite:///{live.folder / 'erp.db'}") as erp:
        erp("CREATE TABLE items (id INTEGER PRIMARY KEY, centre TEXT, status TEXT, amount INT, version INT)")
        erp.insert("items", *((id, f"C{id}", "OPEN", id * 10, id) for id in range(1, 10)))
        live.apply(content := flow(erp.url, route, key, drop))
        assert not load()
        erp("UPDATE items SET amount = 11, version = 10 WHERE id = 1")
        assert not load()
        for version, (id, change) in enumerate(CHANGES, 11):
            if change:
                erp(f"UPDATE items SET {change}, version = ? WHERE id = ?", version, id)
            elif ROUTES[route][1] == "trigger":
                erp("DELETE FROM items WHERE id = ?", id)
            load()
