from typing import Any

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse

from etlapp.loads import workers
from etlapp.loads.models import Light, LoadRequest, State
from etlapp.modeling.models import Definition
from monitor.overview import PAGE_SIZE, RequestFilter, listed
from monitor.views.live import live_page

WORKLIST_SIZE = 5
LIGHTS = {
    Light.RED: "Nothing published",
    Light.YELLOW: "Held or waiting",
    Light.RUNNING: "Queued or at work",
    Light.GREEN: "Loaded",
}


def request_list(request: HttpRequest) -> HttpResponse:
    form = RequestFilter(request.GET)
    found = form.found()
    form.fields["load"].widget.choices = _load_choices()
    context = {
        "form": form,
        "light": form.cleaned_data.get("light"),
        "lights": [(each.value, found.of_light(each), meaning) for each, meaning in LIGHTS.items()],
        "page": Paginator(found, PAGE_SIZE).get_page(request.GET.get("page")),
        "workers": workers.alive(),
        # A search through all message texts is too dear to repeat often.
        "poll_seconds": 30 if form.cleaned_data.get("message") else 2,
    }
    return live_page(request, "monitor/requests.html", context | ({} if form.has_changed() else _worklist()))


def _load_choices() -> list[tuple[str, str]]:
    return [("", "All loads"), *Definition.objects.filter(kind="loads").values_list("name", "name")]


def _worklist() -> dict[str, Any]:
    held = LoadRequest.objects.filter(state=State.HELD)
    return {"worklist": list(listed(held).order_by("pk")[:WORKLIST_SIZE]), "held_count": held.count()}
