"""The pages of connections. They have no drafts: saving activates."""

from collections import Counter

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django_htmx.http import HttpResponseClientRedirect

from etlapp.modeling.activation import activate_flow
from etlapp.modeling.catalog import active_versions, flow_of
from etlapp.modeling.connections import has_password, resolve
from etlapp.modeling.locking import locked_catalog
from etlapp.modeling.objects.usage import uses_of
from etlapp.ui.editing.saving import tell_saved
from etlapp.ui.finding import active_of, active_or_404
from etlapp.ui.links import page_of
from etlapp.workbench.forms.connections import ConnectionForm
from etlcore.definitions.connections import Connection
from etlcore.definitions.flow import Flow, Reference
from etlcore.errors import DefinitionError, LoadlightError


def connection_list(request: HttpRequest) -> HttpResponse:
    versions = active_versions()
    users = Counter(name for each in versions.values() for kind, name in each.needs if kind == "connections")
    flow = flow_of(version for reference, version in versions.items() if reference.kind == "connections")
    rows = [
        {"name": name, "spec": spec, "has_password": has_password(name, spec.url), "users": users[name]}
        for name, spec in sorted(flow.connections.items(), key=lambda entry: entry[0].casefold())
    ]
    return render(request, "workbench/connections/list.html", {"rows": rows})


def connection_page(request: HttpRequest, name: str = "") -> HttpResponse:
    definition = active_or_404("connections", name) if name else None
    spec = Connection.model_validate(definition.active.content) if definition and definition.active else None
    if request.method != "POST":
        context = {
            "definition": definition,
            "form": ConnectionForm(None, name, spec),
            "uses": uses_of(definition.reference) if definition else [],
        }
        return render(request, "workbench/connections/page.html", context)
    form, is_test = ConnectionForm(request.POST, name, spec), "test" in request.POST
    if is_test:
        form.fields.pop("name", None)
    if not form.is_valid():
        labels = {field.name: f"{field.label}: " for field in form}
        faults = (labels.get(key, "") + str(text) for key, texts in form.errors.items() for text in texts)
        return _answer(request, "red", "\n".join(faults))
    try:
        return _test(request, name or "new", form) if is_test else _save(request, name, form)
    except DefinitionError as error:
        return _answer(request, "red", "\n".join(problem.text for problem in error.problems))
    except LoadlightError as error:
        return _answer(request, "red", str(error))


def _test(request: HttpRequest, name: str, form: ConnectionForm) -> HttpResponse:
    from etlcore.databases.engines import server_version

    return _answer(request, "green", f"Connected to {server_version(resolve(name, form.result()))}.")


def _save(request: HttpRequest, present_name: str, form: ConnectionForm) -> HttpResponse:
    name = present_name or form.cleaned_data["name"]
    with locked_catalog():
        stored = active_of("connections").filter(name=name).first()
        if stored and not present_name:
            raise LoadlightError(f'There is a connection "{name}" already. Choose another name.')
        if present_name and not (stored and request.POST.get("revision") == str(stored.revision)):
            raise LoadlightError("Somebody has changed this connection since the page was shown. Reload it.")
        activation = activate_flow(Flow(connections={name: form.result()}), request.user.get_username())
    messages.success(request, f'Saved connection "{name}".')
    for warning in activation.warnings:
        if warning.path[0] == "connections":
            messages.warning(request, warning.text)
    return tell_saved(HttpResponseClientRedirect(page_of(Reference("connections", name))))


def _answer(request: HttpRequest, tone: str, text: str) -> HttpResponse:
    return render(request, "workbench/connections/answer.html", {"tone": tone, "text": text})
