"""Which of a load's earlier requests a rebuild stands for."""

import sqlite3
from contextlib import closing

from tests.support.documents import causes, green
from tests.support.sales import COPIES, DOUBLED, FIELDS, TARGETS, amounts, flow, load, rebuild


def test_both_runs_that_a_full_load_from_a_store_has_added_stay(live):
    def with_copy(rules):
        definitions = flow("standard", mode="snapshot", max_deleted_percent=100)
        definitions["stores"]["copy"] = TARGETS["cube"]
        definitions["transformations"]["copy"] = {"source": "sales", "target": "copy", "rules": rules}
        definitions["loads"]["copy"] = {"transformation": "copy"}
        live.apply(definitions)

    with_copy(COPIES)
    load(live, "1,2024,10")
    green(live.run("copy"))
    load(live, "2,2024,20")
    live.decide(live.run("copy")["request"], "green")
    with_copy(COPIES | DOUBLED)
    rebuild(live, name="copy")
    assert amounts(live, "copy") == {"1": 20, "2": 40}


def test_staged_records_of_a_store_that_has_gained_a_field_hold_the_rebuild(live):
    def with_copy(rules, fields):
        definitions = flow("standard", {"tax": "amount / 10"} if "tax" in fields else {})
        definitions["stores"] = {"sales": TARGETS["standard"] | {"fields": fields}, "copy": TARGETS["cube"]}
        definitions["transformations"]["copy"] = {"source": "sales", "target": "copy", "rules": rules}
        definitions["loads"]["copy"] = {"transformation": "copy"}
        live.apply(definitions)

    with_copy(COPIES, FIELDS)
    load(live, "1,2024,10", "2,2024,20")
    green(live.run("copy"))
    green(live.result("remove", "copy", "--where", "id=2", "--reason", "Not ours", "--yes"))
    with_copy(COPIES | {"amount": "amount + tax"}, FIELDS | {"tax": "dec(15,2)"})
    rebuild(live)
    assert causes(live.result("rebuild", "copy")) == [("REPAIR", 3)]


def test_a_table_loses_the_rows_of_a_deleted_request(live):
    def stored():
        with closing(sqlite3.connect(live.folder / "out.db")) as database:
            return {id_: float(amount) for id_, amount in database.execute("SELECT id, amount FROM sales")}

    table = {"type": "sql", "connection": "out", "table": "sales", "key": ["id"], "fields": FIELDS}
    connections = {"out": {"url": f"sqlite:///{live.folder}/out.db"}}
    live.apply(
        flow("standard") | {"stores": {}, "destinations": {"sales": table}, "connections": connections}
    )
    load(live, "1,2024,10")
    live.ok("delete", load(live, "1,2024,77", "5,2025,5"), "--yes")
    rebuild(live, "--where", "year=2024")
    assert stored() == {"1": 10, "5": 5}
    rebuild(live)
    assert stored() == {"1": 10}
