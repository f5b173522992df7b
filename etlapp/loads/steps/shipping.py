"""Publishing into a destination, whose commit and ours cannot be one transaction.

Before the outside commit, the request is marked `is_committing`. From then on it ends only by a look at
the destination: green if its data has arrived, red if it has not and no longer can.
"""

from typing import cast
from uuid import uuid4

from django.utils import timezone
from django.utils.crypto import salted_hmac

from etlapp.loads.jobs.leases import Lease, LeaseLostError
from etlapp.loads.models import LoadRequest, Phase, State
from etlapp.loads.requests import journal, states
from etlapp.loads.requests.deleting import outbound
from etlapp.loads.steps.context import Run, progress_of
from etlapp.loads.steps.outputs import outputs_of
from etlapp.loads.steps.safeguards.files.unfetched_files import require_free_path
from etlapp.loads.warehouse import storage
from etlapp.modeling.allowed_paths import check_for
from etlapp.modeling.connections import database_of
from etlcore import faultpoints
from etlcore.destinations.files.spec import as_files
from etlcore.destinations.kinds import Access
from etlcore.destinations.receipts import DELIVERED, Receipt
from etlcore.destinations.writer import NotCommittedError, Payload, Table, Writer
from etlcore.messages import Message


def ship(lease: Lease, checked: LoadRequest) -> None:
    """Returns once the request's data is in its destination, by this attempt or an earlier one."""
    writer = _writer(checked)
    if checked.is_committing and writer.has_arrived(Receipt.of(checked.receipt)):
        return
    outbound.undo_deleted()
    if spec := as_files(checked.plan.flow.destinations[checked.target.name]):
        require_free_path(checked, spec)

    def may_commit(receipt: Receipt) -> bool:
        faultpoints.reached("destination_written")
        try:
            with lease.committing(ends_job=False) as request:
                states.begin_commit(request, receipt)
        except LeaseLostError:
            return False
        outbound.undo_deleted()
        faultpoints.reached("before_destination_commit")
        return True

    try:
        writer.publish(may_commit)
    except NotCommittedError:
        with lease.committing(ends_job=False) as request:
            states.void_commit(request)
        raise
    faultpoints.reached("after_destination_commit")


def fail_unless_arrived(lease: Lease) -> bool:
    """For a request whose commit ended in a failure, which is noted already. True if it is red now."""
    writer, receipt = _writer(lease.job.request), Receipt.of(lease.job.request.receipt)
    faultpoints.reached("before_destination_look")
    if writer.has_arrived(receipt):
        return False
    with lease.committing() as request:
        states.void_commit(request)
        states.stop(request, State.FAILED)
    writer.tidy(receipt)
    return True


def note_arrival(request: LoadRequest) -> None:
    """Call it in the transaction that turns the request green."""
    journal.erase(request, phase=Phase.PUBLICATION, type="E", package=None)
    if request.receipt:
        kind = request.plan.flow.destinations[request.target.name].kind
        journal.note(request, Phase.PUBLICATION, Message(DELIVERED, kind.arrival(request.receipt)))


def table_of(run: Run) -> Table:
    """For a look into the table that the run is about to write, or would write."""
    assert run.flow.destinations[run.target_name].kind.keeps_rows
    return cast(Table, _writer(run))


def _writer(run: Run) -> Writer:
    """That of a dry run without a request has nothing to write."""
    flow, name, progress = run.flow, run.target_name, progress_of(run)
    request = progress if isinstance(progress, LoadRequest) else None
    payload = Payload(
        request=run.number,
        load=run.load_name,
        started_at=request.started_at if request else timezone.now(),
        marker=str(request.marker if request else uuid4()),
        owner=salted_hmac("destination", str(run.target_id)).hexdigest()[:12],
        storage=storage(),
        structure=flow.structure(name),
        outputs=outputs_of(request) if request else (),
    )
    spec = flow.destinations[name]
    return spec.kind.writer(spec, payload, Access(database_of(flow, spec), check_for("destinations", spec)))
