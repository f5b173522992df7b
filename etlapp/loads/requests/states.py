"""The one module that changes a request's state."""

from collections.abc import Iterable, Sequence
from typing import Any

from django.db.models import Q, QuerySet
from django.utils import timezone

from etlapp.loads.jobs.dispatch import enqueue
from etlapp.loads.locking import needs_exclusive
from etlapp.loads.models import DataPackage, Job, Light, LoadRequest, MessageCount, Phase, State, StoreVersion
from etlapp.loads.models.requests import OPEN_STATES, REBUILD
from etlapp.loads.requests import alerts, journal, packages, timing
from etlapp.loads.requests.holds.reasons import reasons_of
from etlapp.loads.requests.pointers import positions
from etlapp.prepared import prepared
from etlcore.counts import Counts
from etlcore.definitions.loads import Load
from etlcore.destinations.receipts import Receipt
from etlcore.messages import Message, MessageKind

RECORDS_REJECTED = MessageKind("E", "REQUEST", 1)
TOO_MANY_ERRORS = MessageKind("E", "REQUEST", 2)


@needs_exclusive
def queue(request: LoadRequest) -> None:
    """For a new request, and for a red one that is to run again."""
    request.technical_light, request.is_approved, request.ended_at = Light.RUNNING, False, None
    request.publication_started_at = request.publication_ended_at = None
    _become(request, State.QUEUED)
    if not request.is_extracted:
        enqueue(request, Job.Kind.EXTRACT)
    advance(request)


@needs_exclusive
def begin(request: LoadRequest) -> None:
    if request.state == State.QUEUED:
        _become(request, State.RUNNING)


@needs_exclusive
def wait_for_worker(request: LoadRequest) -> None:
    """A request that no worker holds any more is not shown as running."""
    if request.state == State.RUNNING and not request.jobs.filter(lease_until__isnull=False).exists():
        _become(request, State.QUEUED)


@needs_exclusive
def end_extraction(request: LoadRequest) -> None:
    request.is_extracted = True
    timing.stop(request)
    request.save(update_fields=["is_extracted", "extraction_ended_at"])
    advance(request)


@needs_exclusive
def advance(request: LoadRequest) -> None:
    """Judges the request if its last package has ended."""
    if not request.is_extracted or request.packages_ended < request.package_count:
        return
    stopped = _stopping_states(request.pk)
    if DataPackage.State.ABORTED in stopped:
        stop(request, State.TERMINATED)
    elif DataPackage.State.FAILED in stopped:
        stop(request, State.FAILED)
    elif objection := objection_to_rejects(request):
        fail(request, Phase.PUBLICATION, objection)
    else:
        request.technical_light = _technical_light(request)
        _become(request, State.RUNNING)
        _advance_line(request.target_id)


@needs_exclusive
def hold_if_doubtful(request: LoadRequest, has_news: bool) -> bool:
    """For a checked request. An approval does not cover warnings that came after it."""
    request.technical_light = _technical_light(request)
    if request.technical_light == Light.GREEN or (request.is_approved and not has_news):
        request.save()
        return False
    request.is_approved = False
    _become(request, State.HELD)
    _advance_line(request.target_id)
    return True


@needs_exclusive
def approve(request: LoadRequest) -> None:
    request.is_approved = True
    _become(request, State.RUNNING)
    _advance_line(request.target_id)


@needs_exclusive
def check_anew(request: LoadRequest) -> None:
    """For a held request whose cause has been dealt with. Any other warning holds it again."""
    request.technical_light = Light.GREEN
    _become(request, State.RUNNING)
    _advance_line(request.target_id)


@needs_exclusive
def begin_commit(request: LoadRequest, receipt: Receipt) -> None:
    """The point of no return on the way into a destination."""
    request.is_committing, request.receipt = True, receipt
    request.save(update_fields=["is_committing", "receipt"])


@needs_exclusive
def void_commit(request: LoadRequest) -> None:
    """Its data has been seen to be absent from its destination, and no attempt can still commit it."""
    request.is_committing, request.receipt = False, None
    request.save(update_fields=["is_committing", "receipt"])


@needs_exclusive
def resume_commit(request: LoadRequest) -> None:
    """For a request in doubt. It stays as it was checked and approved, as it may be published already."""
    journal.erase(request, phase=Phase.PUBLICATION, type="E", package=None)
    request.technical_light, request.ended_at = _technical_light(request), None
    _become(request, State.RUNNING)
    _advance_line(request.target_id)


@needs_exclusive
def turn_green(request: LoadRequest, state: State, activation: StoreVersion | None = None) -> None:
    request.activation, request.is_committing = activation, False
    positions.move(request)
    _become(request, state)
    _advance_line(request.target_id)


@needs_exclusive
def activate(loaded: Iterable[LoadRequest], activation: StoreVersion) -> None:
    for request in loaded:
        request.activation = activation
        _become(request, State.PUBLISHED)


@needs_exclusive
def undo(request: LoadRequest) -> None:
    _become(request, State.UNDONE)
    _reopen_holds(request.target_id)


@needs_exclusive
def reinstate(request: LoadRequest) -> None:
    """Its undo has been deleted."""
    _become(request, State.PUBLISHED)


@needs_exclusive
def delete(requests: Sequence[LoadRequest]) -> None:
    for request in requests:
        packages.skip(request, request.packages.all())
        request.jobs.all().delete()
        request.waits_for = None
        if request.technical_light == Light.RUNNING:
            request.technical_light = Light.RED
        _become(request, State.DELETED)
    for target_id in {request.target_id for request in requests}:
        _reopen_holds(target_id)
        check_again(target_id)


