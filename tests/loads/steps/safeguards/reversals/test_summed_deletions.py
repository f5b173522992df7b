"""Deletions into a standard store that sums, and a cube's differences into a target that does not."""

import pytest

from tests.databases.other import Other
from tests.support.stacks import SUM, csv

FIELDS = {"doc": "int", "centre": "char(2)", "amount": "dec(15,2)"}
TOTALS = {"type": "standard", "key": ["centre"], "fields": {"centre": "char(2)", "amount": "dec(15,2)"}}
RULES = {"centre": "centre", "amount": SUM}


def postings(live, kind):
    """Gives the flow, and what delivers rows of doc, centre, amount and mode."""
    source = {"type": "file", "record_mode": "mode", "fields": FIELDS | {"mode": "char(1)"}}
    content = {
        "sources": {"postings": source},
        "stores": {"totals": TOTALS},
        "transformations": {"to_totals": {"source": "postings", "target": "totals", "rules": RULES}},
        "loads": {"post": {"transformation": "to_totals", "mode": "delta"}},
    }
    url = f"sqlite:///{live.folder / 'erp.db'}"
    if kind == "table":
        with Other(url) as erp:
            erp("CREATE TABLE t (doc INT, centre TEXT, amount TEXT, mode TEXT, n INTEGER PRIMARY KEY)")
        delta = {"type": "number", "field": "n", "image": "additive", "upper": 0}
        source |= {"type": "sql", "connection": "erp", "table": "t", "key": "doc", "delta": delta}
        source["fields"] |= {"n": "int"}
        content["connections"] = {"erp": url}
    live.apply(content)

    def deliver(*rows):
        if kind == "file":
            return live.run("post", csv(*rows, header="doc,centre,amount,mode"))
        with Other(url) as erp:
            erp.insert("t", *((*(cell or None for cell in row), None) for row in rows))
        return live.run("post")

    return content, deliver


def totals(live):
    return dict(live.query("SELECT centre, amount::INT FROM totals"))


@pytest.mark.parametrize("kind", ["file", "table"])
@pytest.mark.parametrize("centre", ["A", ""])
def test_the_deletion_of_one_document_of_a_total_is_held(live, kind, centre):
    content, deliver = postings(live, kind)
    first = deliver((1, "A", 10, "N"), (2, "A", 20, "N"), (3, "B", 5, "N"))
    assert (deliver((3, "B", "", "D"))["state"], totals(live)) == ("published", {"A": "30"})
    request = deliver((1, centre, "", "D"))
    example = 'doc "1" would remove all of centre "A"' if centre else 'doc "1" would stay in the sums'
    assert [(h["id"], h["number"], h["examples"]) for h in request["holds"]] == [("WATCH", 17, [example])]
    if kind == "file":
        return

    live.decide(request["request"], "red")
    live.ok("delete", first["request"], "--yes")
    content["stores"]["docs"] = {"type": "standard", "key": ["doc"], "fields": FIELDS}
    content["transformations"]["to_totals"]["source"] = "docs"
    rules = RULES | {"doc": "doc"}
    content["transformations"]["to_docs"] = {"source": "postings", "target": "docs", "rules": rules}
    content["loads"]["between"] = {"transformation": "to_docs", "mode": "delta"}
    live.apply(content)
    assert [live.run(load)["state"] for load in ("between", "post")] == ["published"] * 2
    assert totals(live) == {"A": "20"}


def test_a_deletion_of_the_row_itself_stays_green(live):
    _, deliver = postings(live, "file")
    request = deliver((1, "A", 10), (2, "A", 20), ("", "A", "", "D"), (3, "A", 1))
    assert (request["state"], totals(live)) == ("published", {"A": "1"})
    numbered = deliver((4, "A", 7), (5, "A", "", "D"), (6, "A", 3), (7, "A", 4))
    assert (numbered["state"], totals(live)) == ("published", {"A": "7"})
    held = deliver((7, "A", "", "D"), (8, "A", 2))
    assert (live.result("remedy", held["request"], 1)["state"], totals(live)) == ("published", {"A": "2"})


def test_a_rows_documents_are_known_after_fields_are_renamed_and_added(live):
    content, deliver = postings(live, "file")
    deliver((1, "A", 10, "N"), (2, "A", 20, "N"), (3, "B", 5, "N"))
    fields = content["sources"]["postings"]["fields"]
    fields |= {"number": {"type": fields.pop("doc"), "column": "doc"}, "note": "text"}
    live.apply(content)
    header = "doc,centre,amount,mode,note\n"
    assert (live.run("post", header + "3,B,,D,\n")["state"], totals(live)) == ("published", {"A": "30"})
    [hold] = live.run("post", header + "1,A,,D,\n")["holds"]
    assert hold["examples"] == ['number "1" would remove all of centre "A"']
