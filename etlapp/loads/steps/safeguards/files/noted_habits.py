"""Keeps how a request's files were written, for the later requests of its source."""

from dataclasses import asdict

from etlapp.loads.models import Light, LoadRequest
from etlcore.sources.files.safeguards.habits import Habits

_NOTED = "habits"  # In a request's bounds.
_REMEMBERED_REQUESTS = 30


def note_habits(request: LoadRequest, habits: Habits) -> None:
    if habits != Habits():
        request.bounds = (request.bounds or {}) | {_NOTED: asdict(habits)}
        request.save(update_fields=["bounds"])


def earlier_habits(request: LoadRequest) -> list[Habits]:
    return _habits(source=request.source_id, pk__lt=request.pk) if request.reads_files else []


def present_habits(source: str) -> list[Habits]:
    """For a trial, which must read a file as the next request would."""
    return _habits(source__kind="sources", source__name=source)


def _habits(**conditions: object) -> list[Habits]:
    """Those of green requests, the latest first."""
    green = LoadRequest.objects.filter(state__in=Light.GREEN.states, **conditions)
    noted = green.filter(read__gt=0, bounds__has_key=_NOTED).order_by("-pk")[:_REMEMBERED_REQUESTS]
    return [Habits(**each) for each in noted.values_list(f"bounds__{_NOTED}", flat=True)]
