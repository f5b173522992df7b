"""The pages of a rebuild, an undo and a removal. Each starts nothing but what its preview has shown."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from etlapp.loads.jobs import workers
from etlapp.loads.models import BackgroundTask, LoadRequest
from etlapp.loads.repairs import starting
from etlapp.loads.repairs.starting import OutdatedPreviewError, Repair
from etlapp.ui.finding import active_or_404
from etlapp.ui.query import asked_number
from etlapp.ui.selections import OPTIONS, Line, lines_of, selection_of, sent_lines
from etlcore.errors import LoadlightError
from etlcore.publishing.repairs.removals import parse_selections
from monitor.stores.selections import as_selection
from monitor.views.stores.contents import typed_filters

_TYPED_REASONS = "reasons for repairs"
_REASONS_KEPT = 10


def rebuild(request: HttpRequest, name: str) -> HttpResponse:
    repair = Repair(action="rebuild", load=active_or_404("loads", name).name)
    return _page(request, repair, {"back": reverse("monitor:load", args=[name])})


def undo(request: HttpRequest, number: int) -> HttpResponse:
    run = get_object_or_404(LoadRequest.objects.select_related("target", "load"), pk=number)
    context = {"run": run, "back": reverse("monitor:request", args=[number])}
    return _page(request, Repair(action="undo", request=number), context)


def remove(request: HttpRequest, name: str) -> HttpResponse:
    repair = Repair(action="remove", store=active_or_404("stores", name).name)
    filters = {field: text for field, text in typed_filters(request).items() if text.strip()}
    selection = as_selection(starting.selected_structure(repair), filters)
    context = {
        "back": reverse("monitor:store", args=[name]),
        "lines": lines_of(selection or {}) or [{}],
        "left_filters": filters if selection is None else {},
    }
    return _page(request, repair, context)


def again_url(run: LoadRequest) -> str:
    """The page that offers this repair anew. Empty if its load or store is gone."""
    if run.undoes_id:
        return f"{reverse('monitor:undo', args=[run.undoes_id])}?like={run.pk}"
    subject, route = (run.load, "monitor:rebuild") if run.is_rebuild else (run.target, "monitor:remove")
    return f"{reverse(route, args=[subject.name])}?like={run.pk}" if subject and subject.active_id else ""


def _page(request: HttpRequest, whole: Repair, context: dict[str, Any]) -> HttpResponse:
    """`whole` is the repair without a selection."""
    task, objection = _preview(whole, asked_number(request, "preview")), starting.objection_to(whole)
    if request.method == "POST":
        lines, reason = sent_lines(request.POST), request.POST.get("reason", "")
        try:
            return _act(request, whole, lines, reason)
        except LoadlightError as error:
            context |= {"lines": lines, "reason": reason, "refusal": "" if str(error) == objection else error}
            task = task if task and lines == lines_of(Repair.of(task).selection) else None
    elif task:
        reason = request.session.get(_TYPED_REASONS, {}).get(str(task.pk), "")
        context |= {"lines": lines_of(Repair.of(task).selection), "reason": reason}
    else:
        if like := LoadRequest.objects.filter(pk=asked_number(request, "like")).first():
            context |= {"lines": lines_of(parse_selections(like.selection)), "reason": like.reason}
        if whole.action == "undo" and not objection:
            return _to_preview(request, whole, context.get("reason", ""))
    started = task and starting.started_from(task)
    if whole.action != "undo":
        structure = starting.selected_structure(whole)
        context |= {"structure": structure, "field_names": structure.names, "options": OPTIONS.items()}
    context |= {
        "repair": whole,
        "task": task,
        "objection": "" if started else objection,
        "has_form": not objection or task or request.method == "POST",
        "lacks_workers": task and task.is_open and not workers.alive(),
    }
    return render(request, f"monitor/repairs/{whole.action}.html", context)


def _act(request: HttpRequest, whole: Repair, lines: list[Line], reason: str) -> HttpResponse:
    repair = whole if whole.action == "undo" else whole.model_copy(update={"selection": selection_of(lines)})
    confirmed = request.POST.get("confirmed", "")
    if confirmed.isdecimal() and len(confirmed) < 13 and (task := _preview(whole, int(confirmed))):
        try:
            started = starting.start_repair(repair, request.user.get_username(), reason, task)
            return redirect("monitor:request", started.pk)
        except OutdatedPreviewError as error:
            messages.warning(request, str(error))
    return _to_preview(request, repair, reason)


def _to_preview(request: HttpRequest, repair: Repair, reason: str) -> HttpResponse:
    """A reload or a second tab shares the preview that is under way."""
    task = Repair.latest(repair.subject)
    if not (task and task.is_open and Repair.of(task) == repair):
        task = starting.start_preview(repair, request.user.get_username())
    typed = request.session.get(_TYPED_REASONS, {}) | {str(task.pk): reason}
    request.session[_TYPED_REASONS] = dict(list(typed.items())[-_REASONS_KEPT:])
    return redirect(f"{request.path}?preview={task.pk}")


def _preview(whole: Repair, number: int) -> BackgroundTask | None:
    task = Repair.tasks().filter(pk=number).first()
    return task if task and Repair.of(task).model_copy(update={"selection": {}}) == whole else None
