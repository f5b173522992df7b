"""What each request stands for, now that repairs and snapshots may have replaced its rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from django.db.models import QuerySet

from etlapp.loads.models import Light, LoadRequest, Rewrite
from etlapp.loads.models.requests import REBUILD, REMOVE, UNDO
from etlapp.loads.steps.context import DryProgress, Run
from etlapp.loads.steps.outputs import deletions_of, output_of, results_of
from etlcore.stores.state import Output, TableFile
from etlcore.transform.writes import written_fields


@dataclass(frozen=True)
class Standing:
    outputs: Sequence[Output] | None  # Its rows, and then its deletions. None once they have expired.
    as_of: int  # The request that has made them.
    removed: Sequence[Output] = ()  # Rows that it no longer has, as they were removed before that.


def standing_of(request: LoadRequest, with_replaced: bool = False) -> Standing:
    """`with_replaced` disregards what later snapshots, and their undos, have made of it."""
    rewrites = request.rewrites.filter(made_by__state__in=Light.GREEN.states)
    if with_replaced:
        rewrites = rewrites.exclude(made_by__mode="snapshot").exclude(
            made_by__undoes__mode="snapshot", made_by__undoes__gt=request.pk
        )
    if not (rewrite := rewrites.order_by("made_by").last()):
        return _as_published(request)
    removed = list(map(Output.parse, rewrite.removed))
    if rewrite.made_by_id == request.pk:  # It only lists the rows that the request itself has left out.
        return replace(_as_published(request), removed=removed)
    outputs = None if rewrite.outputs is None else list(map(Output.parse, rewrite.outputs))
    return Standing(outputs, rewrite.made_by_id, removed)


def _as_published(request: LoadRequest) -> Standing:
    if not has_own_rows(request):
        return Standing([], request.pk)
    if not request.has_files:
        is_empty = not (request.written or request.snapshot_deletions or request.replaced_rows)
        return Standing([] if is_empty else None, request.pk)
    if request.mode == REBUILD:
        writes = written_fields(request.plan.flow, request.load_name)
        return Standing([Output(request.pk, results_of(request), writes)], request.pk)
    return Standing([replace(output_of(request), edit=None), *deletions_of(request)], request.pk)


def has_own_rows(request: LoadRequest) -> bool:
    """An undo and a rebuild from staged records only change what other requests stand for."""
    return request.mode != UNDO and (request.mode != REBUILD or reads_source(request))


def reads_source(run: Run | DryProgress) -> bool:
    return run.notes.rebuilt is not None and run.notes.rebuilt.reads_source


def place_of_rows(request: LoadRequest) -> int:
    """A rebuild's rows stand where its load's last did."""
    return (request.notes.rebuilt.place if request.notes.rebuilt else 0) or request.pk


def as_rewrites(made_by: int, standings: Mapping[int, Standing]) -> list[Rewrite]:
    return [
        Rewrite(
            made_by_id=made_by,
            request_id=number,
            outputs=[
                each.content()
                for each in standing.outputs or ()
                if each.files or each is (standing.outputs or ())[0]
            ],
            removed=[each.content() for each in standing.removed if each.files],
        )
        for number, standing in standings.items()
    ]


def removals(run: Run) -> QuerySet[LoadRequest]:
    own = LoadRequest.objects.filter(target=run.target_id, state__in=Light.GREEN.states, mode=REMOVE)
    return own.filter(pk__lt=run.number).order_by("pk")


def removed_files(run: Run, after: int = 0) -> list[TableFile]:
    """What the removals from its target have kept of the rows that they took."""
    listed = removals(run).filter(pk__gt=after).values_list("key_files", flat=True)
    return [TableFile.model_validate(file) for files in listed for file in files or ()]
