"""A request's result files."""

from collections.abc import Callable, Sequence
from itertools import count

import pyarrow as pa
from django.db.models import Q, QuerySet

from etlapp.loads.jobs.leases import Lease
from etlapp.loads.models import DataPackage, Light, LoadRequest, Restatement, State
from etlapp.loads.models.requests import REPOST
from etlapp.loads.warehouse import StoreReaders, storage
from etlapp.prepared import prepared
from etlcore.stores.activation.results import write_result
from etlcore.stores.state import Output, ResultFile
from etlcore.transform.flags import as_flagged, deletion_flags, deletion_writes
from etlcore.transform.writes import written_fields


def write_rows(lease: Lease, name: str, rows: pa.Table) -> ResultFile:
    flow, target = lease.job.request.plan.flow, lease.job.request.target.name
    path = lease.path(name, ".parquet")
    return write_result(storage(), path, flow.target(target), flow.structure(target), rows)


def deletion_writer(lease: Lease, name: str) -> Callable[[pa.Table], ResultFile]:
    """Writes a file of deletions at each call. Where the load has `DELETE_FLAG()`, they only flag."""
    request, flow, numbers = lease.job.request, lease.job.request.plan.flow, count(1)

    def write(rows: pa.Table) -> ResultFile:
        stores = StoreReaders(flow, request.stores_as_of)
        flags = deletion_flags(flow, request.load_name, stores, request.started_at.date())
        return write_rows(lease, f"{name}-{next(numbers)}", as_flagged(rows, flags))

    return write


def output_of(request: LoadRequest, is_alone: bool = False) -> Output:
    """The rows that its packages made, without those that are held back. `is_alone`, it spares no row."""
    results = (
        package.result if is_alone and "spared" in (package.held_back or ()) else package.delivered
        for package in _results(request.pk)
    )
    files = [ResultFile.model_validate(result) for result in results if result]
    return Output(request.pk, files, written_fields(request.plan.flow, request.load_name))


def deletions_of(request: LoadRequest) -> list[Output]:
    return as_deletions(request, request.snapshot_deletions, request.replaced_rows)


def as_deletions(
    request: LoadRequest, vanished: Sequence[object] | None, replaced: Sequence[object] | None
) -> list[Output]:
    """A key that the source has lost may only be flagged. A row that a longer key replaces really goes."""
    found = []
    if vanished:
        writes = deletion_writes(request.plan.flow, request.load_name)
        found.append(Output(request.pk, list(map(ResultFile.model_validate, vanished)), writes))
    if replaced:
        found.append(Output(request.pk, list(map(ResultFile.model_validate, replaced)), [{}]))
    return found


def outputs_of(request: LoadRequest) -> list[Output]:
    """All that it does to its target: its rows, then its deletions and a repost's later writes."""
    restated = Restatement.objects.filter(request=request) if request.mode == REPOST else ()
    later = [Output(request.pk, list(map(ResultFile.model_validate, r.files)), r.writes) for r in restated]
    return [output_of(request), *deletions_of(request), *later]


def in_target(request: LoadRequest) -> QuerySet[LoadRequest]:
    """The requests whose rows are in its target. A destination's table keeps those of a deleted one."""
    is_in = Q(state__in=Light.GREEN.states) | Q(state=State.DELETED, receipt__isnull=False)
    return LoadRequest.objects.filter(is_in, target=request.target_id).order_by("pk")


@prepared
def _results(number: int) -> QuerySet[DataPackage]:
    return DataPackage.objects.filter(request=number).only("result", "held_back")
