"""What people can and cannot take back from a destination."""

from pathlib import Path

from django.db.models import Q

from etlapp.loads import journal
from etlapp.loads.models import Light, LoadRequest, Phase
from etlcore.definitions.targets import Destination, SqlDestination
from etlcore.destinations.receipts import AFTER_DELETION, is_untouched
from etlcore.errors import LoadlightError
from etlcore.messages import Message


def require_revocable(request: LoadRequest) -> None:
    if request.is_in_doubt:
        raise LoadlightError(
            f'It is unknown whether the data of request {request.pk} is in "{request.target.name}". '
            f"Restart request {request.pk} first, which finds that out."
        )
    if request.is_committing:
        raise LoadlightError(
            f'{request} is being committed to "{request.target.name}", and can no longer be stopped. '
            "Wait until it has ended."
        )


def deletion_rule(spec: Destination) -> str:
    """What holds for any request into this destination."""
    if spec.type == "file":
        return (
            "Deleting a request removes its file, unless that has been moved, changed or replaced since. "
            "It cannot bring back a file that the request replaced, or recall what others have read."
        )
    return f"Deleting a request leaves the table as it is. {_table_aftermath(spec, 'its number')}"


def deletion_note(request: LoadRequest) -> str:
    """What deleting this request would do in its destination. Empty if it has written to none."""
    if not request.receipt or request.light != Light.GREEN:
        return ""
    spec, place = request.plan.flow.destinations[request.target.name], request.receipt["place"]
    if spec.type == "sql":
        return f"What request {request.pk} wrote stays in {place}. {_table_aftermath(spec, str(request.pk))}"
    if _owns_file(request):
        return (
            f"{place} is removed. That cannot bring back a file it replaced, or recall what others have read."
        )
    return f"No file is removed, as {place} has been moved, changed or replaced since request {request.pk}."


def take_back(request: LoadRequest) -> None:
    """Call it inside `exclusive`: no other request can then start to put its file at the same path."""
    if not (note := deletion_note(request)) or not request.receipt:
        return
    if _owns_file(request):
        try:
            Path(request.receipt["place"]).unlink()
        except OSError as error:
            note = f"{request.receipt['place']} could not be removed: {error.strerror}. Remove it yourself."
    journal.note(request, Phase.PUBLICATION, Message(AFTER_DELETION, note))


def note_after_deletion(request: LoadRequest) -> str:
    kind = {"message_id": AFTER_DELETION.id, "number": AFTER_DELETION.number, "phase": Phase.PUBLICATION}
    return request.messages.filter(**kind).values_list("text", flat=True).first() or ""


def _owns_file(request: LoadRequest) -> bool:
    receipt = request.receipt or {}
    others = LoadRequest.objects.filter(receipt__place=receipt["place"]).exclude(pk=request.pk)
    is_contested = others.filter(Q(is_committing=True) | Q(target=request.target_id, pk__gt=request.pk))
    return "identity" in receipt and not is_contested.exists() and is_untouched(receipt)


def _table_aftermath(spec: SqlDestination, request: str) -> str:
    if spec.key:
        return (
            "Loadlight keeps no copy of the rows that were overwritten or deleted there. "
            "Loading again puts right only the keys that are delivered again. If the source no longer has "
            "these changes, empty the table and load it anew, resetting a delta's pointer first."
        )
    rows = f"the rows whose {spec.request_column} is {request}" if spec.request_column else "its rows"
    return f"Remove {rows} yourself, or loading the same data again, as the next delta does, doubles them."
