"""The sample's bar, and the values of rules on the sample."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from etlapp.access.roles import MissingRoleError
from etlapp.loads.dryruns.samples import kept
from etlapp.loads.jobs import workers
from etlapp.ui.editing.samples import asked_sample, asker
from etlapp.ui.finding import open_workbench
from etlapp.workbench.views.transformations.rules import posted_form
from etlapp.workbench.views.transformations.sample_values import SampleValues
from etlcore.dryruns.simulation.plans import origin_of
from etlcore.errors import LoadlightError

RECORDS_IN_PANEL = 5


@require_POST
def sample_bar(request: HttpRequest, name: str) -> HttpResponse:
    """Takes the sample if there is none. For the table of rules, it brings one record's values too."""
    bench = open_workbench(name)
    context: dict[str, Any] = {}
    try:
        context["sample"] = sample = asked_sample(request, bench)
        context["takes_file"] = bench.flow.reads_files(sample.source)
        context["is_waiting"] = sample.is_being_taken
        if sample.taken and "values" in request.POST:
            values = SampleValues(bench, request.POST.get("group", ""), sample.taken, *asker(request))
            if values.count:
                record = _record(request, values.count)
                context |= {
                    "record": record,
                    "about": values.about(record),
                    "cells": values.of_all_rules(record),
                }
            context |= {"values": values, "is_waiting": sample.is_being_taken or values.is_waiting}
    except (LoadlightError, MissingRoleError) as error:  # The page asks by itself, so it is no 403.
        context["refusal"] = str(error)
    context["lacks_workers"] = context.get("is_waiting") and not workers.alive()
    return render(request, "workbench/transformations/sample_bar.html", context)


@require_POST
def rule_sample(request: HttpRequest, name: str) -> HttpResponse:
    """The values of the rule as it stands in the panel, saved or not."""
    bench, group = open_workbench(name), request.GET.get("group", "")
    field = bench.target.find(request.GET.get("field", ""))
    context: dict[str, Any] = {"url": request.get_full_path()}
    try:
        taken = kept.find_sample(bench.flow, origin_of(bench.flow, name)).taken
        if not (field and taken):
            return HttpResponse()  # The sample's bar says why.
        form = posted_form(request, bench, field)
        if not form.is_valid():
            raise LoadlightError("Complete the rule to see its values.")
        edited = form.result(group)
        context["values"] = values = SampleValues(edited, group, taken, *asker(request))
        if values.count:
            first = _record(request, values.count)
            records = range(first, min(first + RECORDS_IN_PANEL, values.count + 1))
            context["cells"] = values.of_rule(edited.target[field.name], form.rule(), records)
    except (LoadlightError, MissingRoleError) as error:
        context["refusal"] = str(error)
    return render(request, "workbench/transformations/rule_sample.html", context)


def _record(request: HttpRequest, count: int) -> int:
    """Stepping past either end comes round."""
    wanted = request.POST.get("record") or request.POST.get("shown", "")
    return (int(wanted) - 1) % count + 1 if wanted.isdecimal() and len(wanted) < 10 else 1
