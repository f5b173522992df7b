"""A request's result files."""

from collections.abc import Callable, Sequence
from itertools import count
from uuid import uuid4

import pyarrow as pa
from django.db.models import QuerySet

from etlapp.loads.models import DataPackage, LoadRequest, Restatement
from etlapp.loads.models.requests import HAS_ARRIVED, REPOST
from etlapp.loads.requests.packages import discarded_in
from etlapp.loads.steps.context import Run, RunContext, packages_of
from etlapp.loads.warehouse import storage
from etlapp.prepared import prepared
from etlcore.stores.activation.results import write_result
from etlcore.stores.state import Output, ResultFile
from etlcore.transform.flags import as_flagged, deletion_flags, deletion_writes
from etlcore.transform.writes import written_fields


def write_rows(context: RunContext, name: str, rows: pa.Table) -> ResultFile:
    flow, target = context.flow, context.target_name
    path = context.path(name, ".parquet")
    return write_result(storage(), path, flow.target(target), flow.structure(target), rows)


def rows_writer(context: RunContext, name: str) -> Callable[[pa.Table], ResultFile]:
    """Writes a file at each call."""
    numbers, own = count(1), uuid4().hex[:6]
    return lambda rows: write_rows(context, f"{name}-{own}-{next(numbers)}", rows)


def deletion_writer(context: RunContext, name: str) -> Callable[[pa.Table], ResultFile]:
    """Writes a file of deletions at each call. Where the load has `DELETE_FLAG()`, they only flag."""
    flow, numbers = context.flow, count(1)

    def write(rows: pa.Table) -> ResultFile:
        flags = deletion_flags(flow, context.load_name, context.stores, context.today)
        return write_rows(context, f"{name}-{next(numbers)}", as_flagged(rows, flags))

    return write


def output_of(request: LoadRequest, is_alone: bool = False) -> Output:
    """The rows that its packages made, without those that are held back. `is_alone`, it spares no row."""
    if request.output:
        return Output.parse(request.output)
    results = (
        package.result if is_alone and "spared" in (package.held_back or ()) else package.delivered
        for package in _results(request.pk)
    )
    files = [ResultFile.model_validate(result) for result in results if result]
    return Output(request.pk, files, written_fields(request.plan.flow, request.load_name))


def results_of(run: Run) -> list[ResultFile]:
    """The rows that its packages made, with those that are held back."""
    return [ResultFile.model_validate(each.result) for each in packages_of(run, "result") if each.result]


def has_discarded(run: Run) -> bool:
    """Whether it has rejected a record again whose entry was discarded."""
    return bool(run.counts.rejected) and any(map(discarded_in, packages_of(run, "rejects")))


def deletions_of(request: LoadRequest) -> list[Output]:
    return as_deletions(request, request.snapshot_deletions, request.replaced_rows)


def as_deletions(
    run: Run, vanished: Sequence[object] | None, replaced: Sequence[object] | None
) -> list[Output]:
    """A key that the source has lost may only be flagged. A row that a longer key replaces really goes."""
    found = []
    if vanished:
        writes = deletion_writes(run.flow, run.load_name)
        found.append(Output(run.number, list(map(ResultFile.model_validate, vanished)), writes))
    if replaced:
        found.append(Output(run.number, list(map(ResultFile.model_validate, replaced)), [{}]))
    return found


def outputs_of(request: LoadRequest) -> list[Output]:
    """All that it does to its target: its rows, then its deletions and a repost's later writes."""
    restated = Restatement.objects.filter(request=request) if request.mode == REPOST else ()
    later = [Output(request.pk, list(map(ResultFile.model_validate, r.files)), r.writes) for r in restated]
    return [output_of(request), *deletions_of(request), *later]


def in_target(run: Run) -> QuerySet[LoadRequest]:
    """The requests whose rows are in its target. A destination's table keeps those of a deleted one."""
    return LoadRequest.objects.filter(HAS_ARRIVED, target=run.target_id).order_by("pk")


@prepared
def _results(number: int) -> QuerySet[DataPackage]:
    return DataPackage.objects.filter(request=number).only("result", "held_back")
