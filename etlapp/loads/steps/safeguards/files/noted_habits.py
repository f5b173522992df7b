"""Keeps how a request's files were written, for the later requests of its source."""

from etlapp.loads.models import Light, LoadRequest
from etlapp.loads.models.notes import Notes, has_note, note_column
from etlapp.loads.steps.context import Run
from etlcore.habits import Habits

_REMEMBERED_REQUESTS = 30


def note_habits(request: LoadRequest, habits: Habits) -> None:
    if habits != Habits():
        request.add_notes(Notes(habits=habits))
        request.save(update_fields=["bounds"])


def earlier_habits(run: Run) -> list[Habits]:
    """Those of its source's green requests, the latest first."""
    if not run.reads_files:
        return []
    green = LoadRequest.objects.filter(state__in=Light.GREEN.states, source=run.source_id, pk__lt=run.number)
    noted = green.filter(has_note(lambda notes: notes.habits), read__gt=0).order_by("-pk")
    habits = noted.values_list(note_column(lambda notes: notes.habits), flat=True)
    return [Habits(**each) for each in habits[:_REMEMBERED_REQUESTS]]