def _reopen_holds(target_id: int) -> None:
    """What the checks have found may rest on a request that is gone. Checking again finds out."""
    held = LoadRequest.objects.filter(target=target_id, state=State.HELD)
    for request in held.filter(message_counts__phase=Phase.PUBLICATION).distinct():
        journal.erase(request, phase=Phase.PUBLICATION, type="W")
        request.technical_light = _technical_light(request)
        _become(request, State.RUNNING)


@needs_exclusive
def check_again(target_id: int) -> None:
    """What a publication under way has read of the target's past or of an error stack is out of date."""
    under_way = Job.objects.filter(request__target=target_id, kind__in=(Job.Kind.PUBLISH, Job.Kind.ACTIVATE))
    under_way.filter(request__is_committing=False).delete()
    _advance_line(target_id)


@needs_exclusive
def fail(request: LoadRequest, phase: Phase, message: Message) -> None:
    journal.note(request, phase, message)
    stop(request, State.FAILED)


@needs_exclusive
def stop(request: LoadRequest, state: State) -> None:
    """Turns it red. With its jobs gone, no worker can commit anything more for it."""
    packages.skip(request, request.packages.all())
    request.jobs.all().delete()
    if state != State.DECLINED:
        request.technical_light = Light.RED
    request.waits_for = None
    _become(request, state)
    _advance_line(request.target_id)


def _become(request: LoadRequest, state: State) -> None:
    is_news, request.state = request.state != state, state
    # The time spent on waiting for a decision is no part of the run.
    if state.light != Light.RUNNING and request.ended_at is None:
        request.ended_at = timezone.now()
    if state != State.RUNNING:
        timing.stop(request)
    if state == State.HELD and is_news:
        request.hold_reason = next((reason.text for reason in reasons_of(request)), "")
    request.save()
    if is_news:
        alerts.tell_of_request(request)


def _held_back(request: LoadRequest) -> int:
    held = _held_back_by_package(request.pk)
    return sum(each["rejects"]["rows"] for each in held if each and each["rejects"])


def objection_to_rejects(request: LoadRequest) -> Message | None:
    discarded = request.rejected - packages.to_stack(request)
    return objection_to(
        request.settings, request.counts, _held_back(request) + discarded, request.mode == REBUILD
    )


def objection_to(load: Load, counts: Counts, excused: int = 0, is_rebuild: bool = False) -> Message | None:
    rejected = f"{counts.rejected:,} of {counts.read:,} records were rejected"
    if counts.rejected and is_rebuild:
        remedy = "A rebuild takes all of its records or none. Correct the rules, and rebuild again."
        return Message(RECORDS_REJECTED, f"{rejected}, so nothing was changed. {remedy}")
    if counts.rejected and load.on_error == "fail":
        remedy = 'Correct the cause and run the load again, or set its "on_error" to "review" or "continue".'
        return Message(RECORDS_REJECTED, f"{rejected}, so nothing was published. {remedy}")
    if counts.rejected - excused > load.max_errors:
        limit = f'more than the {load.max_errors:,} that "max_errors" allows'
        return Message(TOO_MANY_ERRORS, f"{rejected}, {limit}. Correct the cause, or raise the limit.")
    return None


def _technical_light(request: LoadRequest) -> Light:
    needs_review = request.settings.on_error == "review" and packages.to_stack(request)
    return Light.YELLOW if needs_review or _any_warning(request.pk) else Light.GREEN


def _advance_line(target_id: int) -> None:
    """Requests publish into a target in order. The first in line goes on; the others name who stops them."""
    line = _line_of(target_id)
    held = None
    for request in line:
        if request.technical_light != Light.RUNNING and not request.is_in_doubt:
            _take_place(request, first=line[0], held=held)
        if held is None and (request.state == State.HELD or request.is_in_doubt):
            held = request


def _take_place(request: LoadRequest, first: LoadRequest, held: LoadRequest | None) -> None:
    request.waits_for = None if request is first else held or first
    needs_decision = request.technical_light == Light.YELLOW and not request.is_approved
    # The first in line is checked before it is held, so that one decision sees all its warnings.
    if needs_decision and (request is not first or request.state == State.HELD):
        _become(request, State.HELD)
        return
    _become(request, State.WAITING if held else State.RUNNING)
    if request is not first:
        # A restarted request has taken its old place, ahead of one that had begun to publish.
        request.jobs.all().delete()
    elif not _any_job(request.pk):
        enqueue(request, Job.Kind.PUBLISH)


@prepared
def _line_of(target_id: int) -> QuerySet[LoadRequest]:
    may_publish = Q(state__in=OPEN_STATES) | Q(state=State.FAILED, is_committing=True)
    return LoadRequest.objects.filter(may_publish, target=target_id).order_by("pk")


@prepared
def _stopping_states(number: int) -> QuerySet[DataPackage, str]:
    stopped = DataPackage.objects.filter(request=number, state__in=packages.STOPPING)
    return stopped.values_list("state", flat=True)


@prepared
def _held_back_by_package(number: int) -> QuerySet[DataPackage, Any]:
    held = DataPackage.objects.filter(request=number, held_back__isnull=False)
    return held.values_list("held_back", flat=True)


@prepared
def _any_warning(number: int) -> QuerySet[MessageCount]:
    return MessageCount.objects.filter(request=number, type="W")[:1]


@prepared
def _any_job(number: int) -> QuerySet[Job]:
    return Job.objects.filter(request=number)[:1]
