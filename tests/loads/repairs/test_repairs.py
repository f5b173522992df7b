"""Rebuild, undo and remove on loads from files, and what the layers behind get."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.support import documents
from tests.support.documents import causes, green

FIELDS = {"id": "char(2)", "year": "char(4)", "amount": "dec(15,2)"}
TARGETS = {
    "standard": {"type": "standard", "key": ["id"], "fields": FIELDS},
    "append": {"type": "append", "fields": FIELDS},
    "cube": {"type": "cube", "key": ["id", "year"], "fields": FIELDS},
}
every_store = pytest.mark.parametrize("kind", TARGETS)


def flow(kind, rules=None, **load):
    copies = {name: name for name in FIELDS}
    return {
        "sources": {"file": {"type": "file", "path": "in.csv", "fields": FIELDS}},
        "stores": {"sales": TARGETS[kind], "behind": TARGETS["cube"]},
        "transformations": {
            "load": {"source": "file", "target": "sales", "rules": copies | (rules or {})},
            "onward": {"source": "sales", "target": "behind", "rules": copies},
        },
        "loads": {
            "load": {"transformation": "load"} | load,
            "onward": {"transformation": "onward", "mode": "delta"},
        },
    }


def run(live, *lines):
    live.write("in.csv", "\n".join(["id,year,amount", *lines, ""]))
    return live.run("load")


def load(live, *lines):
    return green(run(live, *lines))["request"]


def amounts(live):
    """They are the same in the layer behind, once that has fetched its delta."""
    green(live.run("onward"))
    own, behind = (
        {
            id_: int(amount)
            for id_, amount in live.query(f"SELECT id, sum(amount)::INT FROM {store} GROUP BY 1")
        }
        for store in ("sales", "behind")
    )
    assert own == behind
    return own


def undo(live, number):
    return green(live.result("undo", number, "--reason", "Wrong file"))["request"]


def remove(live, where, store="sales"):
    return green(live.result("remove", store, "--where", where, "--reason", "Not ours", "--yes"))["request"]


def rebuild(live, *more, name="load"):
    return green(live.result("rebuild", name, *more))["request"]


@every_store
def test_an_undo_keeps_the_later_requests_and_deleting_it_brings_the_request_back(live, kind):
    live.apply(flow(kind, repeats="allow"))
    load(live, "1,2024,10", "2,2024,20")
    wrong = load(live, "1,2024,1000", "2,2024,2000", "3,2024,3000")
    load(live, "2,2024,5", "4,2024,40")
    before = amounts(live)
    effect = json.loads(live.ok("undo", wrong, "--preview", "--json"))
    assert (effect["movements"][0]["change"], amounts(live)) == (
        "-3,990.00" if kind == "standard" else "-6,000.00",
        before,
    )
    number = undo(live, wrong)
    assert amounts(live) == {"1": 10, "2": 5 if kind == "standard" else 25, "4": 40}
    assert live.show(wrong)["state"] == "undone"
    assert "is undone" in live.refused("undo", wrong, "--reason", "Again")
    live.ok("delete", number, "--yes")
    assert (amounts(live), live.show(wrong)["state"]) == (before, "published")


@every_store
def test_a_rebuild_brings_back_nothing_that_was_undone_or_removed(live, kind):
    live.apply(flow(kind))
    load(live, "1,2024,10", "2,2025,20")
    undo(live, load(live, "3,2024,30"))
    remove(live, "year=2025")
    load(live, "4,2025,40")
    assert amounts(live) == {"1": 10, "4": 40}
    live.apply(flow(kind, {"amount": "amount * 2", "id": "'A' & id"}))
    assert live.command("status").returncode == 1
    for _ in range(2):
        rebuild(live)
        assert amounts(live) == {"A1": 20, "A4": 80}
    live.ok("status")


@every_store
def test_a_rebuild_of_a_selection_leaves_the_other_rows_and_a_request_can_still_be_undone(live, kind):
    live.apply(flow(kind))
    first = load(live, "1,2024,10", "2,2025,20")
    load(live, "3,2025,30")
    live.apply(flow(kind, {"amount": "amount * 2"}))
    rebuild(live, "--where", "year=2025")
    assert amounts(live) == {"1": 10, "2": 40, "3": 60}
    undo(live, first)
    assert amounts(live) == {"3": 60}


@every_store
def test_an_undo_takes_its_entries_and_their_corrections_along(live, kind):
    live.apply(flow(kind, on_error="continue"))
    wrong = load(live, "1,2024,x", "2,2024,20")
    load(live, "3,2024,y")
    for entry in json.loads(live.ok("errors", "load", "--json"))["entries"]:
        live.ok("errors", "load", entry["id"], "--set", "amount=7")
    green(live.result("repost", "load"))
    waiting = load(live, "4,2024,z", "5,2024,50")
    rebuild(live)
    assert amounts(live) == {"1": 7, "2": 20, "3": 7, "5": 50}
    undo(live, wrong)
    undo(live, waiting)
    assert (amounts(live), live.query("FROM load__errors")) == ({"3": 7}, [])


def test_the_pointer_stays_and_the_corrected_file_is_loaded(live):
    live.apply(flow("cube", mode="delta"))
    undo(live, load(live, "1,2024,1000"))
    assert green(live.run("load"))["records"]["read"] == 0
    load(live, "1,2024,10")
    assert amounts(live) == {"1": 10}
    assert "rebuild onward" in live.refused("undo", live.run("onward")["request"], "--reason", "No")


def test_a_rebuild_that_would_reject_or_merge_records_changes_nothing(live):
    live.apply(flow("standard", on_error="continue"))
    load(live, "1,2024,10", "2,2024,20")
    live.apply(flow("standard", {"amount": "1 / (amount - 10)"}, on_error="continue"))
    assert live.result("rebuild", "load")["light"] == "red"
    live.apply(flow("standard", {"id": {"constant": "A"}}))
    assert causes(live.result("rebuild", "load")) == [("MERGE", 2)]
    assert amounts(live) == {"1": 10, "2": 20}


@every_store
def test_a_snapshot_replaces_what_its_load_wrote_inside_its_filter(live, kind):
    def snapshot(year, *lines):
        live.apply(
            flow(
                kind,
                mode="snapshot",
                max_deleted_percent=100,
                filter={"year": [{"low": year}]} if year else {},
            )
        )
        return load(live, *lines)

    snapshot("", "1,2024,10", "2,2025,20", "3,2025,30")
    snapshot("2025", "1,2024,99", "2,2025,21")
    assert amounts(live) == {"1": 10, "2": 21}
    wrong = snapshot("2024", "4,2024,40")
    assert amounts(live) == {"2": 21, "4": 40}
    undo(live, wrong)
    assert amounts(live) == {"1": 10, "2": 21}
    snapshot("", "5,2026,50")
    assert amounts(live) == {"5": 50}


@every_store
def test_undoing_an_earlier_snapshot_leaves_the_last_and_a_rebuild_reads_the_source(live, kind):
    settings = {"mode": "snapshot", "max_deleted_percent": 100}
    live.apply(flow(kind, **settings))
    load(live, "1,2024,10", "2,2024,20")
    middle = load(live, "2,2024,21")
    load(live, "3,2024,30")
    undo(live, middle)
    assert amounts(live) == {"3": 30}
    live.write("in.csv", "id,year,amount\n4,2024,40\n")
    live.apply(flow(kind, {"amount": "amount * 2"}, **settings))
    rebuild(live)
    assert amounts(live) == {"4": 80}
    load(live, "5,2024,50")
    assert amounts(live) == {"5": 100}


def test_a_snapshot_into_a_cube_is_held_if_its_source_is_empty_or_has_lost_most_records(live):
    live.apply(flow("cube", mode="snapshot"))
    for _ in range(2):
        load(live, "1,2024,10", "2,2024,20", "3,2024,30")
    for lines, cause in (((), 3), (["1,2024,10"], 2)):
        held = run(live, *lines)
        assert causes(held) == [("SNAPSHOT", cause)]
        live.decide(held["request"], "red")
    assert amounts(live) == {"1": 10, "2": 20, "3": 30}


def into_table(live, rules=None):
    table = {"type": "sql", "connection": "out", "table": "sales", "key": ["id"], "fields": FIELDS}
    definitions = flow("standard", rules) | {"stores": {}, "destinations": {"sales": table}}
    del definitions["transformations"]["onward"], definitions["loads"]["onward"]
    live.apply(definitions | {"connections": {"out": {"url": f"sqlite:///{live.folder}/out.db"}}})


def test_a_table_with_a_key_is_undone_and_rebuilt(live):
    into_table(live)
    load(live, "1,2024,10")
    wrong = load(live, "1,2024,1000", "2,2024,2000")
    load(live, "3,2024,30")
    undo(live, wrong)
    into_table(live, {"amount": "amount * 2"})
    rebuild(live)
    with closing(sqlite3.connect(live.folder / "out.db")) as database:
        assert {id_: float(amount) for id_, amount in database.execute("SELECT id, amount FROM sales")} == {
            "1": 20,
            "3": 60,
        }


@pytest.mark.parametrize(
    "target", [documents.CUBE, documents.ROWS, documents.JOURNAL], ids=lambda each: each["type"]
)
def test_removed_rows_of_a_delta_stay_out_and_are_not_taken_back_twice(live, target):
    documents.start(live, target)
    assert "--yes" in live.refused("remove", "report", "--where", "region=EU", "--reason", "Not ours")
    remove(live, "region=EU", "report")
    documents.headers(live, "1,AP", "2,EU")
    documents.fetch(live)
    assert documents.totals(live) == {"EU": 70}
    documents.items(live, "1,1,11")
    documents.fetch(live)
    rebuild(live, name="onward")
    assert documents.totals(live) == {"EU": 70, "AP": 11}
    documents.items(live, "1,2,,D")
    documents.fetch(live)
    assert documents.totals(live) == {"EU": 70, "AP": 11}


@every_store
def test_a_full_load_from_a_store_is_rebuilt_from_that_store(live, kind):
    def with_copy(rules=None):
        definitions = flow("standard")
        definitions["stores"]["copy"] = TARGETS[kind]
        copies = {name: name for name in FIELDS} | (rules or {})
        definitions["transformations"]["copy"] = {"source": "sales", "target": "copy", "rules": copies}
        live.apply(definitions | {"loads": definitions["loads"] | {"copy": {"transformation": "copy"}}})

    with_copy()
    load(live, "1,2024,10")
    green(live.run("copy"))
    load(live, "2,2024,20")
    with_copy({"amount": "amount * 2"})
    for _ in range(2):
        rebuild(live, name="copy")
        assert live.query("SELECT id, amount::INT FROM copy ORDER BY 1") == [("1", "20"), ("2", "40")]
    live.ok("status")


def test_an_undo_asks_before_it_deletes_rows_that_a_table_may_have_had(live):
    with closing(sqlite3.connect(live.folder / "out.db")) as database:
        database.executescript("CREATE TABLE sales (id TEXT PRIMARY KEY, year TEXT, amount NUMERIC);")
        database.executescript("INSERT INTO sales VALUES ('1', '2023', 5)")
    into_table(live)
    held = live.result("undo", load(live, "1,2024,10"), "--reason", "Wrong file")
    assert causes(held) == [("REPAIR", 1)]
