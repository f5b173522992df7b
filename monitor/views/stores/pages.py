from typing import Any

from django.core.paginator import Paginator
from django.db.models import OuterRef, Subquery
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from etlapp.loads.models import LoadRequest, StoreVersion
from etlapp.loads.requests import lifecycle
from etlapp.loads.requests.finding.filters import PAGE_SIZE, listed
from etlapp.modeling import catalog
from etlapp.ui.finding import active_of, active_or_404
from etlapp.ui.live import live_page
from etlapp.ui.refusals import refusals_shown
from etlcore.definitions.flow import Flow, Reference
from etlcore.stores.state import StoreState

TABS = [
    ("Contents", "monitor:store"),
    ("Change log", "monitor:store_changes"),
    ("Requests", "monitor:store_requests"),
    ("Fields and use", "monitor:store_definition"),
]


def store_list(request: HttpRequest) -> HttpResponse:
    stores = active_of("stores")
    newest = StoreVersion.objects.filter(store=OuterRef("pk")).order_by("-pk").values("pk")[:1]
    versions = StoreVersion.objects.filter(pk__in=stores.annotate(newest=Subquery(newest)).values("newest"))
    present = {version.store_id: version for version in versions.defer("changes")}
    context: dict[str, list[Any]] = {"stores": [], "reference_stores": []}
    for store in sorted(stores, key=lambda store: store.name.casefold()):
        version = present.get(store.pk)
        rows = StoreState.model_validate(version.state).rows if version else 0
        entry = {"definition": store, "rows": rows, "changed_at": version and version.created_at}
        context["reference_stores" if store.builtin else "stores"].append(entry)
    return render(request, "monitor/stores/list.html", context)


def requests(request: HttpRequest, name: str) -> HttpResponse:
    store = active_or_404("stores", name)
    paginator = Paginator(listed(LoadRequest.objects.filter(target=store)), PAGE_SIZE)
    context = {"store": store, "tabs": TABS, "page": paginator.get_page(request.GET.get("page"))}
    return live_page(request, "monitor/stores/requests.html", context)


def definition(request: HttpRequest, name: str) -> HttpResponse:
    store = active_or_404("stores", name)
    flow, uses = flow_and_uses(store.reference)
    context = {"store": store, "tabs": TABS, "structure": flow.structure(name), "uses": uses}
    return render(request, "monitor/stores/definition.html", context)


@require_POST
def activate(request: HttpRequest, name: str) -> HttpResponse:
    active_or_404("stores", name)
    with refusals_shown(request):
        lifecycle.activate_store(name, request.user.get_username())
    return redirect("monitor:store_requests", name)


def flow_and_uses(target: Reference) -> tuple[Flow, list[tuple[Reference, str]]]:
    versions = catalog.active_versions()
    flow = catalog.flow_of(versions.values())
    users = sorted(catalog.users_of([target], versions))
    roles = {user: _role(flow, user, target.name, list(target) in versions[user].needs) for user in users}
    return flow, [(user, role) for user, role in roles.items() if role]


def _role(flow: Flow, user: Reference, store: str, names_it: bool) -> str:
    """Empty for an object that needs the store only by way of another."""
    source = target = None
    if user.kind == "loads":
        source, target = flow.ends_of(user.name)
    elif user.kind == "transformations":
        source, target = flow.get(user).source, flow.get(user).target
    if store in (source, target):
        return "writes it" if store == target else "reads it"
    return "looks it up" if names_it else ""
