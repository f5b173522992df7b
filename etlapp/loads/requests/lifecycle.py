"""What people do to requests. Pages and commands call these same functions."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet

from etlapp.access import audit
from etlapp.loads.jobs.dispatch import enqueue
from etlapp.loads.locking import exclusive, needs_exclusive
from etlapp.loads.models import (
    DataPackage,
    Decision,
    Job,
    Light,
    LoadRequest,
    Phase,
    Plan,
    State,
    StoreVersion,
)
from etlapp.loads.models.notes import Notes, Rework, StagedFile
from etlapp.loads.models.requests import OPEN_STATES, REBUILD, REMOVE, REPAIRS, REPOST, UNDO
from etlapp.loads.requests import journal, packages, restaging, states
from etlapp.loads.requests.deleting import outbound
from etlapp.loads.requests.plans import pin_plan, with_current_connections
from etlapp.loads.requests.pointers import positions
from etlapp.loads.requests.pointers.routes import structure_id
from etlapp.modeling import catalog
from etlapp.prepared import prepared
from etlcore.definitions.flow import Flow
from etlcore.errors import LoadlightError
from etlcore.messages import Message, MessageKind

CANCELLED = MessageKind("E", "REQUEST", 3)
_DONE = {
    Decision.Action.GREEN: "Set green",
    Decision.Action.RED: "Set red",
    Decision.Action.CANCEL: "Cancelled",
    Decision.Action.RESTART: "Restarted",
    Decision.Action.REMEDY: "Remedied",
}


def find_request(number: int) -> LoadRequest:
    request = LoadRequest.objects.filter(pk=number).first()
    if request is None:
        last = LoadRequest.objects.order_by("pk").last()
        known = f"The latest is {last.pk}." if last else "No load has run yet."
        raise LoadlightError(f"There is no request {number}. {known}")
    return request


def start_request(load_name: str, user: str, file: Path | None = None) -> LoadRequest:
    Flow.model_rebuild()  # A process does this once, and it takes too long to hold the lock for.
    with exclusive():
        load = catalog.find("loads", load_name)
        request, plan = LoadRequest(load=load, load_name=load.name, file=str(file or "")), pin_plan([load])
        _refuse_replaced_upload(request, plan.flow)
        return submit(request, plan, user)


def _refuse_replaced_upload(request: LoadRequest, flow: Flow) -> None:
    """A source that was made from January's upload would put January back in place of February."""
    source = flow.sources.get(flow.ends_of(request.load_name)[0])
    if source is None or request.file or flow.loads[request.load_name].mode != "snapshot":
        return
    path = Path(source.path)
    if not (path.is_relative_to(settings.HOME / "uploads") and path.is_file()):
        return
    uploaded = datetime.fromtimestamp(path.stat().st_mtime, UTC)
    own = LoadRequest.objects.filter(load=request.load, state__in=Light.GREEN.states, started_at__gt=uploaded)
    if later := own.exclude(file__in=("", str(path))).order_by("pk").last():
        raise LoadlightError(
            f"The source's own file {path.name} was replaced by {Path(later.file).name} in request "
            f"{later.pk}, and would bring the old rows back. Choose the file to load."
        )


def repost(load_name: str, user: str) -> LoadRequest:
    from etlapp.loads.error_stack.entries import (
        Stack,  # It imports the engine, which other commands need not.
    )

    # The worker looks again, so this need not be done under the lock.
    if objection := Stack.of_load(catalog.find("loads", load_name)).objection_to_repost():
        raise LoadlightError(objection)
    with exclusive():
        load = catalog.find("loads", load_name)
        if not (stack := Stack.of_load(load)).waiting.exists():
            aside = (
                " Its entries are set aside for an earlier source or target." if stack.aside.exists() else ""
            )
            raise LoadlightError(
                f"The error stack of {load.name} is empty, so there is nothing to repost.{aside}"
            )
        return submit(LoadRequest(load=load, load_name=load.name, mode=REPOST), pin_plan([load]), user)


