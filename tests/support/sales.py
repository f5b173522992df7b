"""One load from files into the store `sales`, for the tests of repairs."""

import json

from tests.support.documents import green

FIELDS = {"id": "char(2)", "year": "char(4)", "amount": "dec(15,2)"}
COPIES = {name: name for name in FIELDS}
DOUBLED = {"amount": "amount * 2"}
SUMMED = {"amount": {"formula": "amount", "aggregation": "sum"}}
DAILY = {"path": "d*.csv"}
TARGETS = {
    "standard": {"type": "standard", "key": ["id"], "fields": FIELDS},
    "append": {"type": "append", "fields": FIELDS},
    "cube": {"type": "cube", "key": ["id", "year"], "fields": FIELDS},
}


def flow(kind, rules=None, source=None, code=None, **settings):
    own = {"source": "file", "target": "sales", "rules": COPIES | (rules or {})}
    return {
        "sources": {"file": {"type": "file", "path": "in.csv", "fields": FIELDS} | (source or {})},
        "stores": {"sales": TARGETS[kind]},
        "transformations": {"load": own | (code or {})},
        "loads": {"load": {"transformation": "load"} | settings},
    }


def only(year):
    return {"filter": {"year": [{"low": year}]}}


def run(live, *lines, file="in.csv", header="id,year,amount", name="load"):
    live.write(file, "\n".join([header, *lines, ""]))
    return live.run(name)


def load(live, *lines, **how):
    return green(run(live, *lines, **how))["request"]


def rebuild(live, *more, name="load"):
    return green(live.result("rebuild", name, *more))["request"]


def undo(live, number):
    return green(live.result("undo", number, "--reason", "Wrong file"))["request"]


def remove(live, where, store="sales"):
    return green(live.result("remove", store, "--where", where, "--reason", "Not ours", "--yes"))["request"]


def refusal(result):
    assert result["light"] == "red"
    return " ".join(message["text"] for message in result["messages"])


def correct(live, value):
    """In the first entry that waits."""
    entry = json.loads(live.ok("errors", "load", "--json"))["entries"][0]
    live.ok("errors", "load", entry["id"], "--set", value)


def repost(live):
    return green(live.result("repost", "load"))["request"]


def amounts(live, store="sales"):
    totals = live.query(f"SELECT id, sum(amount) FROM {store} GROUP BY 1")
    return {id_: float(amount) for id_, amount in totals}
