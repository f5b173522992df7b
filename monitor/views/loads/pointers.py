"""A delta load's pointer, and its source's triggers."""

from typing import Any, Literal

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from etlapp.loads.requests.pointers import triggers
from etlapp.loads.requests.pointers.actions import DeltaLoad
from etlapp.ui.refusals import refusals_shown
from etlcore.errors import LoadlightError

MOVES_ON_A_PAGE = 50


def pointer_context(load: DeltaLoad, size: int, page_number: str | None = None) -> dict[str, Any]:
    page = Paginator(load.moves, size).get_page(page_number)
    return {"delta": load, "move": load.last_move, "moves": page, "steps": list(load.steps(list(page)))}


def history(request: HttpRequest, name: str) -> HttpResponse:
    context = pointer_context(_find(name), MOVES_ON_A_PAGE, request.GET.get("page"))
    return render(request, "monitor/loads/pointer/history.html", context)


@require_POST
def init_without_data(request: HttpRequest, name: str) -> HttpResponse:
    with refusals_shown(request):
        return redirect("monitor:request", _find(name).init_without_data(request.user.get_username()).pk)
    return redirect("monitor:load", name)


def read_again(request: HttpRequest, name: str, action: Literal["repeat", "reset"]) -> HttpResponse:
    """Says what would happen, and does it once that is confirmed."""
    load, user = _find(name), request.user.get_username()
    try:
        rereading = load.rereading(action)
        confirmed = [
            number for number in rereading.requests if str(number) in request.POST.getlist("confirmed")
        ]
        if request.method == "POST" and len(confirmed) < len(rereading.requests):
            messages.warning(request, "Nothing was done: more requests are affected by now. Look them over.")
        elif request.method == "POST" and action == "repeat":
            return redirect("monitor:request", load.repeat(user, confirmed).pk)
        elif request.method == "POST":
            load.reset(user, confirmed)
            messages.success(request, "The pointer is reset. The next request is an init.")
            return redirect("monitor:load", name)
    except LoadlightError as error:
        messages.error(request, str(error))
        return redirect("monitor:load", name)
    context = {"delta": load, "move": load.last_move, "action": action, "rereading": rereading}
    return render(request, "monitor/loads/pointer/confirm.html", context)


def trigger_state(request: HttpRequest, name: str) -> HttpResponse:
    """A part of a page. It comes after the rest, as the source's database may be slow to answer."""
    context: dict[str, Any] = {"source": name}
    try:
        if request.POST.get("action") == "install":
            triggers.triggers_of(name).install()
        elif request.POST.get("action") == "remove":
            triggers.remove(name)
    except LoadlightError as error:
        context["error"] = str(error)
    try:
        own = triggers.triggers_of(name)
        report = own.report()
        context |= {"table": own.table, "report": report, "stale": triggers.stale_loads(name, report)}
    except LoadlightError as error:
        context.setdefault("error", str(error))
    return render(request, "monitor/loads/pointer/triggers.html", context)


def _find(name: str) -> DeltaLoad:
    try:
        return DeltaLoad(name)
    except LoadlightError as error:
        raise Http404 from error
