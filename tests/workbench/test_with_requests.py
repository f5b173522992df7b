"""What requests have left stays with a renamed object, and goes with a deleted one only if confirmed."""

import re

from etlapp.loads.models import LoadMessage, StackEntry
from monitor.requests.evidence import code_excerpt
from tests.support import orders
from tests.support.orders import FIELDS, csv
from tests.support.signs import sign
from tests.support.workbench import rename

NAMES = {
    "sources": "order_file",
    "stores": "orders",
    "transformations": "to_orders",
    "loads": "load_orders",
}


def rename_all(client):
    for kind, name in NAMES.items():
        assert rename(client, kind, name, f"new_{name}").status_code == 302


def layers(**load):
    """The orders, and a cube that would double whatever it fetched twice."""
    flow = orders.flow(load=load)
    flow["stores"]["sums"] = {
        "type": "cube",
        "key": ["division"],
        "fields": {"division": "char(2)", "amount": FIELDS["amount"]},
    }
    flow["transformations"]["to_sums"] = {
        "source": "orders",
        "target": "sums",
        "rules": {"division": "division", "amount": "amount"},
    }
    flow["loads"]["load_sums"] = {"transformation": "to_sums", "mode": "delta"}
    return flow


def test_a_delta_a_repost_and_a_deletion_go_on_after_a_rename(live, admin_client):
    live.apply(layers(on_error="continue"))
    first = live.run("load_orders", csv((1, 10, "1.00"), (2, 10, "two")))["request"]
    live.run("load_sums")
    rename_all(admin_client)
    rename(admin_client, "stores", "sums", "totals")
    rename(admin_client, "loads", "load_sums", "load_totals")
    assert live.run("load_totals")["records"]["read"] == 0
    assert live.query("SELECT amount FROM new_load_orders__errors") == [("two",)]
    StackEntry.objects.update(values='{"id": "2", "division": "10", "amount": "2.00"}')
    assert live.result("repost", "new_load_orders")["light"] == "green"
    live.run("load_totals")
    assert live.query("SELECT amount FROM totals") == [("3.00",)]
    assert "new_order_file" in admin_client.get(f"/monitor/{first}/").text
    live.ok("delete", first, "--yes")
    assert live.query("SELECT * FROM totals") == live.query("SELECT * FROM new_orders") == []


def test_a_snapshot_finds_what_has_gone_since_one_under_the_old_names(live, admin_client):
    live.apply(orders.flow(load={"mode": "snapshot"}))
    live.run("load_orders", orders.DIVISIONS)
    rename_all(admin_client)
    live.run("new_load_orders", orders.DIVISIONS.replace("4,30,4.00\n", ""))
    assert live.query("SELECT id FROM new_orders ORDER BY id") == [("1",), ("2",), ("3",)]


def test_a_red_request_shows_its_code_and_restarts_after_a_rename(live, admin_client):
    there = sign()
    routine = orders.start_routine(f"open({str(there)!r}).close()")
    live.apply(orders.flow(start_routine=routine))
    number = live.run("load_orders", orders.DIVISIONS)["request"]
    rename_all(admin_client)
    assert "open(" in code_excerpt(LoadMessage.objects.exclude(routine="").first()).lines[1][1]
    there.touch()
    assert live.result("restart", number)["light"] == "green"
    assert live.query("SELECT sum(amount) FROM new_orders") == [("10.00",)]


def delete(client, kind, name):
    """First without the confirmation, which must not do."""
    address = f"/objects/{kind}/{name}/delete/"
    page = client.post(address)
    assert "Nothing was deleted" in page.text
    assert (
        client.post(
            address, {"confirmed": re.search(r'"confirmed" value="([^"]*)', page.text)[1]}
        ).status_code
        == 302
    )
    return page.text


def test_nothing_that_a_request_needs_or_has_left_goes_silently(live, admin_client):
    flow = orders.flow(load={"on_error": "review"})
    live.apply(flow)
    number = live.run("load_orders", csv((1, 10, "1.00"), (2, 10, "two")))["request"]
    for kind, name in NAMES.items():
        assert f"Request {number} is held" in rename(admin_client, kind, name, "other").text
    assert f"Request {number} is held" in admin_client.post("/objects/loads/load_orders/delete/").text
    live.decide(number, "green")
    assert "Green" in admin_client.get("/?light=green").context["drawing"].boxes[0].node.status
    assert "1 record waits" in delete(admin_client, "loads", "load_orders")
    admin_client.post("/objects/transformations/to_orders/delete/")
    assert "1 row" in delete(admin_client, "stores", "orders")
    assert "Deleted" in admin_client.get(f"/monitor/{number}/").text
    live.apply(flow)
    for table in ("orders", "orders__changes", "load_orders__errors"):
        assert live.query(f"SELECT * FROM {table}") == []
    live.ok("integrity")
