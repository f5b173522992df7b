"""A table is put right after a file's request was deleted, or after the table was dropped."""

import pytest

from tests.admin.test_housekeeping import clean_up_after
from tests.loads.steps.safeguards.dropped.test_snapshot_keys import holds, sql
from tests.support import layers
from tests.support.layers import csv


class Mart:
    def __init__(self, live, key=("id",), mode="delta"):
        self.live, self.path = live, live.folder / "mart.db"
        self.path.touch()
        (live.folder / "in").mkdir()
        flow = layers.flow(inbound={"mode": mode})
        table = {
            "type": "sql",
            "connection": "db",
            "table": "sales",
            "key": list(key),
            "fields": layers.FIELDS,
        }
        del flow["stores"], flow["transformations"]["to_summary"], flow["loads"]["outbound"]
        live.apply(flow | {"connections": {"db": f"sqlite:///{self.path}"}, "destinations": {"sales": table}})

    def deliver(self, name, *rows):
        self.live.write(f"in/{name}.csv", csv(*((key, "EU", *rest) for key, *rest in rows)))
        return self.live.run("inbound")

    def take(self, request, label):
        [number] = (n for n, offered in enumerate(request["remedies"], 1) if offered.startswith(label))
        return self.live.result("remedy", request["request"], number)

    def total(self):
        return sql(self.path, "SELECT sum(amount) FROM sales")[0][0]


@pytest.mark.parametrize("mode", ["delta", "full"])
def test_the_row_of_a_deleted_request_goes_and_those_of_archived_files_stay(live, mode):
    mart = Mart(live, mode=mode)
    mart.deliver(1, (1, 10), (2, 50))
    (live.folder / "in/1.csv").unlink()
    live.ok("delete", mart.deliver(2, (9, 900))["request"], "--yes")
    request = mart.deliver(2, (4, 9))
    assert (holds(request), request["holds"][0]["examples"]) == ([("POINTER", 4, 1)], ['id "9"'])
    assert (mart.take(request, "Remove")["light"], mart.total()) == ("green", 69)
    live.ok("delete", mart.deliver(3, (5, 100))["request"], "--yes")
    assert (mart.deliver(3, (5, 1))["light"], mart.total()) == ("green", 70)


@pytest.mark.parametrize("in_steps", [False, True])
def test_rows_that_a_deleted_request_overwrote_or_deleted_come_back(live, in_steps):
    mart = Mart(live)
    mart.deliver(1, (1, 10), (2, 50))
    live.ok("delete", mart.deliver(2, (1, 900), (2, "", "D"), (9, 900))["request"], "--yes")
    clean_up_after(live, 400)
    request = mart.deliver(2, (4, 9))
    assert sorted(holds(request)) == [("POINTER", 4, 1), ("POINTER", 4, 2)]
    if in_steps:
        request = mart.take(mart.take(request, "Remove"), "Reset")
    else:
        request = live.result("remedy", request["request"], 1)
    assert (request["light"], mart.total()) == ("green", 69)


def test_rows_that_were_kept_are_not_asked_about_again(live):
    mart = Mart(live)
    live.ok("delete", mart.deliver(1, (9, 900))["request"], "--yes")
    live.decide(mart.deliver(1, (1, 10))["request"], "green")
    assert (mart.deliver(2, (2, 20))["light"], mart.total()) == ("green", 930)


def test_a_dropped_table_without_a_key_is_filled_anew_with_all_its_files(live):
    mart = Mart(live, key=())
    mart.deliver(1, (1, 10), (2, 50))
    sql(mart.path, "DROP TABLE sales")
    (live.folder / "in/1.csv").rename(live.folder / "1.csv")
    request = mart.deliver(2, (3, 5))
    assert holds(request) == [("POINTER", 5, 1)]
    request = mart.take(request, "Reset")
    assert holds(request) == [("POINTER", 2, 1)]
    (live.folder / "1.csv").rename(live.folder / "in/1.csv")
    assert (mart.take(request, "The files are back")["light"], mart.total()) == ("green", 65)


def test_a_reader_that_drops_the_table_is_declared_once(live):
    mart = Mart(live, key=())
    mart.deliver(1, (1, 10))
    sql(mart.path, "DROP TABLE sales")
    assert (mart.take(mart.deliver(2, (2, 20)), "Its reader")["light"], mart.total()) == ("green", 20)
    sql(mart.path, "DROP TABLE sales")
    assert (mart.deliver(3, (3, 30))["light"], mart.total()) == ("green", 30)
