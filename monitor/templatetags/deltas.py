"""The parts that deltas add to the pages of loads, requests and stores."""

from typing import Any

from django import template

from etlapp.loads import errands, stack
from etlapp.loads.models import Job, LoadMessage, LoadRequest, Phase, StackEntry, State
from etlapp.modeling import catalog
from etlapp.modeling.models import Definition
from etlapp.modeling.views.problems import shown
from etlcore.checks.review.load import review_load
from etlcore.definitions.flow import Reference

register = template.Library()

REQUESTS_NAMED = 20


@register.simple_tag
def stack_size(load: str) -> int:
    return stack.waiting(catalog.find("loads", load)).count()


@register.simple_tag
def waiting_in_stack(run: LoadRequest) -> int:
    """Of a repost, what is left in the whole stack."""
    if not run.rejected or run.is_open or not (run.load and run.load.active_id):
        return 0
    entries = StackEntry.objects.waiting()
    return (entries.filter(load=run.load) if run.mode == "repost" else entries.filter(request=run)).count()


@register.inclusion_tag("monitor/review.html")
def review_of(load: str) -> dict[str, Any]:
    flow = catalog.active_flow()
    return {
        "name": load,
        "is_delta": flow.loads[load].mode == "delta",
        "problems": shown(review_load(flow, load), Reference("loads", load)),
        "can_verify": flow.ends_of(load)[1] in flow.stores,
        "errand": errands.latest("verify", load),
    }


@register.inclusion_tag("monitor/store/activation.html")
def activation_of(store: Definition) -> dict[str, Any]:
    loaded = list(
        store.received_requests.filter(state=State.LOADED).order_by("pk").values_list("pk", flat=True)
    )
    if not loaded:
        return {}
    failures = LoadMessage.objects.filter(request=loaded[-1], phase=Phase.PUBLICATION, type="E", package=None)
    return {
        "store": store,
        "loaded": loaded[:REQUESTS_NAMED],
        "count": len(loaded),
        "is_running": Job.objects.filter(request__target=store, kind=Job.Kind.ACTIVATE).exists(),
        "failure": failures.last(),
    }
