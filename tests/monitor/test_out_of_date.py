"""What the pages and the API say about a load that is out of date."""

import json
import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from etlapp.access.models import Token
from etlapp.modeling import catalog
from etlapp.modeling.drafts import Draft, save_draft
from etlapp.modeling.locking import locked_catalog
from etlcore.definitions.flow import Flow
from tests.monitor.pages import words
from tests.support import layers
from tests.support.users import user_with

CHANGED = 'The rule for amount in "to_sales" has changed.'


def flow(amount="amount"):
    rules = layers.RULES | {"amount": amount, "region": "LOOKUP(regions.region, id)"}
    whole = layers.flow(inbound={"mode": "full"}, to_store={"rules": rules})
    whole["stores"]["regions"] = {"type": "standard", "key": ["id"], "fields": layers.FIELDS}
    return whole


@pytest.fixture
def loaded(live, client):
    client.force_login(user_with("ada", "administrator"))
    live.apply(flow())
    assert live.run("inbound", layers.csv((1, "EU", 10)))["light"] == "green"
    return live


def hidden(response, name):
    return re.search(rf'name="{name}" value="([^"]*)"', response.text)[1]


def test_a_draft_warns_and_its_activation_tells(loaded, client):
    definition = catalog.find("transformations", "to_sales")
    with locked_catalog():
        save_draft(
            definition, Draft(Flow.model_validate(flow("amount * 2")).transformations["to_sales"]), "ada"
        )
    page = client.get("/transformations/to_sales/")
    assert f"Activating this makes the load inbound out of date. {CHANGED}" in words(page)
    assert "Out of date" not in words(client.get("/loads/inbound/"))

    action = re.search(r'formaction="([^"]*activate[^"]*)"', page.text)[1]
    after = words(client.post(action, {"revision": hidden(page, "revision")}, follow=True))
    assert f"The load inbound is out of date. {CHANGED} The rows in sales stay as they are until" in after
    assert "Activating this" not in after


def test_an_import_warns_and_then_tells(loaded, client):
    changes = {"format": 1, "transformations": flow("amount * 2")["transformations"]}
    page = client.post(
        "/flow-files/import/", {"file": SimpleUploadedFile("f.yaml", json.dumps(changes).encode())}
    )
    assert f"makes the load inbound out of date. {CHANGED}" in words(page)
    sent = {name: hidden(page, name) for name in ("token", "digest")}
    assert "The load inbound is out of date" in words(client.post("/flow-files/import/", sent, follow=True))


def test_every_overview_has_the_mark_until_the_history_is_kept(loaded, client):
    pages = ("/", "/monitor/", "/loads/", "/loads/inbound/")
    loaded.apply(flow("amount * 2"))
    assert all("Out of date" in words(client.get(url)) for url in pages)
    assert "Out of date" not in words(client.get("/loads/outbound/"))
    assert CHANGED in words(client.get("/monitor/"))
    assert 'data-key="loads/inbound"' in client.get("/?light=outdated").text

    seen = hidden(client.get("/loads/inbound/"), "seen")
    loaded.apply(flow("amount * 3"))
    refused = client.post("/loads/inbound/keep/", {"seen": seen, "reason": "From <b>March"}, follow=True)
    assert "Nothing was kept" in words(refused)
    sent = {"seen": hidden(refused, "seen"), "reason": "From <b>March"}
    assert hidden(refused, "reason") == "From &lt;b&gt;March"
    assert re.search(
        "by ada.*From &lt;b&gt;March", client.post("/loads/inbound/keep/", sent, follow=True).text
    )
    assert not any("Out of date" in words(client.get(url)) for url in pages)


def test_the_data_flow_has_a_dashed_line_from_a_looked_up_store(loaded, client):
    arrows = client.get("/").context["drawing"].arrows
    dashed = [(each.edge.source, each.edge.target) for each in arrows if each.edge.is_dashed]
    assert dashed == [("regions", "loads/inbound")]


def test_a_lookup_in_the_own_target_leaves_the_flow_running_from_left_to_right(loaded, client):
    loaded.apply(flow("amount + LOOKUP(sales.amount, id) + LOOKUP(summary.amount, region)"))
    left = {box.node.key: box.x for box in client.get("/").context["drawing"].boxes}
    way = [left[key] for key in ("file", "loads/inbound", "sales", "loads/outbound", "summary")]
    assert way == sorted(set(way))


def test_the_form_sets_and_unsets_lookups(loaded, client):
    for choice, setting in (("as_loaded", "as_loaded"), ("", None)):
        page = client.get("/loads/inbound/edit/")
        assert page.context["form"].looking_up == ["to_sales"]
        sent = {field.name: field.value() or "" for field in page.context["form"]}
        sent |= {"lookups": choice, "activate": "1", "base": hidden(page, "base")}
        client.post("/loads/inbound/edit/", sent)
        assert catalog.active_flow().loads["inbound"].lookups == setting


def test_the_api_lists_and_keeps(loaded, client):
    def call(method, role, path, body=None):
        token = Token.issue(user_with(f"{role}-{Token.objects.count()}", role), "script", "ada")
        headers = {"Authorization": f"Bearer {token}"}
        return method(f"/api/v1/{path}", body, headers=headers, content_type="application/json")

    loaded.apply(flow("amount * 2"))
    report = call(client.get, "viewer", "status").json()
    assert report == json.loads(loaded.command("status", "--json").stdout)
    [mark] = report["out_of_date"]
    assert (mark["load"], mark["target"], mark["reasons"]) == ("inbound", "sales", [CHANGED])
    assert [each["out_of_date"] for each in call(client.get, "viewer", "loads").json()["loads"]] == [
        mark,
        None,
    ]

    assert call(client.post, "modeller", "loads/inbound/keep", {"reason": "x"}).status_code == 403
    assert call(client.post, "operator", "loads/inbound/keep", {"reason": " "}).status_code == 422
    assert call(client.post, "operator", "loads/none/keep", {"reason": "x"}).status_code == 404
    assert call(client.post, "operator", "loads/inbound/keep", {"reason": "x"}).json() == {"cleared": mark}
    assert call(client.get, "viewer", "status").json() == {"out_of_date": []}