@needs_exclusive
def start_successor(request: LoadRequest, mode: str = "") -> None:
    """For a load that has more to fetch request by request, or to repost."""
    successor = LoadRequest(load=request.load, load_name=request.load_name, follows=request, mode=mode)
    # What refuses it refuses the next run too, and is explained there.
    with suppress(LoadlightError), transaction.atomic():
        submit(successor, pin_plan([catalog.find("loads", request.load_name)]), request.started_by)


def activate_store(store_name: str, user: str) -> list[LoadRequest]:
    """Starts to activate the store's loaded requests together, and gives them."""
    with exclusive():
        store = catalog.find("stores", store_name)
        loaded = list(store.received_requests.filter(state=State.LOADED).order_by("pk"))
        if not loaded:
            raise LoadlightError(f"No request waits to be activated in {store.name}.")
        Job.objects.filter(request__target=store, kind=Job.Kind.ACTIVATE).delete()
        journal.erase(loaded[-1], phase=Phase.PUBLICATION, type="E", package=None)
        enqueue(loaded[-1], Job.Kind.ACTIVATE)
        numbers = ", ".join(str(request.pk) for request in loaded)
        audit.record(
            audit.Action.ACTIVATION, user, f'store "{store.name}"', "Activation of requests started", numbers
        )
    return loaded


@needs_exclusive
def submit(request: LoadRequest, plan: Plan, user: str) -> LoadRequest:
    request.started_by = user
    pin(request, plan)
    _require_turn(request)
    states.queue(request)
    return request


def decide(number: int, light: str, user: str, reason: str) -> LoadRequest:
    if not reason.strip():
        raise LoadlightError("Give a reason for the decision. It is kept with the request.")
    with exclusive():
        request = find_request(number)
        _require_undecided(request, light)
        _record(request, Decision.Action(light), user, reason)
        if light == Light.GREEN:
            states.approve(request)
        else:
            states.stop(request, State.DECLINED)
    return find_request(number)


def cancel(number: int, user: str) -> LoadRequest:
    with exclusive():
        request = find_request(number)
        if request.light != Light.RUNNING and request.state != State.WAITING:
            remedy = " Set it red instead." if request.state == State.HELD else ""
            raise LoadlightError(f"{request} is {request.state}, so there is nothing to cancel.{remedy}")
        outbound.require_revocable(request)
        _record(request, Decision.Action.CANCEL, user)
        journal.note(request, Phase.PUBLICATION, Message(CANCELLED, f"Cancelled by {user}."))
        states.stop(request, State.CANCELLED)
    return request


def restart(number: int, user: str, current: bool = False) -> LoadRequest:
    """Runs the failed packages on the pinned definitions or, with `current`, all on the active ones."""
    with exclusive():
        request = find_request(number)
        if request.is_in_doubt:
            _record(request, Decision.Action.RESTART, user, "To find out whether its data has arrived.")
            request.plan = with_current_connections(request.plan) if current else request.plan
            states.resume_commit(request)
            return request
        require_restartable(request)
        _record(request, Decision.Action.RESTART, user, "On the current definitions." if current else "")
        _queue_again(request, current)
    return request


def run_again(number: int, user: str, remedy: str, reads_source: bool = False) -> LoadRequest:
    """After a remedy: runs a held or red request on the active definitions. A held one keeps its place."""
    with exclusive():
        request = find_request(number)
        outbound.require_revocable(request)
        if request.state != State.HELD:
            require_restartable(request)
        _record(request, Decision.Action.REMEDY, user, remedy)
        request.is_extracted &= not reads_source
        _queue_again(request, current=True, is_remedy=True)
    return request


def choose(number: int, user: str, remedy: str, **choice: object) -> LoadRequest:
    """Notes the choice in those fields of a held request, and checks it anew.

    A red request runs again instead, and asks anew, as it may read other records then.
    """
    with exclusive():
        request = find_request(number)
        if request.state != State.HELD:
            return run_again(number, user, remedy)
        _record(request, Decision.Action.REMEDY, user, remedy)
        for name, value in choice.items():
            setattr(request, name, value)
        states.check_anew(request)
    return request


