"""A file, a store, and behind that a cube and a table."""

from tests.destinations.dock import sql

FIELDS = {"doc": "int", "centre": "int", "note": "char(5)", "amount": "int"}
HEADER = "doc,centre,note,amount"


def flow(folder, store=None, load=None):
    def moving(source, target, names):
        return {"source": source, "target": target, "rules": {name: name for name in names}}

    postings = FIELDS | {"centre": {"type": "int", "key_figure": False}}
    to_totals = moving("postings", "totals", ["centre", "amount"])
    to_totals["rules"]["negated"] = "amount * -1"
    totals = {"centre": "int", "amount": "int", "negated": "int"}
    return {
        "connections": {"mart": {"url": url(folder)}},
        "sources": {"file": {"type": "file", "path": "in/*.csv", "fields": dict(FIELDS)}},
        "stores": {
            "postings": {"type": "standard", "key": ["doc"], "fields": postings} | (store or {}),
            "totals": {"type": "cube", "key": ["centre"], "fields": totals},
        },
        "destinations": {
            "out": {
                "type": "sql",
                "connection": "mart",
                "table": "postings",
                "key": ["doc"],
                "fields": dict(FIELDS),
            }
        },
        "transformations": {
            "to_postings": moving("file", "postings", FIELDS),
            "to_totals": to_totals,
            "to_out": moving("postings", "out", FIELDS),
        },
        "loads": {
            "inbound": {"transformation": "to_postings", "mode": "delta"} | (load or {}),
            "summing": {"transformation": "to_totals", "mode": "delta"},
            "sending": {"transformation": "to_out", "mode": "delta"},
        },
    }


def url(folder):
    return f"sqlite:///{folder}/mart.db"


def deliver(live, name, *lines, header=HEADER):
    (live.folder / "in").mkdir(exist_ok=True)
    live.write(f"in/{name}.csv", "".join(f"{line}\n" for line in (header, *lines)))
    return live.run("inbound")


def onward(live):
    for load in ("summing", "sending"):
        request = live.run(load)
        assert request["light"] == "green", request["messages"]


def table(live, columns):
    return sql(url(live.folder), f"SELECT {columns} FROM postings ORDER BY doc")


def take(live, request, start):
    [number] = [place for place, label in enumerate(request["remedies"], 1) if label.startswith(start)]
    return live.result("remedy", request["request"], number)


def said(request):
    return " ".join(message["text"] for message in request["messages"])
