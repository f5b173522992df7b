"""The lists and forms of the objects that one form edits whole."""

from collections import Counter
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django_htmx.http import HttpResponseClientRedirect

from etlapp.modeling.activation import activate_draft, changes_of, check_changes
from etlapp.modeling.catalog import active_flow, active_versions
from etlapp.modeling.conflicts import fingerprint, refuse_if_stale
from etlapp.modeling.drafts import Draft, read_draft, save_draft
from etlapp.modeling.kinds import noun
from etlapp.modeling.locking import locked_catalog
from etlapp.modeling.models import Definition
from etlapp.modeling.objects.deleted import definition_for
from etlapp.modeling.objects.naming import require_free
from etlapp.modeling.objects.usage import uses_of
from etlapp.ui.diff import as_text
from etlapp.ui.editor_help import python_words
from etlapp.ui.finding import existing
from etlapp.ui.links import form_of, list_of, page_of
from etlapp.ui.object_form import ObjectForm
from etlapp.ui.problems import ShownProblem, shown
from etlapp.ui.refusals import activation_refusals_shown
from etlapp.ui.saving import Feedback, answer, base_of, tell_saved
from etlapp.workbench.forms.chains import ChainForm
from etlapp.workbench.forms.conversions import ConversionForm
from etlapp.workbench.forms.infoobjects import InfoObjectForm
from etlapp.workbench.forms.loads import LoadForm
from etlapp.workbench.forms.meanings import MeaningForm
from etlapp.workbench.forms.rules.completions import builtin_conversions, formula_words
from etlapp.workbench.forms.sources.source import SourceForm
from etlapp.workbench.forms.targets import DestinationForm, InfoSourceForm, StoreForm
from etlapp.workbench.views.drafts import announce
from etlcore.definitions.flow import Flow, Reference
from etlcore.errors import LoadlightError
from routines.library_form import LibraryForm

FORMS: dict[str, type[ObjectForm]] = {
    "chains": ChainForm,
    "conversions": ConversionForm,
    "destinations": DestinationForm,
    "infoobjects": InfoObjectForm,
    "infosources": InfoSourceForm,
    "libraries": LibraryForm,
    "loads": LoadForm,
    "meanings": MeaningForm,
    "sources": SourceForm,
    "stores": StoreForm,
}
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


def object_list(request: HttpRequest, kind: str) -> HttpResponse:
    users = Counter(Reference(*need) for version in active_versions().values() for need in version.needs)
    rows = [
        {
            "definition": definition,
            "url": page_of(definition.reference),
            "cells": FORMS[kind].summary(read_draft(definition).spec),
            "users": users[definition.reference],
        }
        for definition in existing(kind=kind)
    ]
    builtin = builtin_conversions() if kind == "conversions" else None
    return render(
        request,
        [f"modeling/lists/{kind}.html", "modeling/objects.html"],
        _about(kind) | {"rows": rows, "builtin": builtin},
    )


def object_page(request: HttpRequest, kind: str, name: str | None = None) -> HttpResponse:
    definition = get_object_or_404(existing(kind=kind, name=name)) if name else None
    flow = active_flow()
    spec = read_draft(definition).spec if definition else None
    form = FORMS[kind](request.POST if request.method == "POST" else None, flow, spec)
    if form.is_bound:
        return _save(request, kind, definition, form)
    if not definition:
        form.start_from(request.GET)
    context = _about(kind) | {
        "definition": definition,
        "form": form,
        "feedback": Feedback(""),
        "python_words": python_words(libraries=flow.libraries, more=form.entries),
        "formula_words": formula_words(flow, None),
    }
    if definition and spec:
        context |= {
            "feedback": Feedback(fingerprint(as_text(spec.content())), _problems(definition, flow)),
            "uses": uses_of(definition.reference),
        }
    return render(request, f"modeling/forms/{kind}.html", context)


def _about(kind: str) -> dict[str, Any]:
    form = FORMS[kind]
    return {
        "title": _TITLES[kind],
        "noun": noun(kind),
        "list_page": list_of(kind),
        "new_page": f"modeling:new_{kind}",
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
    return answer(request, saved, Feedback(base, _problems(saved, form.flow), is_saved=True))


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


def _problems(definition: Definition, flow: Flow) -> list[ShownProblem]:
    reference = definition.reference
    editors = {(*reference, *keys): f"id_{field}" for keys, field in FORMS[reference.kind].editors.items()}
    problems = check_changes(changes_of(reference, read_draft(definition), flow))
    return shown(problems, reference, editors)
