from collections import Counter

from django.http import HttpRequest, HttpResponse

from etlapp.loads.models import Light
from etlapp.loads.outdated.active import Active
from etlapp.loads.outdated.status import out_of_date
from etlapp.loads.requests.finding.filters import last_requests
from etlapp.loads.requests.finding.lights import STATES_BY_LIGHT
from etlapp.ui.graphs.layout import lay_out
from etlapp.ui.live import live_page
from monitor.data_flow import data_flow
from monitor.looked_up import looked_up_stores

OUTDATED = "outdated"


def home(request: HttpRequest) -> HttpResponse:
    active = Active()
    marks = out_of_date(active=active)
    whole, unconnected = data_flow(active.flow, last_requests(), marks, looked_up_stores(active))
    light, wanted = request.GET.get("light", ""), request.GET.get("show", "").strip()
    counts = Counter(node.tone for node in whole.nodes) + Counter({OUTDATED: len(marks)})
    shown = whole
    if wanted:
        exact = [node.key for node in whole.nodes if node.title.casefold() == wanted.casefold()]
        shown = shown.through(
            exact or [n.key for n in whole.nodes if wanted.casefold() in n.title.casefold()]
        )
    if light:
        lit = (node for node in shown.nodes if node.tone == light or (light == OUTDATED and node.is_outdated))
        shown = shown.through([node.key for node in lit])
    lights = [(each, each.capitalize()) for each in STATES_BY_LIGHT]
    context = {
        "whole": whole,
        "drawing": lay_out(shown.nodes, shown.edges) if shown.nodes else None,
        "lights": [
            (*each, counts[each[0]])
            for each in [*lights, (OUTDATED, "Out of date"), ("neutral", "Never run")]
            if counts[each[0]]
        ],
        "light": light,
        "wanted": wanted,
        "has_lookups": any(each.is_dashed and each.target.startswith("loads/") for each in shown.edges),
        "unconnected": unconnected,
        "is_running": counts[Light.RUNNING],
    }
    return live_page(request, "monitor/home.html", context)
