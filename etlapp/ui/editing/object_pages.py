"""Listing, showing and saving objects that one form edits whole."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django_htmx.http import HttpResponseClientRedirect

from etlapp.loads.outdated.activations import problems_of
from etlapp.modeling.activation import activate_draft, changes_of
from etlapp.modeling.catalog import active_flow, active_versions
from etlapp.modeling.conflicts import fingerprint, refuse_if_stale
from etlapp.modeling.drafts import Draft, read_draft, save_draft
from etlapp.modeling.flowfiles.exporting import as_text
from etlapp.modeling.kinds import noun
from etlapp.modeling.locking import locked_catalog
from etlapp.modeling.models import Definition
from etlapp.modeling.objects.deleted import definition_for
from etlapp.modeling.objects.naming import require_free
from etlapp.modeling.objects.usage import uses_of
from etlapp.ui.editing.drafts import announce
from etlapp.ui.editing.editor_help import python_words
from etlapp.ui.editing.object_form import ObjectForm
from etlapp.ui.editing.saving import Feedback, answer, base_of, tell_saved
from etlapp.ui.finding import existing
from etlapp.ui.links import form_of, list_of, new_of, page_of
from etlapp.ui.problems import ShownProblem, shown
from etlapp.ui.refusals import activation_refusals_shown
from etlcore.definitions.flow import Flow, Reference
from etlcore.errors import LoadlightError

_TITLES = {
    "chains": "Chains",
    "conversions": "Conversion routines",
    "destinations": "Destinations",
    "infoobjects": "InfoObjects",
    "infosources": "InfoSources",
    "libraries": "Libraries",
    "loads": "Loads",
    "meanings": "Meanings",
    "sources": "Sources",
    "stores": "Stores",
}


def list_context(kind: str, form_class: type[ObjectForm]) -> dict[str, Any]:
    users = Counter(Reference(*need) for version in active_versions().values() for need in version.needs)
    rows = [
        {
            "definition": definition,
            "url": page_of(definition.reference),
            "cells": form_class.summary(read_draft(definition).spec),
            "users": users[definition.reference],
        }
        for definition in existing(kind=kind)
    ]
    return _about(kind, form_class) | {"rows": rows}


def edit(
    request: HttpRequest,
    kind: str,
    name: str | None,
    form_class: type[ObjectForm],
    template: str,
    more_context: Callable[[Flow], dict[str, Any]] = lambda flow: {},
) -> HttpResponse:
    definition = get_object_or_404(existing(kind=kind, name=name)) if name else None
    flow = active_flow()
    spec = read_draft(definition).spec if definition else None
    form = form_class(request.POST if request.method == "POST" else None, flow, spec)
    if form.is_bound:
        return _save(request, kind, definition, form)
    if not definition:
        form.start_from(request.GET)
    context = _about(kind, form_class) | {
        "definition": definition,
        "form": form,
        "feedback": Feedback(""),
        "python_words": python_words(libraries=flow.libraries, more=form.entries),
        **more_context(flow),
    }
    if definition and spec:
        context |= {
            "feedback": Feedback(fingerprint(as_text(spec.content())), _problems(definition, form)),
            "uses": uses_of(definition.reference),
        }
    return render(request, template, context)


def _about(kind: str, form: type[ObjectForm]) -> dict[str, Any]:
    return {
        "title": _TITLES[kind],
        "noun": noun(kind),
        "list_page": list_of(kind),
        "new_page": new_of(kind),
        "purpose": form.purpose,
        "symbol": form.icon,
        "columns": form.columns,
    }


def _save(request: HttpRequest, kind: str, definition: Definition | None, form: ObjectForm) -> HttpResponse:
    feedback = Feedback(base_of(request))
    if not form.is_valid():
        feedback.refuse_form(form)
        return answer(request, definition, feedback)
    user, spec = request.user.get_username(), form.result()
    activates = "activate" in request.POST
    try:
        with locked_catalog():
            saved = _current(definition, spec, feedback.base) if definition else _created(kind, form)
            save_draft(saved, Draft(spec), user)
            if activates:
                with activation_refusals_shown(request):
                    announce(request, activate_draft(saved, user))
    except LoadlightError as error:
        feedback.refuse(error)
        return answer(request, definition, feedback)
    for button, page in form.pages_after_saving.items():
        if button in request.POST:
            return tell_saved(HttpResponseClientRedirect(reverse(page, args=[saved.name])))
    if activates or not definition:
        saved.refresh_from_db()
        address_of = form_of if saved.has_draft else page_of
        return tell_saved(HttpResponseClientRedirect(address_of(saved.reference)))
    base = fingerprint(as_text(spec.content()))
    return answer(request, saved, Feedback(base, _problems(saved, form), is_saved=True))


def _current(definition: Definition, spec: Any, base: str) -> Definition:
    definition = get_object_or_404(existing(pk=definition.pk))
    saved = read_draft(definition).spec
    refuse_if_stale(base, as_text(saved.content()), as_text(spec.content()), definition.edited_by)
    return definition


def _created(kind: str, form: ObjectForm) -> Definition:
    reference = Reference(kind, form.cleaned_data["name"])
    try:
        require_free(reference)
    except LoadlightError as error:
        raise LoadlightError(f"Not saved. {error}") from error
    return definition_for(reference)


def _problems(definition: Definition, form: ObjectForm) -> list[ShownProblem]:
    reference = definition.reference
    editors = {(*reference, *keys): f"id_{field}" for keys, field in form.editors.items()}
    problems = problems_of(changes_of(reference, read_draft(definition), form.flow))
    return shown(problems, reference, editors)
