"""Where the fields of a source, InfoSource, store or destination come from, and where they go."""

from collections import defaultdict
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from etlapp.modeling import catalog
from etlapp.ui.graphs.icons import ICONS
from etlapp.ui.graphs.layout import Drawing, Edge, Node, lay_out
from etlapp.ui.links import with_query
from etlapp.ui.problems import place_of
from etlcore.definitions.flow import Flow, Reference
from etlcore.transform.lineage import Link, Place, downstream, links_of, upstream

MAX_FIELDS_DRAWN = 120


def lineage_page(request: HttpRequest, name: str) -> HttpResponse:
    flow = catalog.active_flow()
    if (reference := flow.find_structure(name)) is None:
        raise Http404
    structure, links = flow.structure(name), links_of(flow)
    if (field := structure.find(request.GET.get("field", ""))) is None:
        context = {"reference": reference, "rows": _neighbours(name, structure.names, links)}
        return render(request, "workbench/lineage/fields.html", context)
    place = Place(name, field.name)
    before, after = upstream(links, place), downstream(links, place)
    directions = [("Comes from", list(map(_step, before))), ("Goes to", list(map(_step, after)))]
    drawing = _drawing(flow, place, before + after)
    shown = {"reference": reference, "field": field, "directions": directions, "drawing": drawing}
    return render(request, "workbench/lineage/field.html", shown)


def _url(place: Place) -> str:
    return with_query(reverse("workbench:lineage", args=[place.structure]), field=place.field)


def _neighbours(name: str, fields: list[str], links: list[Link]) -> list[dict[str, Any]]:
    origins: dict[Place, dict[Any, str]] = defaultdict(dict)
    targets: dict[Place, dict[Any, str]] = defaultdict(dict)
    for link in links:
        if link.target.structure == name:
            origins[link.target][link.origin or link.how] = _url(link.origin) if link.origin else ""
        if link.origin and link.origin.structure == name:
            targets[link.origin][link.target] = _url(link.target)
    return [
        {"name": place.field, "url": _url(place), "sides": [origins[place].items(), targets[place].items()]}
        for place in (Place(name, field) for field in fields)
    ]


def _step(link: Link) -> dict[str, Any]:
    return {
        "link": link,
        "origin_url": link.origin and _url(link.origin),
        "target_url": _url(link.target),
        "transformation": Reference("transformations", str(link.path[1])),
        "rule_url": place_of(link.path)[1],
    }


def _drawing(flow: Flow, own: Place, links: list[Link]) -> Drawing | None:
    places = dict.fromkeys([own, *(end for link in links for end in (link.origin, link.target) if end)])
    if not 1 < len(places) <= MAX_FIELDS_DRAWN:
        return None
    nodes = []
    for place in places:
        kind, _ = flow.find_structure(place.structure) or ("stores", "")
        mark = ("info", "This field") if place == own else ("", "")
        nodes.append(Node(repr(place), place.field, place.structure, _url(place), ICONS[kind], *mark))
    edges = (Edge(repr(link.origin), repr(link.target), is_dashed=link.is_code) for link in links)
    return lay_out(nodes, dict.fromkeys(edges))
