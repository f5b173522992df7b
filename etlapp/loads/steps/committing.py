"""The jobs that make green requests visible. One transaction does so for all of their data."""

from collections.abc import Sequence
from dataclasses import replace

from etlapp.loads import warehouse
from etlapp.loads.error_stack import places
from etlapp.loads.error_stack.settled_entries import SettledEntries
from etlapp.loads.error_stack.stacking import StackUpdate
from etlapp.loads.jobs.dispatch import enqueue
from etlapp.loads.jobs.leases import Lease
from etlapp.loads.models import Job, LoadRequest, State, StoreVersion
from etlapp.loads.models.requests import REPOST
from etlapp.loads.requests import lifecycle, states
from etlapp.loads.steps import shipping
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.outputs import outputs_of
from etlapp.loads.steps.publishing import check_request
from etlapp.loads.steps.readers import activations_after
from etlapp.loads.steps.safeguards.keys import key_changes
from etlapp.loads.steps.safeguards.replacing import owes_repost
from etlcore import faultpoints
from etlcore.checks.needs import looks_up_target
from etlcore.definitions.flow import Flow
from etlcore.messages import Message, MessageError, MessageKind
from etlcore.stores.activation.next_version import activate
from etlcore.stores.checks import check_store_change
from etlcore.stores.state import Activated
from etlcore.transform.effect import effect_of

TARGET_CHANGED = MessageKind("E", "REQUEST", 7)


def publish(lease: Lease) -> None:
    pinned, stores = lease.job.request, warehouse.present()
    if not pinned.is_committing and SettledEntries(pinned).has_news():
        _transform_again(lease)
        return
    if pinned.target.kind == "destinations":
        _publish_outside(lease, stores)
        return
    _require_unchanged_target(pinned, stores.flow)
    if _has_read_old_target(pinned):
        _transform_again(lease)
        return
    effect = effect_of(pinned.plan.flow, pinned.load_name)
    checked = check_request(lease, effect)
    if checked is None:
        return
    stack_update = StackUpdate(checked, effect)
    if stores[pinned.target.name].store.activation == "manual" and not pinned.is_repair:
        with lease.committing() as request:
            _turn_green(request, stack_update, State.LOADED)
        return
    # Requests that were loaded while the store was activated by hand come first.
    loaded = _loaded_up_to(pinned)
    activated = _activate(lease, stores, [*loaded, checked])
    faultpoints.reached("in_activation")
    with lease.committing() as request:
        if version := warehouse.add_version(pinned.target.name, activated, based_on=stores):
            faultpoints.reached("after_new_version")
            states.activate(loaded, version)
            _turn_green(request, stack_update, State.PUBLISHED, version)
        else:
            states.check_again(request.target_id)


def activate_loaded(lease: Lease) -> None:
    last, stores = lease.job.request, warehouse.present()
    loaded = _loaded_up_to(last)
    activated = _activate(lease, stores, loaded)
    with lease.committing() as request:
        if request.state != State.LOADED:
            return
        if version := warehouse.add_version(last.target.name, activated, based_on=stores):
            states.activate(loaded, version)
        else:
            enqueue(request, Job.Kind.ACTIVATE)


def confirm(lease: Lease) -> None:
    if not shipping.fail_unless_arrived(lease):
        pinned = lease.job.request
        _turn_green_outside(lease, StackUpdate(pinned, effect_of(pinned.plan.flow, pinned.load_name)))


def _transform_again(lease: Lease) -> None:
    with lease.committing() as request:
        lifecycle.transform_again(request)


def _has_read_old_target(request: LoadRequest) -> bool:
    """A load that builds on its own target must see what the requests ahead of it have written."""
    has_changed = request.target.store_versions.filter(pk__gt=request.stores_as_of).exists()
    return has_changed and request.read > 0 and looks_up_target(request.plan.flow, request.load_name)


def _publish_outside(lease: Lease, stores: warehouse.StoreReaders) -> None:
    pinned = lease.job.request
    if not pinned.is_committing and pinned.target.name not in stores.flow.destinations:
        text = f'The destination "{pinned.target.name}" has been deleted.'
        raise MessageError(Message(TARGET_CHANGED, text))
    effect = effect_of(pinned.plan.flow, pinned.load_name)
    # What may be out there already must stay as it was checked.
    if checked := pinned if pinned.is_committing else check_request(lease, effect):
        stack_update = StackUpdate(checked, effect)
        if not checked.is_committing and key_changes.changes_keys(checked):
            key_changes.change_keys_in_table(checked)
        shipping.ship(lease, checked)
        _turn_green_outside(lease, stack_update)


def _turn_green_outside(lease: Lease, stack_update: StackUpdate) -> None:
    with lease.committing() as request:
        shipping.note_arrival(request)
        _turn_green(request, stack_update, State.PUBLISHED)


def _loaded_up_to(last: LoadRequest) -> list[LoadRequest]:
    return list(last.target.received_requests.filter(state=State.LOADED, pk__lte=last.pk).order_by("pk"))


def _activate(lease: Lease, stores: warehouse.StoreReaders, requests: Sequence[LoadRequest]) -> Activated:
    for request in requests:
        _require_unchanged_target(request, stores.flow)
    if any(map(key_changes.changes_keys, requests)):
        return key_changes.activate_with_new_keys(RunContext.of(lease.job.request, lease), stores, requests)
    outputs = [output for request in requests for output in outputs_of(request)]
    # The checks have just read and counted them. A loaded request's files may have gone since.
    if (
        len(outputs) == 1
        and requests[0].merged == 0
        and not requests[0].output
        and requests[0].state != State.LOADED
    ):
        outputs = [replace(outputs[0], has_unique_keys=True)]
    return activate(stores[lease.job.request.target.name], outputs, lease.path("activation"))


def _turn_green(
    request: LoadRequest, stack_update: StackUpdate, state: State, version: StoreVersion | None = None
) -> None:
    stack_update.apply(request)
    if request.undoes:
        places.return_entries(request)
        states.undo(request.undoes)
    lacks_reposts = owes_repost(request)
    states.turn_green(request, state, version)
    is_stepping = request.source_store_id and request.pointer_after and request.settings.request_by_request
    if lacks_reposts:
        lifecycle.start_successor(request, REPOST)
    elif is_stepping and activations_after(request.source_store_id, request.source_version).exists():
        lifecycle.start_successor(request)


def _require_unchanged_target(request: LoadRequest, present: Flow) -> None:
    name = request.target.name
    if name not in present.stores:
        raise MessageError(Message(TARGET_CHANGED, f'The store "{name}" has been deleted.'))
    changes = check_store_change(request.plan.flow, present, name)
    if problem := next((found for found in changes if not found.is_warning), None):
        change = f'The store "{name}" has changed since request {request.pk} started. {problem.text}'
        raise MessageError(Message(TARGET_CHANGED, f"{change} Load it again on the current definitions."))
