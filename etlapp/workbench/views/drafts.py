"""What can be done to the draft of any kind of object."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.defaultfilters import pluralize
from django.views.decorators.http import require_POST

from etlapp.access import audit
from etlapp.loads.outdated.activations import problems_of
from etlapp.modeling.activation import activate_draft, changes_of
from etlapp.modeling.catalog import active_flow
from etlapp.modeling.drafts import discard_draft, drop_replaced_draft, read_draft, restore_draft
from etlapp.modeling.kinds import describe
from etlapp.modeling.locking import locked_catalog
from etlapp.ui.editing.drafts import announce, refuse_if_unseen
from etlapp.ui.finding import existing
from etlapp.ui.links import form_of
from etlapp.ui.refusals import activation_refusals_shown, refusals_shown


@require_POST
def check(request: HttpRequest, pk: int) -> HttpResponse:
    definition = get_object_or_404(existing(pk=pk))
    problems = problems_of(changes_of(definition.reference, read_draft(definition), active_flow()))
    warnings = sum(problem.is_warning for problem in problems)
    errors = len(problems) - warnings
    level = messages.ERROR if errors else messages.WARNING if warnings else messages.SUCCESS
    found = f"{errors or 'no'} error{pluralize(errors)} and {warnings or 'no'} warning{pluralize(warnings)}"
    messages.add_message(request, level, f"The check found {found}, here and in all that uses this.")
    return redirect(form_of(definition.reference))


@require_POST
def activate(request: HttpRequest, pk: int) -> HttpResponse:
    with activation_refusals_shown(request), locked_catalog():
        definition = get_object_or_404(existing(pk=pk))
        if definition.active and not definition.has_draft:
            messages.info(request, f"Version {definition.active.number} is active, and there is no draft.")
        else:
            refuse_if_unseen(request, definition)
            announce(request, activate_draft(definition, request.user.get_username()))
    return redirect(form_of(definition.reference))


@require_POST
def discard(request: HttpRequest, pk: int) -> HttpResponse:
    with refusals_shown(request), locked_catalog():
        definition = get_object_or_404(existing(pk=pk, active__isnull=False))
        refuse_if_unseen(request, definition)
        discard_draft(definition, request.user.get_username())
        subject = describe(definition.reference)
        audit.record(audit.Action.DISCARD, request.user.get_username(), subject, "Draft discarded")
        messages.success(request, "The draft is discarded. This is the active version.")
    return redirect(form_of(definition.reference))


@require_POST
def restore_or_drop(request: HttpRequest, pk: int, replaced_pk: int) -> HttpResponse:
    with locked_catalog():
        definition = get_object_or_404(existing(pk=pk))
        replaced = definition.replaced_drafts.filter(pk=replaced_pk).first()
        if replaced and "restore" in request.POST:
            restore_draft(definition, replaced, request.user.get_username())
            messages.success(request, "The draft is restored. Activating it undoes what replaced it.")
        elif replaced:
            drop_replaced_draft(definition, replaced, request.user.get_username())
    return redirect(form_of(definition.reference))
