"""Deleting a request: taking its data back out, with all that builds on it."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from heapq import heappop, heappush

from django.db.models import QuerySet

from etlapp.access import audit
from etlapp.loads.error_stack import places
from etlapp.loads.locking import exclusive
from etlapp.loads.models import Decision, Light, LoadRequest, State, StoreVersion
from etlapp.loads.models.requests import OPEN_STATES, REMOVE, REPOST, UNDO
from etlapp.loads.requests import states
from etlapp.loads.requests.deleting import outbound
from etlapp.loads.requests.deleting.cube_totals import require_totals_to_fit, scans_outside_lock
from etlapp.loads.requests.lifecycle import find_request
from etlapp.loads.warehouse import state_of
from etlapp.modeling.catalog import flow_of, versions_needed
from etlapp.modeling.locking import locked_catalog
from etlapp.modeling.models import Definition
from etlcore import faultpoints
from etlcore.errors import LoadlightError
from etlcore.stores.state import ChangeLog, Part, StoreState, without_request

_HAVE_WRITTEN = (*Light.GREEN.states, State.UNDONE)


@dataclass(frozen=True)
class Casualty:
    request: LoadRequest
    reason: str  # Why it goes too, as the end of a sentence that starts with the request.

    def __str__(self) -> str:
        return f"{self.request} ({self.request.load_name} into {self.request.target.name}) {self.reason}"


def preview(number: int, keeps_later_deltas: bool = False) -> list[Casualty]:
    """The other requests that would go with this one, across all layers.

    Later deltas can stay where the pointer is a set of files, and their order does not matter.
    """
    request = find_request(number)
    outbound.require_revocable(request)
    if request.light in (Light.RED, Light.RUNNING) and request.state != State.UNDONE:
        remedy = "Cancel it instead." if request.light == Light.RUNNING else "Nothing of it is in the target."
        raise LoadlightError(f"{request} is {request.state}. {remedy}")
    if request.is_repair and request.target.kind == "destinations":
        raise LoadlightError(f"{request} cannot be deleted, as the table would keep what it has changed.")
    found, unvisited, search = {request.pk: Casualty(request, "")}, [request.pk], _Search(keeps_later_deltas)
    while unvisited:
        for casualty in search.dependents(found[heappop(unvisited)].request):
            if casualty.request.pk not in found:
                outbound.require_revocable(casualty.request)
                found[casualty.request.pk] = casualty
                heappush(unvisited, casualty.request.pk)
    return [found[pk] for pk in sorted(found) if pk != request.pk]


@scans_outside_lock
def delete_request(
    number: int,
    user: str,
    confirmed: Collection[int] | None = (),
    reason: str = "",
    keeps_later_deltas: bool = False,
) -> list[int]:
    """Deletes it in one transaction, if all that goes with it is `confirmed`. None confirms whatever goes."""
    with exclusive(), locked_catalog():
        casualties = preview(number, keeps_later_deltas)
        if confirmed is None or {casualty.request.pk for casualty in casualties} <= set(confirmed):
            return _delete(find_request(number), casualties, user, reason)
    # The notes look at the destinations' files, so the lock is given up first.
    notes = (f"  {each}. {outbound.deletion_note(each.request)}" for each in casualties)
    listed = "\n".join(map(str.rstrip, notes))
    raise UnconfirmedError(f"Request {number} cannot be deleted alone. These would go first:\n{listed}")


def _delete(request: LoadRequest, casualties: list[Casualty], user: str, reason: str) -> list[int]:
    record_deletion(request, user, reason)
    for casualty in casualties:
        record_deletion(casualty.request, user, f"With request {request.pk}: it {casualty.reason}.")
    requests = [request, *(casualty.request for casualty in casualties)]
    _take_out(requests)
    faultpoints.reached("in_deletion")
    for each in requests:
        outbound.take_back(each)
    for undo in (each for each in requests if each.undoes and each.undoes not in requests):
        if undo.light == Light.GREEN and undo.undoes:
            places.take_again(undo)
            states.reinstate(undo.undoes)
    states.delete(requests)
    return sorted(each.pk for each in requests)


def record_deletion(request: LoadRequest, user: str, reason: str) -> None:
    request.decisions.create(action=Decision.Action.DELETE, user=user, reason=reason)
    audit.record(audit.Action.DELETION, user, request.title, "Deleted", reason)


class UnconfirmedError(LoadlightError):
    """Other requests would go too."""


class _Search:
    """Finds what builds on each request. It asks for no request twice for one reason, and so stays linear."""

    def __init__(self, keeps_later_deltas: bool) -> None:
        self._keeps_later_deltas = keeps_later_deltas
        red = [state for state in Light.RED.states if state != State.UNDONE]
        alive = LoadRequest.objects.exclude(state__in=red, is_committing=False)
        self._alive = alive.select_related("target__active")
        self._searched_from: dict[tuple[object, ...], int] = {}

    def dependents(self, request: LoadRequest) -> Iterator[Casualty]:
        if request.state not in _HAVE_WRITTEN:
            return
        number, target, load, activation = (
            request.pk,
            request.target_id,
            request.load_id,
            request.activation_id,
        )
        reasons = {}
        if activation:
            fetched = self._new("source_version", activation, source_store=target)
            reasons[f"has fetched the data of request {number}"] = fetched
            reasons[f"was activated together with request {number}"] = self._new(
                "pk", 0, activation=activation
            )
        if request.mode == "delta" and not self._keeps_later_deltas:
            later = self._new("pk", number + 1, load=load, target=target)
            reasons[f"is a later request of the same delta load as {number}"] = later
        if request.mode == REPOST and request.source and request.source.kind == "stores":
            deltas = self._new("pk", number + 1, source=request.source_id, target=target, mode="delta")
            reasons[f"may have reversed the records that request {number} reposted"] = deltas
        if _is_standard(request.target):
            on_top = self._new("pk", number + 1, target=target, state__in=_HAVE_WRITTEN)
            reasons[f"came after request {number} into the same standard store"] = on_top
        elif _has_edited(request):
            on_top = self._new("pk", number + 1, target=target, state__in=_HAVE_WRITTEN)
            reasons[f"came after request {number}, which has replaced earlier rows of the same store"] = (
                on_top
            )
        else:
            edits = {"target": target, "activation__is_edit": True}
            reasons[f"has replaced rows of request {number}"] = self._new(
                "pk", number + 1, load=load, **edits
            )
            reasons[f"may have removed rows of request {number}"] = self._new(
                "pk", number + 1, mode=REMOVE, target=target
            )
            rewriting = self._alive.filter(mode=UNDO, rewrites_made__request=number)
            reasons[f"has taken out or brought back rows of request {number}"] = rewriting
        if request.stack_entries.exists():
            reposts = self._alive.filter(pk__gt=number, mode=REPOST, load=load)
            theirs = reposts.filter(taken_entries__request=request) | reposts.filter(state__in=OPEN_STATES)
            reason = f"reposts records of request {number}, so its corrections leave the target too"
            reasons[reason] = theirs.distinct()
        for reason, requests in reasons.items():
            yield from (Casualty(dependent, reason) for dependent in requests)

    def _new(self, column: str, start: int, **same: object) -> QuerySet[LoadRequest]:
        """Those with the `same` values whose column is at least `start`, unless they were given before."""
        question = (column, *same.items())
        end = self._searched_from.get(question)
        if end is not None and end <= start:
            return self._alive.none()
        self._searched_from[question] = start
        found = self._alive.filter(**same, **{f"{column}__gte": start})
        return found if end is None else found.filter(**{f"{column}__lt": end})


def _is_standard(target: Definition) -> bool:
    return (
        target.kind == "stores" and target.active is not None and target.active.content["type"] == "standard"
    )


def _has_edited(request: LoadRequest) -> bool:
    """Whether it has changed earlier rows of an append store or a cube, or will as it is activated."""
    return bool(request.output and "dropped" in request.output)


def _take_out(requests: list[LoadRequest]) -> None:
    places.take_back(requests)
    by_store = defaultdict(list)
    for request in requests:
        if request.activation_id:
            by_store[request.target].append(request)
    for store, published in by_store.items():
        activations = store.store_versions.filter(pk__in={request.activation_id for request in published})
        state = _before(activations.earliest("pk")) if _is_standard(store) else _without(store, published)
        rebooked = _rebookings_left(store, published)
        activations.update(is_undone=True)
        store.store_versions.create(state=state.content())
        if rebooked.parts:
            store.store_versions.create(state=state.content(), changes=rebooked.content())
        holds_data = store.store_versions.filter(is_undone=False, new__gt=0).exists()
        Definition.objects.filter(pk=store.pk).update(holds_data=holds_data)


def _rebookings_left(store: Definition, requests: list[LoadRequest]) -> ChangeLog:
    """A change of a cube's keys books other requests' amounts over, and the change log must agree with that.

    Those of the deleted requests leave it. Gives those that stay although their activation is undone.
    """
    is_cube = store.active is not None and store.active.content["type"] == "cube"
    if not (is_cube and store.received_requests.filter(key_changes__isnull=False).exists()):
        return ChangeLog()
    undone, left = {each.activation_id for each in requests if each.activation_id}, list[Part]()
    logged = store.store_versions.filter(pk__gte=min(undone), changes__isnull=False, is_undone=False)
    for version in logged.defer("state").order_by("pk"):
        changes = ChangeLog.model_validate(version.changes)
        others = without_request(changes, *(each.pk for each in requests))
        if version.pk in undone:
            left += others.parts
        elif others != changes:
            store.store_versions.filter(pk=version.pk).update(changes=others.content())
    return ChangeLog(parts=tuple(left))


def _before(activation: StoreVersion) -> StoreState:
    earlier = StoreVersion.objects.filter(store=activation.store_id, pk__lt=activation.pk).order_by("pk")
    return state_of(earlier.last())


def _without(store: Definition, requests: list[LoadRequest]) -> StoreState:
    gone = [each.pk for each in requests]
    if edit := store.store_versions.filter(is_edit=True, requests__in=gone).order_by("pk").first():
        gone += store.received_requests.filter(state=State.DELETED).values_list("pk", flat=True)
    state = without_request(_before(edit) if edit else state_of(store.store_versions.latest("pk")), *gone)
    if state.parts and store.active and store.active.content["type"] == "cube":
        require_totals_to_fit(flow_of(versions_needed([store])).structure(store.name), state)
    return state
