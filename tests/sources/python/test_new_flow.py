import json
import os
import re
import sqlite3
from contextlib import closing

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from etlapp.loads.models import BackgroundTask
from etlapp.modeling.catalog import active_flow
from tests.support.programs import wait_until


def reviewed(client, response):
    wait_until(lambda: not BackgroundTask.objects.last().is_open, "the proposal")
    return response.url, client.get(response.url)


def uploaded(client, name, text):
    file = SimpleUploadedFile(name, text.encode())
    return reviewed(client, client.post("/sources/-/start/", {"way": "upload", "file": file}))


def send(client, url, rows=None, **changes):
    """As a browser would. `rows` changes the table of fields, by name."""
    context = client.get(url).context
    forms = (context.get(name) or () for name in ("form", "settings", "marks"))
    shown = {
        each.html_name: each.value() for form in forms for each in form if each.value() not in (None, False)
    }
    if rows:
        table = [row | rows.get(row["name"], {}) for row in json.loads(shown["field_table"])["rows"]]
        shown["field_table"] = json.dumps({"rows": table})
    return client.post(url, shown | changes)


def create(client, url, **changes):
    """Goes on as the page does, where the file is read once more first."""
    response = send(client, url, create=1, **changes)
    if "/start/" in getattr(response, "url", ""):
        url, response = reviewed(client, response)
        return send(client, url, create=1) if "data-pressed" in response.text else response
    return response


def take(client, url, label, **changes):
    number = re.search(rf'name="offer" value="(\d+)"[^>]*>[^<]*{label}', client.get(url).text)[1]
    return reviewed(client, send(client, url, offer=number, **changes))


def upload_to(live, client, load, name, text):
    file = SimpleUploadedFile(name, text.encode())
    return live.wait_for(client.post(f"/loads/{load}/", {"file": file}).url.split("/")[-2])["light"]


@pytest.fixture
def folder(settings, tmp_path):
    made = (
        settings.HOME / "files" / tmp_path.name
    )  # The worker checks the folder too, and knows only this one.
    made.mkdir(parents=True)
    return made


def test_what_a_file_leaves_open_is_asked_and_typed_work_stays(live, developer):
    text = "Order;Day;Net (EUR);Record;and\n007;02/03/2024;1.000;a;b\n008;;;c;d;e\n009;;n/a;f;g\n"
    first, page = uploaded(developer, "Sales 2024.csv", text)
    assert " checked" not in page.text.partition('id="next-file"')[2].partition("</fieldset>")[0]
    assert "cannot be loaded yet" in create(developer, first, next_file="adds").text
    url, _ = take(developer, first, "comma", name="sales", rows={"Net_EUR": {"name": "net"}})
    url, _ = take(developer, url, "month")
    url, page = take(developer, url, "n/a")
    assert "1 row would be rejected" in page.text
    assert developer.get(first).context["form"]["name"].value() == "sales"
    assert set(create(developer, url).context["form"].errors) == {"on_error"}
    assert "cannot be a name" in create(developer, url, name="a b", on_error="continue").text
    assert not active_flow().sources

    assert create(developer, url, name="sales").url == "/loads/load_sales/"
    request = live.run("load_sales")
    assert (request["light"], request["records"]["rejected"]) == ("green", 1)
    assert live.query('SELECT "Order", Day, net FROM sales')[0] == ("007", "2024-02-03", "1000.00")
    assert "The name is taken" in create(developer, url, name="SALES").text


JANUARY, FEBRUARY = "Centre,Amount\n4000,10\n4100,20\n4200,45\n", "Centre,Amount\n4000,1.25\n0400,7\n"
ANSWERS = [("adds", (5, "83.25")), ("updates", (4, "73.25")), ("replaces", (2, "8.25"))]


def totals(live):
    count, total = live.query("SELECT count(*), sum(Amount) FROM costs")[0]
    return int(count), total


@pytest.mark.parametrize(("answer", "expected"), ANSWERS)
def test_the_next_upload_does_what_was_answered(live, developer, answer, expected):
    url, _ = uploaded(developer, "costs.csv", JANUARY)
    assert "Choose one" in create(developer, url).text
    create(developer, url, next_file=answer, rows={"Centre": {"key": 1}})
    assert live.run("load_costs")["light"] == "green"
    assert upload_to(live, developer, "load_costs", "costs.csv", FEBRUARY) == "green"
    assert totals(live) == expected
    again = developer.post("/loads/load_costs/")  # January's file is still the source's own.
    if again.status_code == 302:
        live.wait_for(again.url.split("/")[-2])
    assert totals(live) == expected


