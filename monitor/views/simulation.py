"""The page that simulates a load with its drafts."""

from contextlib import nullcontext
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from etlapp.loads.models import Errand
from etlapp.loads.simulation import starting
from etlapp.modeling.catalog import active_flow
from etlapp.modeling.drafts import read_draft
from etlapp.modeling.models import Definition
from etlapp.modeling.views.drafts import existing
from etlapp.modeling.views.links import page_of
from etlapp.modeling.views.overview import open_workbench
from etlcore.definitions.flow import Flow
from etlcore.definitions.loads import Load
from etlcore.errors import LoadlightError
from monitor import uploads

RECORDS = {"1000": "First 1,000", "10000": "First 10,000", "100000": "First 100,000", "all": "All"}


class SimulationForm(forms.Form):
    load = forms.ChoiceField(required=False)
    records = forms.ChoiceField(choices=RECORDS, required=False)
    package = forms.IntegerField(
        label="Package to show",
        min_value=1,
        max_value=10**9,
        required=False,
        widget=forms.NumberInput({"placeholder": "First with an error"}),
    )
    is_full = forms.BooleanField(label="Read the whole source, not the next delta", required=False)
    file = forms.FileField(label="Read another file", required=False, allow_empty_file=True)
    keeps_file = forms.BooleanField(required=False)

    def offer(self, loads: dict[str, Load], reads_file: bool, earlier_file: str) -> None:
        self.fields["load"].choices = [(name, name) for name in loads]  # type: ignore[attr-defined]
        self.fields["keeps_file"].label = f"Read {earlier_file.rpartition('/')[2]} again"
        offered = {
            "load": len(loads) > 1,
            "is_full": any(load.mode == "delta" for load in loads.values()),
            "file": reads_file,
            "keeps_file": earlier_file,
        }
        for name in (name for name, is_offered in offered.items() if not is_offered):
            del self.fields[name]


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
    return source in flow.infosources or getattr(flow.sources.get(source), "type", "") == "file"


def _page(
    request: HttpRequest, subject: Definition, loads: dict[str, Load], reads_file: bool
) -> HttpResponse:
    number = request.GET.get("run", "")
    runs = Errand.objects.filter(kind=starting.KIND)
    errand = runs.filter(pk=int(number)).first() if number.isdecimal() and len(number) < 10 else None
    earlier = starting.Settings(**errand.arguments["settings"]) if errand else starting.Settings(records=1000)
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
        "simulation/page.html",
        context | {"errand": None if form.is_bound else errand, "refusal": refusal},
    )


def _start(
    chosen: dict[str, Any], subject: Definition, loads: dict[str, Load], earlier: starting.Settings, user: str
) -> Errand:
    upload, records = chosen.get("file"), chosen["records"] or "1000"
    with (
        uploads.kept(upload)
        if upload
        else nullcontext(earlier.file if chosen.get("keeps_file") else "") as file
    ):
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
