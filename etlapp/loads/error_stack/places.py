"""Where each stack entry stands among its load's records."""

from collections.abc import Collection, Mapping, Sequence

from django.db import connection

from etlapp.loads import bulk
from etlapp.loads.locking import needs_exclusive
from etlapp.loads.models import EarlierReading, LoadRequest, StackEntry, State
from etlapp.loads.models.notes import Notes

PLACE = ["request_id", "sequence", "position", "file", "line"]


@needs_exclusive
def move_entries(places: Mapping[int, Sequence[object]]) -> None:
    """For entries whose records were met again. Each gets its new PLACE, and its old one is kept."""
    columns = ", ".join(map(connection.ops.quote_name, PLACE))
    with connection.cursor() as cursor:
        cursor.executemany(
            f"INSERT INTO {EarlierReading._meta.db_table} (entry_id, {columns}) "
            f"SELECT id, {columns} FROM {StackEntry._meta.db_table} WHERE id = %s",
            [(pk,) for pk in places],
        )
    bulk.update(StackEntry, PLACE, ((*place, pk) for pk, place in places.items()))


@needs_exclusive
def return_entries(undo: LoadRequest) -> None:
    """Those that the undone request had loaded or superseded wait again, unless a snapshot has followed."""
    undone = undo.undoes
    assert undone
    later = LoadRequest.objects.filter(
        load=undone.load_id, pk__gt=undone.pk, mode="snapshot", state=State.PUBLISHED
    )
    if not later.exists():
        undo.add_notes(Notes(returned_entries=list(undone.taken_entries.values_list("pk", flat=True))))
        take_back([undone])


@needs_exclusive
def take_again(undo: LoadRequest) -> None:
    """For an undo that is being deleted."""
    bulk.update(StackEntry, ["taken_by_id"], ((undo.undoes_id, pk) for pk in undo.notes.returned_entries))


@needs_exclusive
def take_back(requests: Collection[LoadRequest]) -> None:
    """Leaves the stacks as if these requests, which are being deleted, had never come."""
    ids = {request.pk for request in requests}
    StackEntry.objects.filter(taken_by__in=ids).update(taken_by=None)
    EarlierReading.objects.filter(request__in=ids).delete()
    readings = EarlierReading.objects.filter(entry__request__in=ids).exclude(
        request__state__in=(State.DELETED, State.UNDONE)
    )
    rows = readings.order_by("sequence").values_list("entry", "pk", *PLACE)
    latest = {entry: (pk, place) for entry, pk, *place in rows}
    bulk.update(StackEntry, PLACE, ((*place, entry) for entry, (_, place) in latest.items()))
    with connection.cursor() as cursor:
        used = [(pk,) for pk, _ in latest.values()]
        cursor.executemany(f"DELETE FROM {EarlierReading._meta.db_table} WHERE id = %s", used)
