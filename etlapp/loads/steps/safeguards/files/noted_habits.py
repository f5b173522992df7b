"""Keeps how a request's files were written, for the later requests of its source."""

from dataclasses import asdict

from etlapp.loads.models import Light, LoadRequest
from etlapp.loads.steps.context import Run
from etlcore.habits import Habits

_NOTED = "habits"  # In a request's bounds.
_REMEMBERED_REQUESTS = 30


def note_habits(request: LoadRequest, habits: Habits) -> None:
    if habits != Habits():
        request.bounds = (request.bounds or {}) | {_NOTED: asdict(habits)}
        request.save(update_fields=["bounds"])


def earlier_habits(run: Run) -> list[Habits]:
    """Those of its source's green requests, the latest first."""
    if not run.reads_files:
        return []
    green = LoadRequest.objects.filter(state__in=Light.GREEN.states, source=run.source_id, pk__lt=run.number)
    noted = green.filter(read__gt=0, bounds__has_key=_NOTED).order_by("-pk")[:_REMEMBERED_REQUESTS]
    return [Habits(**each) for each in noted.values_list(f"bounds__{_NOTED}", flat=True)]
