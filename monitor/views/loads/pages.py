from typing import Any

from django import forms
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from etlapp.loads import uploads
from etlapp.loads.dryruns.verification import starting as verification
from etlapp.loads.error_stack import actions
from etlapp.loads.models import LoadRequest
from etlapp.loads.outdated.active import Active
from etlapp.loads.outdated.status import out_of_date
from etlapp.loads.requests import lifecycle
from etlapp.loads.requests.finding.filters import last_requests, listed
from etlapp.modeling import catalog
from etlapp.modeling.models import Definition
from etlapp.ui.finding import active_or_404
from etlapp.ui.live import live_page
from etlcore.definitions.flow import Flow, Reference
from etlcore.errors import LoadlightError
from etlcore.sources.files.records import matching_files
from etlcore.sources.files.spec import file_source
from monitor.views.loads.outdated import outdated_context

RECENT_REQUESTS = 10
FILES_NAMED = 5


class StartForm(forms.Form):
    file = forms.FileField(label="Read another file this time", required=False, allow_empty_file=True)


def load_list(request: HttpRequest) -> HttpResponse:
    active = Active()
    flow, last, marks = active.flow, last_requests(), out_of_date(active=active)
    loads = [
        _describe(flow, name) | {"last": last.get(name), "outdated": marks.get(name)}
        for name in active.load_names
    ]
    return live_page(request, "monitor/loads/list.html", {"loads": loads})


def load_page(request: HttpRequest, name: str) -> HttpResponse:
    """A POST starts a request."""
    flow = catalog.active_flow()
    if name not in flow.loads:
        raise Http404
    load = _describe(flow, name)
    source = file_source(flow, load["source"].name)
    form = StartForm(request.POST, request.FILES) if request.method == "POST" else StartForm()
    if source is None:
        del form.fields["file"]
    if form.is_valid():
        try:
            return redirect("monitor:request", _start(name, request.user.get_username(), form).pk)
        except LoadlightError as error:
            form.add_error(None, str(error))
    requests = listed(LoadRequest.objects.filter(load__name=name))
    names = load["spec"].transformation
    context = {
        "load": load,
        "form": form,
        "stacked": actions.waiting(active_or_404("loads", name)).count(),
        "drafts": Definition.objects.filter(kind="transformations", name__in=names, has_draft=True),
        "page": Paginator(requests, RECENT_REQUESTS).get_page(request.GET.get("page")),
        **outdated_context(request, name),
    }
    if source:
        files = matching_files(source) if source.path else []
        context |= {"source": source, "files": files[:FILES_NAMED], "more_files": len(files[FILES_NAMED:])}
    return render(request, "monitor/loads/page.html", context)


@require_POST
def verify(request: HttpRequest, name: str) -> HttpResponse:
    active_or_404("loads", name)
    last = verification.Verify.latest(name)
    if last is None or not last.is_open:
        verification.start(name, request.user.get_username())
    return redirect(reverse("monitor:load", args=[name]) + "#verification")


def _start(name: str, user: str, form: StartForm) -> LoadRequest:
    upload = form.cleaned_data.get("file")
    if upload is None:
        return lifecycle.start_request(name, user)
    with uploads.kept(upload) as path:
        return lifecycle.start_request(name, user, path)


def _describe(flow: Flow, name: str) -> dict[str, Any]:
    source, target = map(flow.find_structure, flow.ends_of(name))
    spec = flow.loads[name]
    transformations = [Reference("transformations", each) for each in spec.transformation]
    return {
        "name": name,
        "spec": spec,
        "source": source,
        "target": target,
        "transformations": transformations,
    }
