"""The extractor checker's page."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from etlapp.loads.dryruns.source_check import starting
from etlapp.loads.dryruns.source_check.starting import CheckSettings, CheckSource
from etlapp.loads.jobs import background
from etlapp.ui.finding import existing
from etlapp.ui.selections import OPTIONS
from etlapp.workbench.forms.sources.source_check import CheckForm
from etlcore.errors import LoadlightError


def check_source(request: HttpRequest, name: str) -> HttpResponse:
    """It reads the draft, so that an extractor can be tried before any load runs it."""
    source = get_object_or_404(existing(kind="sources", name=name))
    flow, task = starting.flow_with(source, uses_draft=True), CheckSource.latest(name)
    last = CheckSource.of(task) if task else None
    form = CheckForm(
        request.POST if request.method == "POST" else None,
        flow,
        name,
        last.settings if last else CheckSettings(),
    )
    if form.is_valid():
        try:
            user = request.user.get_username()
            starting.start(source, form.settings(), user, uses_draft=True)
        except LoadlightError as error:
            form.add_error(None, str(error))
        else:
            if task and task.user == user:
                background.cancel(task, user)  # If it still runs, nobody will look at it.
            return redirect("workbench:check_source", name)
    context = {
        "definition": source,
        "form": form,
        "task": task,
        "is_outdated": last and last.source.content() != flow.sources[name].content(),
        "field_names": list(flow.sources[name].fields),
        "options": OPTIONS.items(),
    }
    return render(request, "workbench/sources/check.html", context)
