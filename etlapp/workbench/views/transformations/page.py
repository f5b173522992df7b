"""The list of transformations, a transformation's page, and its buttons."""

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from etlapp.modeling.locking import locked_catalog
from etlapp.modeling.models import TransformationDraft
from etlapp.modeling.transformations.editing import Workbench
from etlapp.ui.editing.drafts import refuse_if_unseen
from etlapp.ui.editing.editor_help import python_words
from etlapp.ui.finding import open_workbench
from etlapp.ui.links import page_of
from etlapp.ui.refusals import refusals_shown
from etlapp.workbench.forms.rules.completions import formula_words
from etlapp.workbench.views.transformations.overview import BUTTONS, overview, routine_buttons
from etlapp.workbench.views.transformations.rules import Panel
from etlcore.definitions.flow import Reference
from etlcore.errors import LoadlightError
from etlcore.transform.proposals import Button, Proposal, propose

_PAGE_SIZE = 100
_SENTENCES_SHOWN = 6


def transformation_list(request: HttpRequest) -> HttpResponse:
    search = request.GET.get("q", "").replace("\0", "").strip()
    matches = (
        Q(definition__name__icontains=search) | Q(source__icontains=search) | Q(target__icontains=search)
    )
    drafts = (
        TransformationDraft.objects.filter(matches)
        .select_related("definition__active")
        .prefetch_related("routines")
        .annotate(rule_count=Count("rules"))
        .order_by("definition__name")
    )
    page = Paginator(drafts, _PAGE_SIZE).get_page(request.GET.get("page"))
    rows = []
    for draft in page:
        languages = {routine.kind: routine.get_language_display() for routine in draft.routines.all()}
        *routines, _global_part = routine_buttons(draft.definition.name, languages)
        rows.append((draft, routines))
    return render(
        request, "workbench/transformations/list.html", {"page": page, "rows": rows, "search": search}
    )


def transformation_page(request: HttpRequest, name: str) -> HttpResponse:
    bench = open_workbench(name)
    group, field = request.GET.get("group", ""), request.GET.get("field", "")
    if group and group not in bench.spec.rule_groups:
        return redirect(page_of(bench.definition.reference))
    problems = bench.problems()
    context = overview(bench, group, problems) | {
        "python_words": python_words(bench.source, bench.flow.libraries),
        "formula_words": formula_words(bench.flow, bench.source),
    }
    if target := bench.target.find(field):
        field = target.name
    if (target or bench.rule(group, field)) and not bench.spec.expert_routine:
        context["panel"] = Panel.of(bench, group, field, problems)
    return render(request, "workbench/transformations/page.html", context)


@require_POST
def apply_button(request: HttpRequest, name: str) -> HttpResponse:
    button: Any = request.POST.get("button")
    with refusals_shown(request), locked_catalog():
        if button not in BUTTONS:
            raise LoadlightError("There is no such button. Reload the page.")
        press(request, open_workbench(name), button)
    return redirect(page_of(Reference("transformations", name), group=request.POST.get("group", "")))


def press(request: HttpRequest, bench: Workbench, button: Button) -> None:
    """Saves what the button proposes, and says what that was."""
    ticked, pattern = request.POST.getlist("fields"), request.POST.get(button, "")
    proposal = propose(
        bench.flow, bench.spec, button, ticked, pattern, bench.objection_to, bench.stored_keys()
    )
    if proposal.changes:
        edited = bench.with_settings(**dict(proposal.transformation))
        edited.with_target_fields(proposal.target_fields).save(request.user.get_username())
    _report(request, BUTTONS[button], proposal)


@require_POST
def change_groups(request: HttpRequest, name: str) -> HttpResponse:
    group = request.POST.get("group", "").strip()
    with refusals_shown(request), locked_catalog():
        bench = open_workbench(name)
        if "delete" in request.POST:
            refuse_if_unseen(request, bench.definition)
            edited = bench.without_group(request.POST["delete"])
        else:
            edited = bench.with_group(group)
        edited.save(request.user.get_username())
    return redirect(page_of(Reference("transformations", name), group=group))


def _report(request: HttpRequest, label: str, proposal: Proposal) -> None:
    if proposal.changes:
        messages.success(request, _listed(f"{label} changed the draft:", proposal.changes))
    if proposal.skipped:
        messages.info(request, _listed(f"{label} left these alone:", proposal.skipped))
    elif not proposal.changes:
        messages.info(request, f"{label} changed nothing, as it fits no field.")


def _listed(heading: str, sentences: list[str]) -> str:
    more = len(sentences) - _SENTENCES_SHOWN
    return "\n".join([heading, *sentences[:_SENTENCES_SHOWN], *([f"And {more:,} more."] if more > 0 else [])])
