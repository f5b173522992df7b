"""The editor of a transformation's routines."""

from contextlib import suppress
from typing import Any

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from etlapp.modeling.conflicts import fingerprint, refuse_if_stale
from etlapp.modeling.drafts import set_draft_aside
from etlapp.modeling.locking import locked_catalog
from etlapp.modeling.transformations.editing import Workbench
from etlapp.modeling.transformations.slots import RoutineSlot
from etlapp.ui.editing import editor_help
from etlapp.ui.editing.drafts import refuse_if_unseen
from etlapp.ui.editing.saving import Feedback, answer, base_of, tell_saved
from etlapp.ui.finding import open_workbench
from etlapp.ui.links import page_of, with_query
from etlapp.ui.problems import ShownProblem, shown, within
from etlapp.ui.refusals import refusals_shown
from etlcore.definitions.transformations import Routine
from etlcore.errors import LoadlightError
from etlcore.routines.catalog import TEMPLATES
from routines.routine_form import RoutineForm


def editor(request: HttpRequest, name: str, kind: str) -> HttpResponse:
    bench = open_workbench(name)
    slot = slot_of(request, bench, kind)
    if request.method == "POST":
        return _check(request, bench, slot) if "check" in request.POST else _save(request, name, slot)
    with refusals_shown(request):
        slot.require_possible(bench)
        return render(request, "routines/editor.html", _context(bench, slot))
    return redirect(page_of(bench.definition.reference))


@require_POST
def create_expert_routine(request: HttpRequest, name: str) -> HttpResponse:
    with locked_catalog():
        bench = open_workbench(name)
        if not bench.spec.expert_routine:
            user = request.user.get_username()
            if bench.definition.has_draft:
                set_draft_aside(bench.definition, user)
            bench.with_expert_routine(Routine(python=TEMPLATES["expert_routine"])).save(user)
    return redirect("routines:routine", name, "expert_routine")


@require_POST
def delete(request: HttpRequest, name: str, kind: str) -> HttpResponse:
    with refusals_shown(request), locked_catalog():
        bench = open_workbench(name)
        slot = slot_of(request, bench, kind)
        if slot.routine(bench):
            refuse_if_unseen(request, bench.definition)
            slot.emptied(bench).save(request.user.get_username())
        messages.success(request, f"The {slot.title[0].lower()}{slot.title[1:]} is deleted from the draft.")
        return redirect(page_of(bench.definition.reference, group=slot.group))
    editor_url = reverse("routines:routine", args=[name, kind])
    return redirect(with_query(editor_url, group=slot.group, field=slot.field))


def slot_of(request: HttpRequest, bench: Workbench, kind: str) -> RoutineSlot:
    field = request.GET.get("field", "")
    if kind not in editor_help.PARAMETERS or (kind == "rule" and not bench.target.find(field)):
        raise Http404
    return RoutineSlot(kind, request.GET.get("group", ""), field)


def _context(bench: Workbench, slot: RoutineSlot) -> dict[str, Any]:
    structures = {"end_routine": [bench.target], "start_routine": [bench.source], "rule": [bench.source]}.get(
        slot.kind, [bench.source, bench.target]
    )
    fields = [field for structure in structures for field in structure]
    exists = slot.routine(bench) is not None
    return {
        "bench": bench,
        "definition": bench.definition,
        "slot": slot,
        "exists": exists,
        "back": page_of(bench.definition.reference, group=slot.group, field=slot.field),
        "form": RoutineForm(None, bench, slot),
        "feedback": Feedback(fingerprint(slot.as_text(bench)), _problems(bench, slot)),
        "templates": editor_help.templates(slot.kind),
        "parameters": editor_help.PARAMETERS[slot.kind],
        "structures": structures,
        "entries": editor_help.ENTRIES,
        "python_words": editor_help.python_words(fields, bench.flow.libraries),
        "sql_words": editor_help.sql_words(fields, bench.flow.stores),
    }


def _check(request: HttpRequest, bench: Workbench, slot: RoutineSlot) -> HttpResponse:
    form = RoutineForm(request.POST, bench, slot)
    with suppress(LoadlightError):
        if form.is_valid():
            return render(request, "ui/drafts/problems.html", {"problems": _problems(form.result(), slot)})
    return HttpResponse()  # What keeps it from being checked is said when it is saved.


def _save(request: HttpRequest, name: str, slot: RoutineSlot) -> HttpResponse:
    feedback = Feedback(base_of(request))
    with locked_catalog():
        bench = open_workbench(name)
        form = RoutineForm(request.POST, bench, slot)
        if not form.is_valid():
            feedback.refuse_form(form)
            return answer(request, bench.definition, feedback)
        try:
            edited = form.result()
            refuse_if_stale(
                feedback.base, slot.as_text(bench), slot.as_text(edited), bench.definition.edited_by
            )
        except LoadlightError as error:
            feedback.refuse(error)
            return answer(request, bench.definition, feedback)
        edited.save(request.user.get_username())
    feedback = Feedback(fingerprint(slot.as_text(edited)), _problems(edited, slot), is_saved=True)
    if proposed := form.proposed_fields():
        feedback.note = f"Ticked as written by this routine, as its code sets them: {', '.join(proposed)}."
    return tell_saved(answer(request, edited.definition, feedback), proposed)


def _problems(bench: Workbench, slot: RoutineSlot) -> list[ShownProblem]:
    if slot.routine(bench) is None:
        return []
    path, *settings = slot.paths(bench)
    problems = bench.problems()
    own = [problem for each in (path, *settings) for problem in within(each, problems)]
    return shown(own, bench.definition.reference, {path: "id_code"}, here=path)
