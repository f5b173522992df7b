"""From a file or a table to a load that can run: choose it, look over the proposal, and create it all."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from etlapp.loads import uploads
from etlapp.loads.dryruns.source_check.starting import ProposeSource
from etlapp.loads.jobs import background
from etlapp.modeling.catalog import active_flow
from etlapp.modeling.connections import resolve
from etlapp.modeling.kinds import describe
from etlapp.modeling.objects import new_flows
from etlapp.workbench.forms.sources.file import upload_proof
from etlapp.workbench.forms.sources.file_review import FileReview
from etlapp.workbench.forms.sources.new_flow import PathForm, ReviewForm, TableForm, UploadForm
from etlapp.workbench.forms.sources.source import SourceForm
from etlcore.definitions.flow import Flow
from etlcore.errors import DefinitionError, LoadlightError, Problem
from etlcore.sources.files.spec import FileSource
from etlcore.sources.sql.spec import SqlSource

MAX_PROBLEMS_SHOWN = 10


def choose(request: HttpRequest) -> HttpResponse:
    flow, way = active_flow(), request.POST.get("way")
    upload = UploadForm(request.POST, request.FILES) if way == "upload" else UploadForm()
    path = PathForm(request.POST if way == "path" else None)
    table = TableForm(request.POST if way == "table" else None, flow)
    if upload.is_valid():
        with uploads.kept(upload.cleaned_data["file"]) as kept:
            return _start(request, FileSource(type="file", path=str(kept), fields={}))
    if path.is_valid():
        return _start(request, FileSource(type="file", fields={}, **path.cleaned_data))
    if table.is_valid():
        return _start(request, SqlSource(type="sql", fields={}, **table.cleaned_data))
    context = {"upload": upload, "path": path, "table": table if flow.connections else None}
    return render(request, "workbench/sources/choose.html", context)


def table_choices(request: HttpRequest) -> HttpResponse:
    from etlcore.sources.sql.preview import table_names

    name, connections = request.GET.get("connection", ""), active_flow().connections
    try:
        context: dict[str, Any] = {
            "tables": table_names(resolve(name, connections[name])) if name in connections else []
        }
    except LoadlightError as error:
        context = {"error": str(error)}
    return render(request, "workbench/sources/tables.html", context)


def review(request: HttpRequest, number: int) -> HttpResponse:
    if "HX-Request" in request.headers:  # The proposal that the page waited for has come.
        return HttpResponseClientRefresh()
    task = get_object_or_404(ProposeSource.tasks(), pk=number)
    arguments = ProposeSource.of(task)
    if task.result and not task.result.keys() & {"proposed", "questions"}:  # Of an earlier release.
        return _propose(request, arguments)
    if arguments.source.kind.reads_files:
        return _review_file(request, FileReview(task, request.POST or None))
    source, form = SqlSource.model_validate(arguments.source), None
    if task.result:
        form = ReviewForm(request.POST or None, active_flow(), source, task.result)
    if form and form.is_valid():
        name, table = form.cleaned_data["name"], form.cleaned_data["field_table"]
        fields = {field: spec.outside_a_file() for field, spec in table.fields.items()}
        source = source.model_copy(update={"fields": fields, "key": table.key})
        is_alone = "only_source" in request.POST
        flow = Flow(sources={name: source}) if is_alone else new_flows.whole_flow(name, source, table.key)
        if response := _create(request, form, flow):
            return response
    context = {"task": task, "result": task.result, "title": source.table, "form": form}
    return render(request, "workbench/sources/review.html", context)


def _review_file(request: HttpRequest, review: FileReview) -> HttpResponse:
    step = review.step()
    if isinstance(step, ProposeSource):
        return _propose(request, step)
    if step and review.form and (response := _create(request, review.form, step)):
        return response
    return render(request, "workbench/sources/review.html", review.context())


@require_POST
def upload_source_file(request: HttpRequest) -> HttpResponse:
    """For a source's form, whose path it replaces."""
    upload = UploadForm(request.POST, request.FILES)
    if not upload.is_valid():
        return HttpResponse(status=204)
    form = SourceForm(None, active_flow(), None)
    with uploads.kept(upload.cleaned_data["file"]) as kept:
        form.initial = {"path": str(kept), "upload": upload_proof(str(kept))}
    return render(request, "workbench/forms/sources/path.html", {"form": form})


def _start(request: HttpRequest, source: FileSource | SqlSource) -> HttpResponse:
    return _propose(request, ProposeSource(source=source))


def _propose(request: HttpRequest, arguments: ProposeSource) -> HttpResponse:
    task = background.start(arguments, request.user.get_username())
    return redirect("workbench:review_flow", task.pk)


def _create(request: HttpRequest, form: ReviewForm, flow: Flow) -> HttpResponse | None:
    try:
        new_flows.create(flow, request.user.get_username())
    except DefinitionError as error:
        for text in _worded(error.problems):
            form.add_error(None, text)
        return None
    except LoadlightError as error:
        form.add_error("name", str(error))
        return None
    made = ", ".join(map(describe, flow.references()))
    messages.success(request, f"Created and activated: {made}.")
    if flow.loads:
        return redirect("monitor:load", *flow.loads)
    return redirect("workbench:source", *flow.sources)


def _worded(problems: list[Problem]) -> list[str]:
    """A fault in a field or in the name shows in every object that is made from it. Once is enough."""
    errors = [problem for problem in problems if not problem.is_warning]
    first = [problem for problem in errors if problem.path[:2] == errors[0].path[:2]]
    texts = (
        f"Field {p.path[3]}: {p.text}" if p.path[2:3] == ("fields",) and p.path[3:] else p.text for p in first
    )
    return list(texts)[:MAX_PROBLEMS_SHOWN]
