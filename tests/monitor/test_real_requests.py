"""The pages over requests that a real worker ran."""

import io
import re

import pytest
from django.conf import settings
from django.core.files.uploadedfile import SimpleUploadedFile
from python_calamine import CalamineWorkbook

from etlapp.loads.models import LoadRequest
from tests.monitor.pages import CHECK, opened, orders, orders_flow, table_rows, words

pytestmark = pytest.mark.usefixtures("real_worker")


@pytest.fixture
def home(live):
    live.apply(orders_flow())
    return live


def ended(home, response):
    """Waits for the request that a form has started or changed, and gives its JSON."""
    assert response.status_code == 302, words(response)
    return home.wait_for(int(re.search(r"(\d+)/?$", response.url)[1]))


def test_a_warning_opens_to_its_record_and_the_line_as_it_ran(home, operator):
    run = home.run("load_orders", orders("a,10,1.00,EUR", "b,10,2.00,EUR", "<i>c</i>,20,3.50,USD"))
    home.apply(orders_flow(CHECK.replace("is unusual", "was reworded")))

    markup = opened(operator, f"/monitor/{run['request']}/")

    page = words(markup)
    assert "Read 3 Added 0 Written 3 Filtered 0 Rejected 0 Unprocessed 0" in page
    assert "ID <i>c</i> DIVISION 20 AMOUNT 3.50 CUR USD" in page
    assert "<i>" not in markup
    assert re.search(r'<mark[^>]*data-line="5">\s*ctx.monitor.warning.*is unusual', markup)
    assert "to_orders transformation since changed v1" in page


def test_a_decision_needs_a_reason_is_made_once_and_releases_who_waits(home, operator):
    held = home.run("load_orders", orders("a,20,1.00,EUR"))["request"]
    waiting = home.run("load_orders", orders("b,10,2.00,EUR"))["request"]
    url = f"/monitor/{held}/decide/"
    assert f"Waits for request {held}" in words(operator.get(f"/monitor/{waiting}/"))
    assert "Give a reason" in words(operator.post(url, {"light": "green", "reason": " "}, follow=True))
    assert operator.post(url, {"light": "blue", "reason": "Why not"}).status_code == 400

    operator.post(url, {"light": "red", "reason": "Wrong file"})
    late = words(operator.post(url, {"light": "green", "reason": "Looks fine"}, follow=True))

    assert "olga has already set" in late
    assert "Overall status Red declined Technical status Yellow" in late
    assert home.wait_for(waiting)["light"] == "green"
    assert table_rows(operator.get("/stores/orders/")) == ["b 10 2.00 EUR"]


def test_a_restart_runs_the_pinned_or_the_current_routine(home, operator):
    number = home.run("load_orders", orders("a,99,1.00,EUR"))["request"]
    home.apply(orders_flow(CHECK.replace('"99"', '"98"')))
    url = f"/monitor/{number}/restart/"
    assert ended(home, operator.post(url, {"definitions": "pinned"}))["state"] == "terminated"
    assert ended(home, operator.post(url, {"definitions": "current"}))["state"] == "published"
    assert "only a red request" in words(operator.post(url, follow=True))


def test_a_load_starts_on_its_own_file_or_an_upload_and_never_on_a_typed_path(home, operator):
    assert "No file is at" in words(operator.get("/loads/load_orders/"))
    home.write("orders.csv", orders("own,10,1.00,EUR"))
    other = home.write("other.csv", orders("typed,10,1.00,EUR"))
    upload = SimpleUploadedFile("März [1] " + "ü" * 200 + ".csv", orders("sent,10,2.00,EUR").encode())

    ended(home, operator.post("/loads/load_orders/", {"file": str(other)}))
    run = ended(home, operator.post("/loads/load_orders/", {"file": upload}))

    assert home.query("SELECT ID FROM orders ORDER BY ID") == [("own",), ("sent",)]
    assert LoadRequest.objects.get(pk=run["request"]).file.startswith(str(settings.HOME / "uploads"))
    assert f"Green #{run['request']}" in table_rows(operator.get("/loads/"))[0]


def test_a_store_is_filtered_sorted_totalled_and_exported_exactly(home, operator):
    rows = ["010,10,1200.50,EUR", "=1+1,10,-0.25,EUR", "big,10,123456789012345678.91,USD", "z,30,5.00,EUR"]
    home.run("load_orders", orders(*rows))
    url = "/stores/orders/?f.DIVISION=10&sort=AMOUNT&order=descending"

    page = operator.get(url)
    assert table_rows(page) == [
        "big 10 123,456,789,012,345,678.91 USD",
        "010 10 1,200.50 EUR",
        "=1+1 10 -0.25 EUR",
    ]
    assert table_rows(page, "tfoot") == ["Total 1,200.25 EUR", "Total 123,456,789,012,345,678.91 USD"]

    lines = operator.get(f"{url}&export=csv").getvalue().decode("utf-8-sig").splitlines()
    assert lines == ["ID,DIVISION,AMOUNT,CUR", rows[2], rows[0], f"'{rows[1]}"]
    book = CalamineWorkbook.from_filelike(io.BytesIO(operator.get(f"{url}&export=xlsx").getvalue()))
    assert book.get_sheet_by_index(0, load_merged_cells=False).to_python()[1:] == [
        ["big", "10", "123456789012345678.91", "USD"],
        ["010", "10", 1200.5, "EUR"],
        ["=1+1", "10", -0.25, "EUR"],
    ]
    assert "is not a number" in words(operator.get("/stores/orders/?f.AMOUNT=much"))
    assert "has no field" in words(operator.get("/stores/orders/?sort=NOPE&page=x"))


def test_a_store_shows_its_changes_its_requests_and_who_uses_it(home, operator):
    home.run("load_orders", orders("a,10,50.00,EUR"))
    home.run("load_orders", orders("a,10,70.00,EUR"))
    changes = table_rows(operator.get("/stores/orders/changes/"))
    assert changes == ["N 1 a 10 50.00 EUR", "X 2 a 10 -50.00 EUR", "3 a 10 70.00 EUR"]
    assert len(table_rows(operator.get("/stores/orders/requests/"))) == 2
    assert "to_orders transformation writes it" in words(operator.get("/stores/orders/definition/"))


def test_a_reference_row_is_added_changed_and_deleted_by_requests(home, operator):
    def decimals():
        return home.query("SELECT CURRDEC FROM TCURX WHERE CURRKEY = 'ZZ1'")

    url = "/stores/TCURX/row/"
    assert "is not a" in words(operator.post(url, {"CURRKEY": "ZZ1", "CURRDEC": "many"}))
    assert "exists already" in words(operator.post(url, {"CURRKEY": "JPY", "CURRDEC": "1"}))
    ended(home, operator.post(url, {"CURRKEY": "ZZ1", "CURRDEC": "4"}))
    assert decimals() == [("4",)]
    ended(home, operator.post(f"{url}?CURRKEY=ZZ1", {"CURRKEY": "OTHER", "CURRDEC": "1"}))
    assert decimals() == [("1",)]
    deletion = ended(home, operator.post(f"{url}?CURRKEY=ZZ1", {"delete": ""}))
    assert decimals() == []
    assert "0 new, 0 changed and 1 deleted" in words(operator.get(f"/monitor/{deletion['request']}/"))
    assert operator.get(f"{url}?CURRKEY=ZZ1").status_code == 404
    assert operator.get("/stores/orders/row/").status_code == 404
