"""Keeps how a request's files were written, for the later requests of its source."""

from dataclasses import asdict

from etlapp.loads.models import Light, LoadRequest
from etlcore.definitions.sources import FileSource
from etlcore.habits import Habits

_NOTED = "habits"  # In a request's bounds.
_REMEMBERED_REQUESTS = 30


def note_habits(request: LoadRequest, habits: Habits) -> None:
    if habits != Habits():
        request.bounds = (request.bounds or {}) | {_NOTED: asdict(habits)}
        request.save(update_fields=["bounds"])


def earlier_habits(request: LoadRequest) -> list[Habits]:
    """Those of green requests, the latest first."""
    if not isinstance(request.plan.flow.sources.get(request.source_name), FileSource):
        return []
    green = LoadRequest.objects.filter(source=request.source_id, state__in=Light.GREEN.states)
    noted = green.filter(pk__lt=request.pk, read__gt=0, bounds__has_key=_NOTED).order_by("-pk")
    return [
        Habits(**each) for each in noted.values_list(f"bounds__{_NOTED}", flat=True)[:_REMEMBERED_REQUESTS]
    ]