def note_remedy(request: LoadRequest, user: str, remedy: str) -> None:
    """For one that leaves the request itself as it is."""
    _record(request, Decision.Action.REMEDY, user, remedy)


@needs_exclusive
def transform_again(request: LoadRequest) -> None:
    """Runs all its packages on the stores as they are now."""
    request.stores_as_of = StoreVersion.present_id()
    journal.erase(request, phase=Phase.PUBLICATION)
    packages.hold_back(request, {})
    packages.run_again(request, request.packages.all())
    states.queue(request)


@needs_exclusive
def rework_all(request: LoadRequest) -> None:
    """Reads the same changes again, together with all other records of the source."""
    request.add_notes(
        Notes(rework=Rework.of(request.notes.rework) | Rework(reworks_all=True, was_escalated=True))
    )
    request.is_extracted = False
    packages.discard_all(request)
    states.queue(request)


def _queue_again(request: LoadRequest, current: bool, is_remedy: bool = False) -> None:
    if request.mode in (UNDO, REMOVE):
        _require_turn(request)
        journal.erase(request, phase=Phase.PUBLICATION)
        states.queue(request)
        return
    plan = pin_plan([catalog.find("loads", request.load_name)]) if current else request.plan
    _require_turn(request)
    is_alike = restaging.stages_alike(request, plan) or (
        is_remedy and restaging.can_keep_records(request, plan)
    )
    # Which records a rework or a rebuild reads depends on the definitions and on what has been loaded since.
    is_alike &= not (request.notes.rework or request.is_rebuild)
    keeps_records = request.is_extracted and request.has_files and is_alike and not _has_stale_source(request)
    request.is_extracted = keeps_records and restaging.cuts_alike(request, plan)
    runs_all = current or not request.is_extracted or _has_stale_lookups(request)
    if runs_all:
        pin(request, plan)
    journal.erase(request, phase=Phase.PUBLICATION)
    packages.hold_back(request, {})
    if request.is_extracted:
        failed = request.packages.filter(~Q(state=DataPackage.State.DONE) | Q(light=Light.RED))
        packages.run_again(request, request.packages.all() if runs_all or not failed else failed)
    elif keeps_records:
        staged = list(request.packages.order_by("number").values_list("staged", flat=True))
        request.add_notes(Notes(to_cut=list(map(StagedFile.of, staged))))
        packages.discard_all(request, keeps_messages=True)
    else:
        request.bounds = request.pointer_after = None
        request.has_files = True
        packages.discard_all(request)
    states.queue(request)


def pin(request: LoadRequest, plan: Plan) -> None:
    source, target = plan.flow.ends_of(request.load_name)
    if request.pk and request.target.name != target:
        raise LoadlightError(f'The load now writes to "{target}". Run it anew instead.')
    request.plan, request.stores_as_of = plan, StoreVersion.present_id()
    kind = "destinations" if target in plan.flow.destinations else "stores"
    request.source_name, request.target = source, catalog.find(kind, target)
    request.source_id, request.row_choices = structure_id(plan.flow, source), {}
    request.replaced_rows = None
    if request.mode not in (REPOST, *REPAIRS):
        request.mode = request.settings.mode
    if request.is_rebuild and (request.mode == REBUILD) == (
        request.settings.mode == "delta" and source in plan.flow.stores
    ):
        raise LoadlightError(f"The mode of {request.load_name} has changed. Start the rebuild anew.")
    if request.file and not plan.flow.reads_files(source):
        raise LoadlightError(f'{request.load_name} reads "{source}", which is no file. Run it without one.')
    if not request.is_extracted:
        request.pointer_before = positions.current(request) if request.mode == "delta" else None
        is_reading_store = source in plan.flow.stores and request.mode != REPOST
        request.source_store = catalog.find("stores", source) if is_reading_store else None
        request.source_version = request.stores_as_of


