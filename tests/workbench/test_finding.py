"""The data flow, the search, and the way of a field."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from etlapp.modeling.activation import activate_flow
from etlapp.modeling.catalog import find
from etlapp.modeling.locking import locked_catalog
from etlapp.modeling.transformations.editing import Workbench
from etlcore.definitions.flow import Flow
from etlcore.definitions.transformations import Rule
from etlcore.transform.lineage import Place, downstream, links_of, upstream
from tests.support import orders
from tests.support.workbench import TRADE


def drawn(page):
    return [box.node.title for box in sorted(page.context["drawing"].boxes, key=lambda box: box.x)]


def test_an_empty_home_says_what_to_do(admin_client, reference_tables):
    assert "Start from a file or table" in admin_client.get("/").text


def test_the_flow_runs_from_sources_to_destinations_and_every_node_is_a_link(developer):
    with CaptureQueriesContext(connection) as few:
        page = developer.get("/")
    count = len(few)
    assert drawn(page) == ["sales_table", "clients", "load_sales", "sales", "export", "report"]
    assert all(developer.get(box.node.url).status_code == 200 for box in page.context["drawing"].boxes)
    assert page.context["unconnected"] == []
    activate_flow(Flow.model_validate(orders.flow()), "ada")
    with CaptureQueriesContext(connection) as more:
        assert drawn(developer.get("/?show=ORDERS")) == ["order_file", "load_orders", "orders"]
    assert len(more) == count


@pytest.mark.parametrize(
    ("query", "urls"),
    [
        ("NIGHT", ["/chains/nightly/"]),
        (".where(", ["/transformations/inbound/routines/start_routine/#L2"]),
        ("return text", ["/libraries/tools/#L2"]),
        ("count", ["/lineage/sales_table/?field=COUNT", "/transformations/inbound/?field=total"]),
        ("<script>", []),
    ],
)
def test_a_hit_links_to_its_place(developer, query, urls):
    page = developer.get("/search/", {"q": query})
    assert [row["url"] for row in page.context["rows"]] == urls
    assert all(developer.get(url).status_code == 200 for url in urls)
    assert "<script>" not in page.text


def test_the_search_finds_drafts_and_marks_them(developer):
    with locked_catalog():
        bench = Workbench.open(find("transformations", "inbound"))
        bench.with_rule("", "city", Rule(constant="<i>Oslo")).save("ada")
    page = developer.get("/search/?q=oslo")
    assert [row["hit"].is_draft for row in page.context["rows"]] == [True]
    assert "&lt;i&gt;<mark>Oslo</mark>" in page.text


def names(places):
    return {".".join(place) for place in places if place}


def test_a_field_is_followed_across_layers_through_formulas_lookups_and_routines(developer):
    links = links_of(Flow.model_validate(TRADE))
    assert names(link.origin for link in upstream(links, Place("report", "sum"))) == {
        *("neutral.total", "sales.total"),
        *("sales_table.PRICE", "sales_table.COUNT", "sales_table.STATE"),
    }
    assert names(link.target for link in downstream(links, Place("clients", "city"))) == {
        "sales.city",
        "sales.note",
    }
    assert "/lineage/report/?field=sum" in developer.get("/lineage/sales_table/?field=price").text
    assert "/lineage/neutral/?field=total" in developer.get("/lineage/sales/").text


@pytest.mark.parametrize(
    "changes",
    [
        {"rules": {"division": {"routine": "def rule(f, ctx):\n    return str(f.amount)"}}},
        {
            "rules": {"amount": "amount"},
            "end_routine": "def end_routine(p, ctx):\n    p['division'] = p.amount.astype(str)",
            "end_routine_fields": ["division"],
        },
        {"rules": {}, "expert_routine": {"sql": "SELECT left(amount::text, 2) AS part FROM source_package"}},
    ],
)
def test_a_routine_is_followed_by_the_fields_that_it_names(changes):
    flow, field = orders.flow(), "part" if "expert_routine" in changes else "division"
    flow["stores"]["orders"]["fields"] = orders.FIELDS | {"part": "text"}
    flow["transformations"]["to_orders"] |= changes
    found = upstream(links_of(Flow.model_validate(flow)), Place("orders", field))
    assert [(link.origin, link.is_code) for link in found] == [(("order_file", "amount"), True)]
