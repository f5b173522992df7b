"""Requests into destinations, through a real worker."""

import pytest

from etlapp.admin.demo import make_ledger
from etlapp.loads.error_stack import actions
from etlapp.loads.models import StackEntry
from tests.destinations.dock import sql, tables
from tests.destinations.flows import amounts, flow, with_modes
from tests.support import orders
from tests.support.ledger_databases import LedgerDatabases
from tests.support.orders import csv, errors


@pytest.fixture
def url(tmp_path):
    return f"sqlite:///{tmp_path}/mart.db"


@pytest.fixture
def page_text(client, django_user_model):
    client.force_login(django_user_model.objects.create(username="ada", is_superuser=True))

    def text(path):
        response = client.get(path)
        assert response.status_code == 200
        return response.text

    return text


def test_a_file_appears_when_its_request_is_set_green_and_goes_when_it_is_deleted(live, page_text):
    warn = orders.start_routine('ctx.monitor.warning("Look")')
    load = {"package_size": 2, "semantic_key": "division"}
    live.apply(flow({"path": "out/orders-{request}.csv"}, load=load, start_routine=warn))
    declined, held = (live.run("load_orders", orders.DIVISIONS)["request"] for _ in range(2))
    live.decide(declined, "red")
    assert "Held for a decision" in page_text(f"/monitor/{held}/")
    assert not (live.folder / "out").exists()
    assert live.decide(held, "green")["state"] == "published"
    [file] = (live.folder / "out").iterdir()
    assert (file.name, file.read_text()) == (f"orders-{held}.csv", orders.DIVISIONS)
    assert f"4 rows written to {file}" in page_text(f"/monitor/{held}/")
    assert f"Request {held}" in page_text("/destinations/")
    assert "Deleting a request removes its file" in page_text("/destinations/orders/")
    assert 'href="/destinations/orders/"' in page_text("/transformations/to_orders/")
    assert f"{file} is removed" in live.ok("delete", held)
    assert not file.exists()


def test_deleting_a_request_spares_a_file_that_is_no_longer_its_own(live):
    live.apply(flow({"path": "out.csv"}))
    first, second = (live.run("load_orders", csv((key, 10, "1.00")))["request"] for key in (1, 2))
    assert "No file is removed" in live.ok("delete", first)
    assert (live.folder / "out.csv").read_text() == csv((2, 10, "1.00"))
    live.write("out.csv", "edited")
    assert "No file is removed" in live.ok("delete", second)
    assert (live.folder / "out.csv").read_text() == "edited"


def test_a_file_that_cannot_be_put_in_place_leaves_nothing_and_the_pointer_unmoved(live):
    live.write("orders.csv", orders.DIVISIONS)
    live.apply(flow({"path": "out/a.csv"}, load={"mode": "delta"}))
    (blocker := live.folder / "out" / "a.csv").mkdir(parents=True)
    failed = live.run("load_orders")
    assert failed["state"] == "failed"
    assert [text for text in errors(failed) if "could not be written: Is a directory" in text] == errors(
        failed
    )
    blocker.rmdir()
    assert list(blocker.parent.iterdir()) == []
    assert live.run("load_orders")["records"]["written"] == 4


def test_a_snapshot_deletes_vanished_keys_even_those_of_a_deleted_request(live, url, page_text):
    live.apply(flow({"key": "id"}, url, load={"mode": "snapshot"}))
    live.run("load_orders", csv((1, 10, 1), (2, 10, 2), (3, 10, 3)))
    second = live.run("load_orders", csv((1, 10, 5), (2, 10, 2), (4, 10, 4)))["request"]
    assert f"What request {second} wrote stays in the table orders" in live.ok("delete", second)
    assert "stays in the table" in page_text(f"/monitor/{second}/")
    assert "leaves the table as it is" in page_text("/destinations/orders/")
    assert amounts(url) == [(1, "5.00"), (2, "2.00"), (4, "4.00")]
    live.run("load_orders", csv((1, 10, 5), (2, 10, 2)))
    assert amounts(url) == [(1, "5.00"), (2, "2.00")]


def test_rejected_records_wait_in_the_error_stack_and_keep_their_order(live, url):
    live.apply(flow({"key": "id"}, url, load={"on_error": "continue"}))
    first = live.run("load_orders", csv((1, 10, 10), (2, 10, "bad"), (2, 10, 25), ("", 10, 7)))
    assert "Field id is empty" in " ".join(errors(first))
    assert amounts(url) == [(1, "10.00")]
    bad, _, keyless = StackEntry.objects.order_by("pk")
    actions.correct("load_orders", StackEntry.objects.filter(pk=bad.pk), {"amount": "20"}, "ada")
    actions.correct("load_orders", StackEntry.objects.filter(pk=keyless.pk), {"id": "3"}, "ada")
    assert live.result("repost", "load_orders")["state"] == "published"
    assert amounts(url) == [(1, "10.00"), (2, "25.00"), (3, "7.00")]


def test_a_delete_flag_keeps_the_row_and_an_additive_record_is_rejected(live, url):
    table = {"key": "id", "fields": orders.FIELDS | {"gone": "char(1)"}}
    live.apply(with_modes(flow(table, url, rules={"gone": "DELETE_FLAG()"}, load={"on_error": "continue"})))
    live.run("load_orders", "id,division,amount,mode\n1,10,1,\n2,20,2,\n")
    request = live.run("load_orders", "id,division,amount,mode\n1,,,D\n2,20,5,A\n")
    assert "An additive record (A) needs a target that sums" in errors(request)[0]
    assert sql(url, "SELECT * FROM orders ORDER BY id") == [(1, "10", "1.00", "D"), (2, "20", "2.00", "")]


def test_a_deletion_is_not_appended_as_if_it_were_a_row(live, url):
    live.apply(with_modes(flow({}, url)))
    request = live.run("load_orders", "id,division,amount,mode\n1,10,1,\n1,,,D\n")
    assert request["light"] == "red"
    assert '"record_mode_column"' in errors(request)[0]
    assert tables(url) == set()


def test_a_table_that_differs_turns_the_request_red_until_it_is_mended(live, url):
    sql(url, "CREATE TABLE orders (id int, division text)")
    live.apply(flow({}, url))
    failed = live.run("load_orders", csv((1, 10, 1)))
    assert 'It has no column "amount" (TEXT)' in errors(failed)[0]
    sql(url, "ALTER TABLE orders ADD amount TEXT")
    assert live.result("restart", failed["request"])["state"] == "published"
    assert amounts(url) == [(1, "1.00")]


def test_the_ledger_job_runs_from_postgresql_to_postgresql(live, postgres):
    make_ledger.write(live.folder, 4000, seed=1)
    databases = LedgerDatabases(postgres, live.folder)
    live.apply(databases.flow(package_size=2500))
    assert live.run("load_cost_centers")["light"] == "green"
    requests = {load: live.run("load_ledger") for load in databases.loads()}
    assert [request["state"] for request in requests.values()] == ["published", "published"]
    assert requests["initial"]["records"]["read"] == 4000
