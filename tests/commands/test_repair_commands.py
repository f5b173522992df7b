"""What the commands for repairs print, and that a preview says what then happens."""

import json
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from etlapp.access.models import AuditEvent
from etlapp.loads.repairs.wording import described
from tests.support import layers
from tests.support.layers import csv, sales

CUBE = {"type": "cube", "key": ["id", "region"]}


def flow(amount="amount", store=None):
    return layers.flow(
        inbound={"mode": "full"}, store=store, to_store={"rules": layers.RULES | {"amount": amount}}
    )


def load_twice(live):
    files = csv((1, "EU", 10), (2, "US", 20)), csv((2, "US", 25), (3, "EU", 1000))
    return [live.run("inbound", file)["request"] for file in files]


@pytest.mark.parametrize("store", [{}, CUBE, {"type": "append"}], ids=["standard", "cube", "append"])
def test_each_preview_has_the_counts_rows_and_totals_that_its_repair_then_brings(live, store):
    def rows():
        return Counter(live.query("SELECT id, region, amount FROM sales"))

    def plain(row):
        return row["id"], row["region"], row["amount"].replace(",", "")

    live.apply(flow(store=store))
    first, _ = load_twice(live)
    live.apply(flow("IF(id = 2, amount * 2, amount)", store))
    for repair in (["rebuild", "inbound"], ["undo", first], ["remove", "sales", "--where", "id=3", "--yes"]):
        before = rows()
        effect = json.loads(live.ok(*repair, "--preview", "--json"))
        assert rows() == before
        assert live.result(*repair, "--reason", "Wrong")["light"] == "green"
        gone, come = before - rows(), rows() - before
        both = (
            0 if store.get("type") == "append" else len({row[0] for row in gone} & {row[0] for row in come})
        )
        counts = come.total() - both, both, gone.total() - both
        assert (effect["new"], effect["changed"], effect["deleted"]) == counts != (0, 0, 0)
        for side, expected in (("before", gone), ("after", come)):
            assert Counter(plain(each[side]) for each in effect["examples"] if each[side]) == expected
        [moved] = effect["movements"]
        totals = [f"{sum(float(row[2]) for row in each.elements()):,.2f}" for each in (before, rows())]
        assert [moved["before"], moved["after"]] == totals


def test_a_table_is_said_to_be_sent_rows(live):
    whole = flow()
    whole["connections"] = {"mart": {"url": f"sqlite:///{live.folder / 'mart.db'}"}}
    (live.folder / "mart.db").touch()
    table = {"type": "sql", "connection": "mart", "table": "sales", "key": ["id"], "fields": layers.FIELDS}
    whole["destinations"] = {"table": table}
    whole["transformations"]["to_sales"]["target"] = "table"
    live.apply(whole)
    _, second = load_twice(live)
    assert live.ok("undo", second, "--preview") == (
        "In table, 1 row would be inserted or overwritten and 1 row would be deleted.\n  amount: 20.00 sent\n"
    )
    assert "Rows in table: 1 inserted or overwritten, 1 deleted." in live.ok(
        "undo", second, "--reason", "Wrong"
    )
    with closing(sqlite3.connect(live.folder / "mart.db")) as database:
        assert database.execute("SELECT id, amount + 0 FROM sales ORDER BY 1").fetchall() == [
            (1, 10),
            (2, 20),
        ]


def test_a_removal_needs_yes(live):
    live.apply(flow())
    load_twice(live)
    done = live.command("remove", "sales", "--where", "id=1")
    assert done.stdout == (
        "In sales, 1 row would go.\n  amount: 1,035.00 -> 1,025.00 (-10.00)\n"
        "outbound gets the difference with its next request.\n"
    )
    assert (done.returncode, "add --reason TEXT --yes" in done.stderr) == (1, True)
    assert json.loads(live.command("remove", "sales", "--where", "id<3", "--json").stdout)["deleted"] == 2
    assert live.ok("remove", "sales", "--where", "id=9", "--preview") == "In sales, no row would change.\n"
    assert "Give a reason" in live.refused("remove", "sales", "--where", "id=1", "--yes")
    assert len(sales(live)) == 3

    removal = live.result("remove", "sales", "--where", "id=1", "--reason", "A test", "--yes")
    assert removal["selection"] == {"id": [{"sign": "I", "option": "EQ", "low": "1", "high": ""}]}
    assert live.ok("show", removal["request"]).splitlines()[2:] == [
        "Where id = 1",
        "Reason: A test",
        "Rows in sales: 0 new, 0 changed, 1 deleted.",
    ]
    event = AuditEvent.objects.latest("pk")
    assert f"Removal where id = 1, as request {removal['request']}" in event.detail


def test_an_undone_request_and_its_undo_name_each_other(live):
    live.apply(flow())
    first, _ = load_twice(live)
    assert f"loadlight undo {first} --reason" in live.refused("delete", first)
    undo = live.result("undo", first, "--reason", "Wrong file")
    assert (undo["mode"], undo["undoes"], undo["reason"]) == ("undo", first, "Wrong file")
    assert live.show(first)["undone_by"] == undo["request"]
    lines = live.ok("show", first).splitlines()
    assert lines[0] == f"Request {first}: undone"
    assert lines[-1] == f"Request {undo['request']} has taken it out of the target: Wrong file"
    live.ok("delete", undo["request"])
    assert (live.show(first)["undone_by"], live.show(first)["light"]) == (None, "green")


def test_a_selection_is_said_as_it_is_meant():
    selection = {
        "region": [{"low": "EU"}, {"option": "CP", "low": "U*"}, {"sign": "E", "low": "UK"}],
        "year": [{"sign": "E", "option": "BT", "low": "1", "high": "2"}],
    }
    assert (
        described(selection)
        == "(region = EU or region like U*) and region <> UK and year not between 1 and 2"
    )
