from collections.abc import Sequence
from typing import Any, cast

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html_join

from etlapp.loads.jobs import workers
from etlapp.loads.models import Light, LoadRequest, State
from etlapp.loads.outdated.status import out_of_date
from etlapp.loads.requests.finding.filters import PAGE_SIZE, PageFilter, listed
from etlapp.loads.requests.finding.lights import TAKEN_OUT
from etlapp.modeling.models import Definition
from etlapp.ui.live import live_page

WORKLIST_SIZE = 5
LIGHTS = {
    Light.RED: "Nothing published",
    Light.YELLOW: "Held or waiting",
    Light.RUNNING: "Queued or at work",
    Light.GREEN: "Loaded",
}


def request_list(request: HttpRequest) -> HttpResponse:
    form = PageFilter(request.GET)
    found = form.found()
    context: dict[str, Any] = {
        "form": form,
        "load_options": _load_options(form.cleaned_data.get("load", "")),
        "light": form.cleaned_data.get("light"),
        "lights": [(each.value, found.of_light(each), meaning) for each, meaning in LIGHTS.items()],
        "taken_out": [(each, found.of_light(each)) for each in TAKEN_OUT if found.of_light(each)],
        "page": Paginator(cast(Sequence[LoadRequest], found), PAGE_SIZE).get_page(request.GET.get("page")),
        "workers": workers.alive(),
        # A search through all message texts is too dear to repeat often.
        "poll_seconds": 30 if form.cleaned_data.get("message") else 2,
    }
    return live_page(
        request, "monitor/requests/list.html", context | ({} if form.has_changed() else _worklist())
    )


def _load_options(chosen: str) -> str:
    """Django's widget renders two templates for each option, and this page is polled."""
    names = Definition.objects.filter(kind="loads").values_list("name", flat=True)
    options = ((name, " selected" if name == chosen else "") for name in names)
    return format_html_join("", '<option value="{0}"{1}>{0}</option>', options)


def _worklist() -> dict[str, Any]:
    held = LoadRequest.objects.filter(state=State.HELD)
    marks = sorted(out_of_date().values(), key=lambda mark: mark.since)
    return {
        "worklist": list(listed(held).order_by("pk")[:WORKLIST_SIZE]),
        "held_count": held.count(),
        "outdated": marks[:WORKLIST_SIZE],
        "outdated_count": len(marks),
    }
