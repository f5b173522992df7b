"""What people can and cannot take back from a destination."""

from contextlib import suppress

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet
from filelock import FileLock, Timeout

from etlapp.loads.locking import exclusive
from etlapp.loads.models import Light, LoadRequest, Phase, State
from etlapp.loads.requests import journal
from etlapp.prepared import prepared
from etlcore import faultpoints
from etlcore.definitions.targets import Destination
from etlcore.destinations.kinds import Published, Undone
from etlcore.destinations.receipts import AFTER_DELETION, Receipt
from etlcore.errors import LoadlightError
from etlcore.messages import Message, MessageError

_TO_REMOVE = Receipt.key(lambda receipt: receipt.is_to_be_removed)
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
    return spec.kind.undo.rule(spec)


def deletion_note(request: LoadRequest) -> str:
    """What deleting this request would do in its destination. Empty if it has written to none."""
    if not request.receipt or request.light != Light.GREEN:
        return ""
    spec = _destination(request)
    return spec.kind.undo.preview(spec, _published(request))


def take_back(request: LoadRequest) -> None:
    """Call it in the transaction that deletes the request. Its undo runs only once that has committed."""
    if not request.receipt or request.light != Light.GREEN:
        return
    if (undo := _destination(request).kind.undo).run:
        place, rows = request.receipt.place, request.receipt.rows
        request.receipt |= Receipt(place=place, rows=rows, is_to_be_removed=True)
        request.save(update_fields=["receipt"])
        _note(request, undo.pending.format(place=place))
        transaction.on_commit(undo_deleted, robust=True)
    else:
        _note(request, deletion_note(request))
    faultpoints.reached("after_take_back")


def undo_deleted(may_wait: bool = True) -> None:
    """Runs the undo of deleted requests. The sweeper calls it too, in case the deleting process died.

    A request calls it just before it commits, so no undo under way can hit what it writes.
    """
    if not _to_be_undone():
        return
    with suppress(Timeout), FileLock(settings.HOME / "removal.lock", blocking=may_wait):
        for request in _to_be_undone():
            faultpoints.reached("before_file_removal")
            outcome = _undo(request)
            with exclusive():
                # Safeguards count on a table to hold what every request with a receipt has written.
                is_gone = outcome.is_taken_back and _destination(request).kind.keeps_rows
                request.receipt = None if is_gone else Receipt.of(request.receipt).without(_TO_REMOVE)
                request.save(update_fields=["receipt"])
                journal.erase(request, **_NOTE)
                _note(request, outcome.note)


def note_after_deletion(request: LoadRequest) -> str:
    return request.messages.filter(**_NOTE).values_list("text", flat=True).first() or ""


def written_to(place: str) -> Q:
    """The requests whose receipts name this file or table."""
    return Q(**{f"receipt__{Receipt.key(lambda receipt: receipt.place)}": place})


def _note(request: LoadRequest, text: str) -> None:
    journal.note(request, Phase.PUBLICATION, Message(AFTER_DELETION, text))


def _destination(request: LoadRequest) -> Destination:
    return request.plan.flow.destinations[request.target.name]


def _published(request: LoadRequest) -> Published:
    receipt = Receipt.of(request.receipt)
    is_there = written_to(receipt.place)
    if _destination(request).kind.keeps_rows:
        # Once a later request is undone, the table is this one's again. A running one may have read it.
        later = Q(pk__gt=request.pk) & (~Q(state=State.DELETED) | Q(receipt__has_key=_TO_REMOVE))
        rivals = is_there & (Q(is_committing=True) | later) | Q(target=request.target_id, state=State.RUNNING)
    else:
        rivals = is_there & (Q(is_committing=True) | Q(target=request.target_id, pk__gt=request.pk))
    return Published(
        request.pk, receipt, not LoadRequest.objects.filter(rivals).exclude(pk=request.pk).exists()
    )


def _undo(request: LoadRequest) -> Undone:
    spec, published = _destination(request), _published(request)
    try:
        run = spec.kind.undo.run
        return run(spec, published) if run else Undone(False, spec.kind.undo.preview(spec, published))
    except (LoadlightError, MessageError, OSError) as error:  # Or it would stop every later request.
        return Undone(False, f"What it wrote to {published.receipt.place} could not be taken back: {error}")


@prepared
def _to_be_undone() -> QuerySet[LoadRequest]:
    """The latest first."""
    return LoadRequest.objects.filter(state=State.DELETED, receipt__has_key=_TO_REMOVE).order_by("-pk")
