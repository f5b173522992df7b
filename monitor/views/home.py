from collections import Counter

from django.http import HttpRequest, HttpResponse

from etlapp.loads.models import Light
from etlapp.loads.requests.finding.filters import last_requests
from etlapp.loads.requests.finding.lights import STATES_BY_LIGHT
from etlapp.modeling import catalog
from etlapp.ui.graphs.layout import lay_out
from etlapp.ui.live import live_page
from monitor.data_flow import data_flow


def home(request: HttpRequest) -> HttpResponse:
    flow = catalog.active_flow()
    whole, unconnected = data_flow(flow, last_requests())
    light, wanted = request.GET.get("light", ""), request.GET.get("show", "").strip()
    counts = Counter(node.tone for node in whole.nodes)
    shown = whole
    if wanted:
        exact = [node.key for node in whole.nodes if node.title.casefold() == wanted.casefold()]
        shown = shown.through(
            exact or [n.key for n in whole.nodes if wanted.casefold() in n.title.casefold()]
        )
    if light:
        shown = shown.through([node.key for node in shown.nodes if node.tone == light])
    lights = [(each, each.capitalize()) for each in STATES_BY_LIGHT]
    context = {
        "whole": whole,
        "drawing": lay_out(shown.nodes, shown.edges) if shown.nodes else None,
        "lights": [
            (*each, counts[each[0]]) for each in [*lights, ("neutral", "Never run")] if counts[each[0]]
        ],
        "light": light,
        "wanted": wanted,
        "unconnected": unconnected,
        "is_running": counts[Light.RUNNING],
    }
    return live_page(request, "monitor/home.html", context)
