"""Copying, renaming and deleting an object of any kind."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from etlapp.loads.requests.objects import in_use, removal, renaming
from etlapp.modeling.kinds import describe, noun
from etlapp.modeling.locking import locked_catalog
from etlapp.modeling.models import Definition
from etlapp.modeling.objects import naming
from etlapp.modeling.objects.usage import uses_of
from etlapp.ui.finding import existing
from etlapp.ui.links import form_of, list_of, page_for
from etlapp.ui.problems import place_of
from etlcore.checks.names import MAX_NAME_LENGTH
from etlcore.definitions.flow import Reference
from etlcore.errors import LoadlightError


class NameForm(forms.Form):
    name = forms.CharField(
        label="New name", max_length=MAX_NAME_LENGTH, widget=forms.TextInput({"autofocus": True})
    )


def copy_object(request: HttpRequest, kind: str, name: str) -> HttpResponse:
    definition = get_object_or_404(existing(kind=kind, name=name))
    form = NameForm(request.POST if request.method == "POST" else None, initial={"name": f"{name}_copy"})
    if form.is_valid():
        try:
            with locked_catalog():
                definition.refresh_from_db()
                copy = naming.copy(definition, form.cleaned_data["name"], request.user.get_username())
        except LoadlightError as error:
            form.add_error("name", str(error))
        else:
            next_step = " Activate it when it is as you want it." if copy.has_draft else ""
            messages.success(request, f"This is a copy of {name}.{next_step}")
            return redirect(form_of(copy.reference))
    return render(request, "workbench/objects/copy.html", _about(definition) | {"form": form})


def rename_object(request: HttpRequest, kind: str, name: str) -> HttpResponse:
    definition = get_object_or_404(existing(kind=kind, name=name))
    form = NameForm(request.POST if request.method == "POST" else None, initial={"name": name})
    if form.is_valid():
        try:
            versions = renaming.rename(definition, form.cleaned_data["name"], request.user.get_username())
        except LoadlightError as error:
            form.add_error("name", str(error))
        else:
            definition.refresh_from_db()
            others = ", ".join(describe(version.definition.reference) for version in versions[1:])
            followed = f" Activated with the new name: {others}." if others else ""
            messages.success(request, f"Renamed {name} to {definition.name}.{followed}")
            return redirect(page_for(definition))
    lines = [
        (Reference(*map(str, line.path[:2])), *place_of(line.path, line.line), line.text)
        for line in naming.lines_naming(definition.reference)
    ]
    context = _about(definition) | _ties(definition) | {"form": form, "lines": lines}
    return render(request, "workbench/objects/rename.html", context)


def delete_object(request: HttpRequest, kind: str, name: str) -> HttpResponse:
    definition, refusal = get_object_or_404(existing(kind=kind, name=name)), ""
    if request.method == "POST":
        try:
            removal.remove(definition, request.user.get_username(), request.POST.get("confirmed", ""))
        except LoadlightError as error:
            refusal = str(error)
        else:
            messages.success(request, f"Deleted {describe(definition.reference)}.")
            return redirect(list_of(kind))
    context = _about(definition) | _ties(definition) | {"loss": removal.loss_of(definition)}
    return render(request, "workbench/objects/delete.html", context | {"refusal": refusal})


def _about(definition: Definition) -> dict[str, Any]:
    return {"definition": definition, "noun": noun(definition.kind), "back": page_for(definition)}


def _ties(definition: Definition) -> dict[str, Any]:
    requests = in_use.unfinished_requests(definition)
    return {
        "uses": uses_of(definition.reference),
        "unfinished": [(request, in_use.remedy_for(request)) for request in requests],
        "open_runs": in_use.open_runs(definition),
    }
