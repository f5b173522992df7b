"""Deleting a request: taking its data back out, with all that builds on it."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from etlapp.access import audit
from etlapp.loads import outbound, states
from etlapp.loads.lifecycle import find_request
from etlapp.loads.locking import exclusive
from etlapp.loads.models import Decision, Light, LoadRequest, StackEntry, StoreVersion
from etlapp.loads.models.requests import OPEN_STATES, REPOST
from etlapp.loads.warehouse import state_of, storage
from etlapp.modeling.catalog import flow_of, versions_needed
from etlapp.modeling.locking import locked_catalog
from etlapp.modeling.models import Definition
from etlcore import faultpoints
from etlcore.errors import LoadlightError
from etlcore.messages import MessageError
from etlcore.stores.state import StoreState, without_request


@dataclass(frozen=True)
class Casualty:
    request: LoadRequest
    reason: str  # Why it goes too, as the end of a sentence that starts with the request.

    def __str__(self) -> str:
        return f"{self.request} ({self.request.load_name} into {self.request.target.name}) {self.reason}"


def preview(number: int) -> list[Casualty]:
    """The other requests that would go with this one, across all layers."""
    request = find_request(number)
    outbound.require_revocable(request)
    if request.light in (Light.RED, Light.RUNNING):
        remedy = "Cancel it instead." if request.light == Light.RUNNING else "Nothing of it is in the target."
        raise LoadlightError(f"{request} is {request.state}. {remedy}")
    found, unvisited = {request.pk: Casualty(request, "")}, [request]
    while unvisited:
        for casualty in _dependents(unvisited.pop()):
            if casualty.request.pk not in found:
                outbound.require_revocable(casualty.request)
                found[casualty.request.pk] = casualty
                unvisited.append(casualty.request)
    return [found[pk] for pk in sorted(found) if pk != request.pk]


def delete_request(
    number: int, user: str, confirmed: Collection[int] | None = (), reason: str = ""
) -> list[int]:
    """Deletes it in one transaction, if all that goes with it is `confirmed`. None confirms whatever goes."""
    with exclusive(), locked_catalog():
        casualties = preview(number)
        if confirmed is not None and any(casualty.request.pk not in confirmed for casualty in casualties):
            notes = (f"  {each}. {outbound.deletion_note(each.request)}" for each in casualties)
            listed = "\n".join(map(str.rstrip, notes))
            raise UnconfirmedError(
                f"Request {number} cannot be deleted alone. These would go first:\n{listed}"
            )
        request = find_request(number)
        record_deletion(request, user, reason)
        for casualty in casualties:
            why = f"With request {number}: it {casualty.reason}."
            record_deletion(casualty.request, user, why)
        requests = [request, *(casualty.request for casualty in casualties)]
        _take_out(requests)
        faultpoints.reached("in_deletion")
        for each in requests:
            outbound.take_back(each)
        states.delete(requests)
    return sorted(request.pk for request in requests)


def record_deletion(request: LoadRequest, user: str, reason: str) -> None:
    request.decisions.create(action=Decision.Action.DELETE, user=user, reason=reason)
    audit.record(audit.Action.DELETION, user, f"{request} of {request.load_name}", "Deleted", reason)


class UnconfirmedError(LoadlightError):
    """Other requests would go too."""


def _dependents(request: LoadRequest) -> Iterator[Casualty]:
    if request.light != Light.GREEN:
        return
    alive = LoadRequest.objects.exclude(state__in=Light.RED.states, is_committing=False)
    alive = alive.select_related("target")
    later, number = alive.filter(pk__gt=request.pk), request.pk
    reasons = {}
    if request.activation_id:
        fetched = alive.filter(source_store=request.target, source_version__gte=request.activation_id)
        reasons[f"has fetched the data of request {number}"] = fetched
        reasons[f"was activated together with request {number}"] = alive.filter(
            activation=request.activation_id
        )
    if request.mode == "delta":
        reasons[f"is a later request of the same delta load as {number}"] = later.filter(load=request.load)
    if _is_standard(request.target):
        on_top = later.filter(target=request.target, state__in=Light.GREEN.states)
        reasons[f"came after request {number} into the same standard store"] = on_top
    if request.stack_entries.exists():
        reposts = later.filter(mode=REPOST, load=request.load)
        theirs = reposts.filter(taken_entries__request=request) | reposts.filter(state__in=OPEN_STATES)
        reasons[f"reposts records of request {number}"] = theirs.distinct()
    for reason, requests in reasons.items():
        yield from (Casualty(dependent, reason) for dependent in requests)


def _is_standard(target: Definition) -> bool:
    return (
        target.kind == "stores" and target.active is not None and target.active.content["type"] == "standard"
    )


def _take_out(requests: list[LoadRequest]) -> None:
    by_store = defaultdict(list)
    for request in requests:
        StackEntry.objects.filter(taken_by=request).update(taken_by=None)
        if request.activation_id:
            by_store[request.target].append(request)
    for store, published in by_store.items():
        activations = store.store_versions.filter(pk__in={request.activation_id for request in published})
        state = _before(activations.earliest("pk")) if _is_standard(store) else _without(store, published)
        activations.update(is_undone=True)
        store.store_versions.create(state=state.content())
        holds_data = store.store_versions.filter(is_undone=False, new__gt=0).exists()
        Definition.objects.filter(pk=store.pk).update(holds_data=holds_data)


def _before(activation: StoreVersion) -> StoreState:
    earlier = StoreVersion.objects.filter(store=activation.store_id, pk__lt=activation.pk).order_by("pk")
    return state_of(earlier.last())


def _without(store: Definition, requests: list[LoadRequest]) -> StoreState:
    state = state_of(store.store_versions.latest("pk"))
    for request in requests:
        state = without_request(state, request.pk)
    if state.parts and store.active and store.active.content["type"] == "cube":
        _require_fitting_totals(store, state)
    return state


def _require_fitting_totals(cube: Definition, state: StoreState) -> None:
    """The requests that go may have offset the others."""
    from etlcore.stores.cube import check_totals

    structure = flow_of(versions_needed([cube])).structure(cube.name)
    try:
        check_totals(storage(), structure, state.parts)
    except MessageError as error:
        raise LoadlightError(
            f"Nothing was deleted, as the remaining requests would overflow. {error}"
        ) from error