def _require_turn(request: LoadRequest) -> None:
    """A delta starts where the last one ended, and a repost takes the stack as the last one left it."""
    if in_doubt := _in_doubt(request.target_id):
        outbound.require_revocable(in_doubt[0])
    if request.mode not in ("delta", REPOST):
        return
    rivals = Q(load=request.load)
    if request.source_name in request.plan.flow.stores:
        # A store's delta replaces the entries of a full load from there, so not while they are reposted.
        mode = "delta" if request.mode == REPOST else REPOST
        rivals |= Q(source=request.source_id, target=request.target_id, mode=mode)
    others = LoadRequest.objects.filter(rivals, state__in=OPEN_STATES).exclude(pk=request.pk or 0)
    if request.pk and request.state == State.HELD:
        others = others.filter(pk__lt=request.pk)
    if last := others.order_by("pk").last():
        remedy = "Wait for it" if last.light == Light.RUNNING else "Set it green or red first"
        name = last.load.name if last.load else last.load_name
        raise LoadlightError(f"{last} of {name} is still {last.state}. {remedy}.")


def _record(request: LoadRequest, action: Decision.Action, user: str, reason: str = "") -> None:
    request.decisions.create(action=action, user=user, reason=journal.storable(reason.strip()))
    audit.record(audit.Action.DECISION, user, request.title, _DONE[action], reason)


def _require_undecided(request: LoadRequest, light: str) -> None:
    outbound.require_revocable(request)
    if request.state == State.HELD or (request.state == State.WAITING and light == Light.RED):
        return
    if request.state == State.WAITING:
        remedy = "Restart" if request.waits_for and request.waits_for.is_in_doubt else "Decide"
        raise LoadlightError(f"{request} only waits for request {request.waits_for_id}. {remedy} that one.")
    decision = request.decisions.last()
    if decision and decision.action in (Decision.Action.GREEN, Decision.Action.RED):
        done = f"{decision.user} has already set request {request.pk} {decision.action}"
        raise LoadlightError(f'{done}: "{decision.reason}"')
    is_incomplete = request.light == Light.RED and request.state not in (State.DELETED, State.UNDONE)
    remedy = " It is incomplete: restart it instead." if is_incomplete else ""
    raise LoadlightError(f"{request} is {request.state}, and only a yellow request can be decided.{remedy}")


def require_restartable(request: LoadRequest) -> None:
    if request.light != Light.RED:
        raise LoadlightError(f"{request} is {request.state}, and only a red request can be restarted.")
    if request.state in (State.DELETED, State.UNDONE):
        raise LoadlightError(f"{request} was {request.state}. Run the load anew.")
    if request.load and request.load.name != request.load_name:
        raise LoadlightError(f"The load of request {request.pk} was deleted, and another has its name now.")
    of_same_load = Q(load_name=request.load_name) & ~Q(state__in=Light.RED.states)
    is_out = Q(state__in=Light.GREEN.states) | Q(receipt__isnull=False)
    published = Q(target=request.target_id) & is_out
    if (
        later := LoadRequest.objects.filter(of_same_load | published, pk__gt=request.pk)
        .order_by("pk")
        .first()
    ):
        raise LoadlightError(
            f"{request} cannot be restarted: the later request {later.pk} is {later.state}, "
            "and older data would overwrite newer. Run the load anew."
        )


def _has_stale_lookups(request: LoadRequest) -> bool:
    """All packages of a request see one version of each store, so newer data means running them all."""
    read = Q(store__in=request.plan.versions.values("definition")) | Q(store__builtin=True)
    return StoreVersion.objects.filter(read, pk__gt=request.stores_as_of).exists()


def _has_stale_source(request: LoadRequest) -> bool:
    """Whether what it staged may since have been corrected, taken back or skipped by the pointer."""
    undone = StoreVersion.objects.filter(store=request.source_store, changes__isnull=True)
    has_moved = request.mode == "delta" and positions.current(request) != request.pointer_before
    return request.mode == REPOST or has_moved or undone.filter(pk__gt=request.source_version).exists()


@prepared
def _in_doubt(target_id: int) -> QuerySet[LoadRequest]:
    return LoadRequest.objects.filter(target=target_id, state=State.FAILED, is_committing=True).order_by("pk")
