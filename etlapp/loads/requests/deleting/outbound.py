"""What people can and cannot take back from a destination."""

from contextlib import suppress
from pathlib import Path

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet
from filelock import FileLock, Timeout

from etlapp.loads.locking import exclusive
from etlapp.loads.models import Light, LoadRequest, Phase, State
from etlapp.loads.requests import journal
from etlapp.prepared import prepared
from etlcore import faultpoints
from etlcore.definitions.targets import Destination, SqlDestination
from etlcore.destinations.receipts import AFTER_DELETION, is_untouched
from etlcore.errors import LoadlightError
from etlcore.messages import Message

_TO_REMOVE = "is_to_be_removed"  # In the receipt of a deleted request, until its file has been dealt with.
_NOTE = {"message_id": AFTER_DELETION.id, "number": AFTER_DELETION.number, "phase": Phase.PUBLICATION}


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
    return _file_note(request, _owns_file(request))


def take_back(request: LoadRequest) -> None:
    """Call it in the transaction that deletes the request. Its file goes only once that has committed."""
    if not request.receipt or request.light != Light.GREEN:
        return
    if "identity" in request.receipt:
        request.receipt = request.receipt | {_TO_REMOVE: True}
        request.save(update_fields=["receipt"])
        _note(request, f"{request.receipt['place']} is about to be removed.")
        transaction.on_commit(remove_files, robust=True)
    else:
        _note(request, deletion_note(request))
    faultpoints.reached("after_take_back")


def remove_files(may_wait: bool = True) -> None:
    """Removes the files of deleted requests. The sweeper calls it too, in case the deleting process died.

    A request calls it just before it puts a file in place, so no removal under way can hit that file.
    """
    if not _with_files_to_remove():
        return
    with suppress(Timeout), FileLock(settings.HOME / "removal.lock", blocking=may_wait):
        for request in _with_files_to_remove():
            faultpoints.reached("before_file_removal")
            outcome = _remove_file(request)
            with exclusive():
                request.receipt = {k: v for k, v in (request.receipt or {}).items() if k != _TO_REMOVE}
                request.save(update_fields=["receipt"])
                journal.erase(request, **_NOTE)
                _note(request, outcome)


def note_after_deletion(request: LoadRequest) -> str:
    return request.messages.filter(**_NOTE).values_list("text", flat=True).first() or ""


def _note(request: LoadRequest, text: str) -> None:
    journal.note(request, Phase.PUBLICATION, Message(AFTER_DELETION, text))


def _remove_file(request: LoadRequest) -> str:
    place = (request.receipt or {})["place"]
    if not _owns_file(request):
        return _file_note(request, is_removed=False)
    try:
        Path(place).unlink()
    except OSError as error:
        return f"{place} could not be removed: {error.strerror}. Remove it yourself."
    return _file_note(request, is_removed=True)


def _file_note(request: LoadRequest, is_removed: bool) -> str:
    place = (request.receipt or {})["place"]
    if is_removed:
        return (
            f"{place} is removed. That cannot bring back a file it replaced, or recall what others have read."
        )
    return f"No file is removed, as {place} has been moved, changed or replaced since request {request.pk}."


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


@prepared
def _with_files_to_remove() -> QuerySet[LoadRequest]:
    return LoadRequest.objects.filter(state=State.DELETED, receipt__has_key=_TO_REMOVE).order_by("pk")
