"""What chains and schedules add to the pages of others."""

from typing import Any

from django import template
from django.utils import timezone

from etlapp.loads.automation import schedules
from etlapp.loads.models import LoadRequest, StepRun
from etlapp.modeling import catalog
from monitor.views.schedules import outlook

MISSED_SHOWN = 5

register = template.Library()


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


@register.simple_tag
def chain_steps(request: LoadRequest) -> list[StepRun]:
    return list(request.chain_steps.select_related("run__chain"))
