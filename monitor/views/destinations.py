from django.core.paginator import Paginator
from django.db.models import OuterRef, Subquery
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from etlapp.loads.models import LoadRequest
from etlapp.loads.requests.deleting.outbound import deletion_rule
from etlapp.loads.requests.finding.filters import PAGE_SIZE, listed
from etlapp.modeling.catalog import flow_from_contents
from etlapp.ui.finding import active_of, active_or_404
from etlapp.ui.live import live_page
from etlcore.definitions.flow import Reference
from etlcore.destinations.layout import written_structure
from monitor.views.stores.pages import flow_and_uses


def destination_list(request: HttpRequest) -> HttpResponse:
    newest = LoadRequest.objects.filter(target=OuterRef("pk")).order_by("-pk").values("pk")[:1]
    found = sorted(
        active_of("destinations").annotate(newest=Subquery(newest)), key=lambda each: each.name.casefold()
    )
    last = LoadRequest.objects.in_bulk([each.newest for each in found])
    specs = flow_from_contents(
        {each.reference: each.active.content for each in found if each.active}
    ).destinations
    rows = [
        (each, spec := specs[each.name], spec.kind.describe(spec), last.get(each.newest)) for each in found
    ]
    context = {"destinations": rows}
    return render(request, "monitor/destinations/list.html", context)


def destination_page(request: HttpRequest, name: str) -> HttpResponse:
    destination = active_or_404("destinations", name)
    flow, uses = flow_and_uses(destination.reference)
    spec, runs = flow.destinations[name], LoadRequest.objects.filter(target=destination)
    context = {
        "definition": destination,
        "spec": spec,
        "connection": Reference("connections", spec.connection) if spec.connection else None,
        "about": spec.kind.describe(spec),
        "structure": written_structure(spec, flow.structure(name)),
        "deletion_rule": deletion_rule(spec),
        "uses": uses,
        "in_doubt": next((run for run in runs.filter(is_committing=True) if run.is_in_doubt), None),
        "page": Paginator(listed(runs), PAGE_SIZE).get_page(request.GET.get("page")),
    }
    return live_page(request, "monitor/destinations/page.html", context)
