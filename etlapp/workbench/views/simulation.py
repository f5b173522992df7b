"""The page that simulates a load with its drafts."""

from contextlib import nullcontext
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from etlapp.loads import uploads
from etlapp.loads.dryruns.simulation import starting
from etlapp.loads.models import BackgroundTask
from etlapp.modeling.catalog import active_flow
from etlapp.modeling.drafts import read_draft
from etlapp.modeling.models import Definition
from etlapp.ui.finding import existing, open_workbench
from etlapp.ui.links import page_of
from etlapp.ui.query import asked_number
from etlapp.workbench.forms.simulation import SimulationForm
from etlcore.definitions.flow import Flow
from etlcore.definitions.loads import Load
from etlcore.errors import LoadlightError


def of_transformation(request: HttpRequest, name: str) -> HttpResponse:
    bench = open_workbench(name)
    loads = {load: spec for load, spec in bench.active.loads.items() if name in spec.transformation}
    return _page(request, bench.definition, loads, _reads_file(bench.flow, name))


def of_load(request: HttpRequest, name: str) -> HttpResponse:
    definition = get_object_or_404(existing(kind="loads", name=name))
    load = read_draft(definition).spec
    return _page(request, definition, {name: load}, _reads_file(active_flow(), load.transformation[0]))


def _reads_file(flow: Flow, transformation: str) -> bool:
    source = getattr(flow.transformations.get(transformation), "source", "")
    return source in flow.infosources or flow.reads_files(source)


def _page(
    request: HttpRequest, subject: Definition, loads: dict[str, Load], reads_file: bool
) -> HttpResponse:
    task = starting.Simulate.tasks().filter(pk=asked_number(request, "run")).first()
    earlier = starting.Simulate.of(task).settings if task else starting.Settings(records=1000)
    initial = vars(earlier) | {"records": str(earlier.records or "all"), "file": None, "keeps_file": True}
    form = (
        SimulationForm(request.POST, request.FILES)
        if request.method == "POST"
        else SimulationForm(initial=initial)
    )
    form.offer(loads, reads_file, earlier.file)
    refusal = ""
    if form.is_valid():
        try:
            started = _start(form.cleaned_data, subject, loads, earlier, request.user.get_username())
            return redirect(f"{request.path}?run={started.pk}")
        except LoadlightError as error:
            refusal = str(error)
    context = {"subject": subject, "back": page_of(subject.reference), "loads": loads, "form": form}
    return render(
        request,
        "workbench/simulation.html",
        context | {"task": None if form.is_bound else task, "refusal": refusal},
    )


def _start(
    chosen: dict[str, Any], subject: Definition, loads: dict[str, Load], earlier: starting.Settings, user: str
) -> BackgroundTask:
    upload, records = chosen.get("file"), chosen["records"] or "1000"
    earlier_file = earlier.file if chosen.get("keeps_file") else ""
    with uploads.kept(upload) if upload else nullcontext(earlier_file) as file:
        settings = starting.Settings(
            load=chosen.get("load") or next(iter(loads), ""),
            transformation="" if loads else subject.name,
            records=None if records == "all" else int(records),
            package=chosen["package"],
            is_full=chosen.get("is_full", False),
            file=str(file),
            may_substitute=True,
        )
        return starting.start(settings, user)
