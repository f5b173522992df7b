"""The job that activates a green request. One transaction makes all of its data visible."""

from etlapp.loads import states, warehouse
from etlapp.loads.leases import Lease
from etlapp.loads.models import LoadRequest
from etlcore.definitions.flow import Flow
from etlcore.messages import Message, MessageError, MessageKind
from etlcore.stores.activation import activate
from etlcore.stores.checks import check_store_change
from etlcore.stores.state import Delivery, ResultFile
from etlcore.transform.writes import written_fields

TARGET_CHANGED = MessageKind("E", "REQUEST", 7)


def publish(lease: Lease) -> None:
    pinned = lease.job.request
    target = pinned.target.name
    stores = warehouse.present()
    _require_fitting_target(pinned, stores.flow)
    activated = activate(stores[target], [_delivery(pinned)], lease.path("activation"))
    with lease.committing() as request:
        if version := warehouse.add_version(target, activated, based_on=stores):
            states.publish(request, version)
        else:
            states.advance(request)


def _delivery(request: LoadRequest) -> Delivery:
    results = request.packages.filter(result__isnull=False).values_list("result", flat=True)
    files = [ResultFile.model_validate(result) for result in results]
    return Delivery(request.pk, files, written_fields(request.plan.flow, request.load_name))


def _require_fitting_target(request: LoadRequest, present: Flow) -> None:
    name = request.target.name
    problems = [
        found for found in check_store_change(request.plan.flow, present, name) if not found.is_warning
    ]
    if problems:
        change = f'The store "{name}" has changed since this request started. {problems[0].text}'
        raise MessageError(Message(TARGET_CHANGED, f"{change} Restart it on the current definitions."))
