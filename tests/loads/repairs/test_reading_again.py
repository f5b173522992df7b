"""A delta that reads unchanged records again does not bring back those that were undone or removed."""

import sqlite3
from contextlib import closing

from tests.admin.ageing import clean_up_after
from tests.support.documents import causes, green
from tests.support.sales import DAILY, DOUBLED, FIELDS, amounts, flow, load, rebuild, remove, undo


def from_table(live, rules=None, **delta):
    table = {"type": "sql", "connection": "db", "table": "t", "key": "id", "fields": FIELDS | {"n": "int"}}
    own = flow("standard", rules, mode="delta")
    own["sources"]["file"] = table | {"delta": {"type": "number", "field": "n"} | delta}
    live.apply(own | {"connections": {"db": {"url": f"sqlite:///{live.folder}/db.db"}}})


def fetch(live, *rows):
    """Each has the id, the amount and the rising number."""
    with closing(sqlite3.connect(live.folder / "db.db")) as database, database:
        database.execute(
            "CREATE TABLE IF NOT EXISTS t (id TEXT PRIMARY KEY, year TEXT, amount NUMERIC, n INT)"
        )
        database.executemany("REPLACE INTO t VALUES (?, '2024', ?, ?)", rows)
    return live.run("load")


def test_a_safety_interval_leaves_out_undone_and_removed_records_until_they_change(live):
    from_table(live)
    green(fetch(live, (1, 10, 1), (2, 20, 2)))
    undo(live, green(fetch(live, (3, 30, 3)))["request"])
    remove(live, "id=2")
    for rows in ([(4, 40, 4)], []):
        green(fetch(live, *rows))
        assert amounts(live) == {"1": 10, "4": 40}
    live.ok("verify", "load")
    from_table(live, DOUBLED)
    rebuild(live)
    green(fetch(live, (3, 31, 5)))
    assert amounts(live) == {"1": 20, "3": 62, "4": 80}


def test_housekeeping_keeps_what_the_next_delta_compares(live):
    from_table(live)
    green(fetch(live, (1, 10, 1), (2, 20, 2)))
    remove(live, "id=2")
    for _ in range(2):
        clean_up_after(live, 400)
        green(fetch(live))
        assert amounts(live) == {"1": 10}


def test_an_interval_that_has_grown_beyond_the_last_one_is_held(live):
    from_table(live, lower=1)
    green(fetch(live, (1, 10, 1), (2, 20, 5)))
    remove(live, "id=1")
    green(fetch(live))
    from_table(live, lower=10)
    assert causes(fetch(live)) == [("REPAIR", 11)]


def test_the_old_lines_of_a_growing_file_do_not_bring_back_removed_rows(live):
    live.apply(flow("standard", source=DAILY, mode="delta", duplicates="last"))
    lines = ["1,2024,10", "2,2025,20", "3,2025,30"]
    load(live, *lines, file="d.csv")
    remove(live, "year=2025")
    for more in ("4,2025,40", "3,2025,31"):
        lines.append(more)
        load(live, *lines, file="d.csv")
    assert amounts(live) == {"1": 10, "3": 31, "4": 40}
    rebuild(live)
    assert amounts(live) == {"1": 10, "3": 31, "4": 40}
    live.ok("verify", "load")
