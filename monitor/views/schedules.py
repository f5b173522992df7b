from datetime import datetime
from itertools import islice
from typing import Any
from zoneinfo import ZoneInfo

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from etlapp.automation import schedules
from etlapp.modeling.models import Definition
from etlapp.modeling.objects.scheduling import set_schedule
from etlapp.ui.finding import active_of
from etlapp.ui.refusals import refusals_shown
from etlcore.checks.schedules import time_zones
from etlcore.definitions.cron import in_words, times_after
from etlcore.definitions.schedules import Schedule
from monitor.forms.schedules import ScheduleForm

TIMES_SHOWN = 5
_PAGES = {"loads": "monitor:load", "chains": "monitor:chain"}


def outlook(schedule: Schedule) -> dict[str, Any]:
    zone = ZoneInfo(schedule.time_zone)
    times = islice(times_after(schedule, timezone.now()), TIMES_SHOWN)
    return {"schedule": schedule, "words": in_words(schedule), "times": [_written(t, zone) for t in times]}


def edit(request: HttpRequest, kind: str, name: str) -> HttpResponse:
    definition = _find(kind, name)
    current = schedules.timetable_of(definition).schedule
    initial = dict(current or Schedule(cron="0 2 * * *", time_zone=timezone.get_current_timezone_name()))
    form = ScheduleForm(request.POST if request.method == "POST" else initial)
    removes = "remove" in request.POST
    if request.method == "POST" and (removes or form.is_valid()):
        with refusals_shown(request):
            set_schedule(
                definition.reference, None if removes else form.schedule, request.user.get_username()
            )
            schedules.timetable_of(definition)
            messages.success(request, "The schedule is removed." if removes else "The schedule is saved.")
            return redirect(_PAGES[kind], name)
    context = {"definition": definition, "form": form, "current": current, "time_zones": time_zones()}
    context |= outlook(form.schedule) if form.is_valid() else {}
    return render(request, "monitor/schedules/form.html", context | {"back": _PAGES[kind]})


def preview(request: HttpRequest) -> HttpResponse:
    form = ScheduleForm(request.GET)
    return render(
        request,
        "monitor/schedules/outlook.html",
        outlook(form.schedule) if form.is_valid() else {"faults": form.errors},
    )


@require_POST
def pause(request: HttpRequest, kind: str, name: str) -> HttpResponse:
    schedules.pause(_find(kind, name), request.user.get_username())
    return redirect(_PAGES[kind], name)


@require_POST
def resume(request: HttpRequest, kind: str, name: str) -> HttpResponse:
    schedules.resume(_find(kind, name))
    return redirect(_PAGES[kind], name)


def _find(kind: str, name: str) -> Definition:
    return get_object_or_404(active_of(kind), kind__in=_PAGES, name=name)


def _written(time: datetime, zone: ZoneInfo) -> str:
    return f"{time.astimezone(zone):%a %Y-%m-%d %H:%M %Z}"
