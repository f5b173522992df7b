from typing import Any

from django import template

from etlapp.loads.deltas import DeltaLoad
from etlapp.loads.triggers import has_trigger_delta
from etlcore.extraction.delta import intervals
from etlcore.settlement.effect import effect_of
from monitor.views.pointers import pointer_context

register = template.Library()

LATEST_MOVES = 5
_UNITS = {"date": "day", "timestamp": "second", "number": ""}


@register.inclusion_tag("monitor/pointer/card.html")
def pointer_card(name: str) -> dict[str, Any]:
    load = DeltaLoad(name)
    source = load.flow.sources.get(load.source)
    context = pointer_context(load, LATEST_MOVES) | {"has_triggers": has_trigger_delta(source)}
    if (delta := getattr(source, "delta", None)) and delta.type in _UNITS:
        lower, upper = intervals(delta, effect_of(load.flow, name).accumulates)
        context |= {"generic": delta, "lower": lower, "upper": upper, "unit": _UNITS[delta.type]}
    return context