@pytest.mark.parametrize(("answer", "expected"), ANSWERS)
def test_the_next_file_of_a_pattern_does_what_was_answered(live, developer, folder, answer, expected):
    (folder / "01.csv").write_text(JANUARY)
    url, _ = reviewed(
        developer, developer.post("/sources/-/start/", {"way": "path", "path": f"{folder}/*.csv"})
    )
    create(developer, url, name="costs", next_file=answer, rows={"Centre": {"key": 1}})
    assert live.run("load_costs")["light"] == "green"
    (folder / "02.csv").write_text(FEBRUARY)
    assert (live.run("load_costs")["light"], totals(live)) == ("green", expected)


def test_names_without_an_order_hold_a_list_that_replaces_everything_once(live, developer, folder):
    (folder / "jan.csv").write_text("Centre,Amount\n4000,10\n4000,10\n4100,7\n")
    os.utime(folder / "jan.csv", (1e9, 1e9))
    url, _ = reviewed(
        developer, developer.post("/sources/-/start/", {"way": "path", "path": f"{folder}/*.csv"})
    )
    refused = create(developer, url, name="costs", next_file="updates", rows={"Centre": {"key": 1}})
    assert "Lines 2 and 3 both have Centre" in refused.text
    create(developer, url, next_file="replaces")
    assert (live.run("load_costs")["light"], totals(live)) == ("green", (3, "27.00"))
    (folder / "feb.csv").write_text(FEBRUARY)
    held = live.run("load_costs")
    assert held["light"] == "yellow"
    live.command("remedy", str(held["request"]), "1")
    assert (live.wait_for(held["request"])["light"], totals(live)) == ("green", (2, "8.25"))
    assert upload_to(live, developer, "load_costs", "march.csv", "Centre,Amount\n1,3\n") == "green"
    assert totals(live) == (1, "3.00")


def test_rows_of_the_preview_are_declared_the_header_or_no_record(live, developer):
    text = "Made,by,us\nName,Town,Kind\nwords,words,words\nAnn,Rome,a\nBo,Oslo,b\nCy,Bern,c\nEnd,of,it\n"
    url, _ = uploaded(developer, "people.csv", text)
    url, _ = take(developer, url, "This is the header")
    url, page = take(developer, url, "No record")
    last = re.findall(r'value="(\d+)"[^>]*>No record', page.text)[-1]
    url, page = reviewed(developer, send(developer, url, offer=last))
    assert page.text.count("Left out: skipped line") == 2
    if "whatever they look like" in page.text:
        url, _ = take(developer, url, "whatever they look like")
    create(developer, url, next_file="adds")
    assert live.run("load_people")["light"] == "green"
    assert live.query("SELECT Name FROM people") == [("Ann",), ("Bo",), ("Cy",)]


def test_a_file_that_cannot_be_read_says_why_and_can_be_read_with_settings(live, developer, folder):
    (folder / "cities.txt").write_bytes("Code,City\n01,Łódź\n".encode("cp1250"))
    url, page = reviewed(
        developer, developer.post("/sources/-/start/", {"way": "path", "path": f"{folder}/*.txt"})
    )
    assert "&quot;encoding&quot;" in page.text
    assert "is no encoding" in send(developer, url, again=1, **{"file-encoding": "wide"}).text
    url, page = reviewed(developer, send(developer, url, again=1, **{"file-encoding": "cp1250"}))
    assert "Łódź" in page.text
    assert send(developer, url, only_source=1).url == "/sources/data/"
    assert (list(active_flow().sources), list(active_flow().loads)) == (["data"], [])


def test_a_table_gives_its_types_and_its_primary_key(live, developer):
    with closing(sqlite3.connect(live.folder / "erp.db")) as database:
        database.executescript(
            "CREATE TABLE Items (doc TEXT, line INTEGER, amount DECIMAL(9,2), PRIMARY KEY (doc, line));"
            "INSERT INTO Items VALUES ('0042', 1, 10.5)"
        )
    live.apply({"connections": {"erp": {"url": f"sqlite:///{live.folder / 'erp.db'}"}}})
    assert '<option value="Items">' in developer.get("/sources/-/start/tables/?connection=erp").text
    chosen = developer.post("/sources/-/start/", {"way": "table", "connection": "erp", "table": "Items"})
    create(developer, reviewed(developer, chosen)[0])
    assert active_flow().stores["items"].key == ("doc", "line")
    assert live.run("load_items")["light"] == "green"
    assert live.query("SELECT * FROM items") == [("0042", "1", "10.50")]
