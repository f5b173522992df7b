"""The cards on the pages of loads, chains and stores. Each fetches what it shows."""

from typing import Any

from django import template
from django.utils import timezone

from etlapp.automation import schedules
from etlapp.loads.dryruns.verification.starting import Verify, objection
from etlapp.loads.models import Job, LoadMessage, Phase, State
from etlapp.loads.requests.pointers.actions import DeltaLoad
from etlapp.loads.requests.pointers.triggers import has_trigger_delta
from etlapp.modeling import catalog
from etlapp.modeling.models import Definition
from etlapp.ui.problems import shown
from etlcore.checks.review.load import review_load
from etlcore.definitions.flow import Reference
from etlcore.sources.generic_delta import intervals
from etlcore.transform.effect import effect_of
from etlcore.transform.proposals import matched_without_rule
from monitor import verdicts
from monitor.views.loads.pointers import pointer_context
from monitor.views.schedules import outlook

register = template.Library()
register.filter("changes_since", verdicts.changes_since)
register.filter("unfetched", verdicts.unfetched)

LATEST_MOVES = 5
MISSED_SHOWN = 5
REQUESTS_NAMED = 20
_UNITS = {"date": "day", "timestamp": "second", "number": ""}


@register.inclusion_tag("monitor/loads/pointer/card.html")
def pointer_card(name: str) -> dict[str, Any]:
    load = DeltaLoad(name)
    source = load.flow.sources.get(load.source)
    context = pointer_context(load, LATEST_MOVES) | {"has_triggers": has_trigger_delta(source)}
    if source and (delta := source.delta) and delta.type in _UNITS:
        lower, upper = intervals(delta, effect_of(load.flow, name).accumulates)
        context |= {"generic": delta, "lower": lower, "upper": upper, "unit": _UNITS[delta.type]}
    return context


@register.inclusion_tag("monitor/loads/review.html")
def review_of(load: str) -> dict[str, Any]:
    flow = catalog.active_flow()
    return {
        "name": load,
        "is_delta": flow.loads[load].mode == "delta",
        "problems": shown(review_load(flow, load), Reference("loads", load)),
        "unfilled": [
            (Reference("transformations", name), fields)
            for name in flow.loads[load].transformation
            if (fields := matched_without_rule(flow, name))
        ],
        "objection": objection(flow, load),
        "task": Verify.latest(load),
    }


@register.inclusion_tag("monitor/schedules/card.html")
def schedule_card(kind: str, name: str) -> dict[str, Any]:
    timetable = schedules.timetable_of(catalog.find(kind, name))
    return (outlook(timetable.schedule) if timetable.schedule else {}) | {
        "kind": kind,
        "name": name,
        "timetable": timetable,
        "is_overdue": timetable.next_at and timezone.now() - timetable.next_at > schedules.GRACE,
        "missed": timetable.missed.order_by("-pk")[:MISSED_SHOWN],
    }


@register.inclusion_tag("monitor/stores/activation.html")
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
