"""Takes one request out of its target, as if it had never run."""

from dataclasses import replace

import pyarrow as pa

from etlapp.loads.models import Light, LoadRequest
from etlapp.loads.models.requests import HAS_ARRIVED, REPOST
from etlapp.loads.repairs.effects import Repaired, Replaying, as_edit
from etlapp.loads.repairs.history import Standing, standing_of
from etlapp.loads.repairs.keeping_out.reversals import without_later_reversals
from etlapp.loads.repairs.objections import objection_to_undo
from etlapp.loads.repairs.records import ExpiredError
from etlapp.loads.repairs.rewriting import Rewriter
from etlapp.loads.repairs.undoing.later_deletions import settle_later_deletions
from etlapp.loads.repairs.undoing.replaced_rows import ReplacedRows
from etlapp.loads.steps.context import RunContext
from etlapp.loads.warehouse import storage
from etlcore.errors import LoadlightError
from etlcore.fields import POSITION
from etlcore.messages import Finding, MessageKind, MessageLog
from etlcore.publishing.write_sets import WriteSets, select_outputs
from etlcore.stores.layout import REQUEST
from etlcore.stores.state import ResultFile

ROWS_MAY_BE_OLDER = MessageKind("W", "REPAIR", 1)


def undone(context: RunContext, log: MessageLog) -> Repaired:
    request = LoadRequest.objects.select_related("target", "plan").get(pk=context.undoes_id or 0)
    if objection := objection_to_undo(request):
        raise LoadlightError(objection)
    try:
        found = _repaired(context, request, log)
    except ExpiredError as error:
        raise LoadlightError(
            f"{request} cannot be undone. {error} Correct the data with a new load instead."
        ) from error
    if found.replaced and request.target.kind == "destinations":
        _warn_of_older_rows(
            request, sum(ResultFile.model_validate(file).rows for file in found.replaced), log
        )
    return found


def _warn_of_older_rows(request: LoadRequest, count: int, log: MessageLog) -> None:
    """Loadlight knows only what it has written to a table itself."""
    earlier = LoadRequest.objects.filter(HAS_ARRIVED, target=request.target_id, pk__lte=request.pk)
    if not earlier.filter(receipt__was_empty=True).exists():
        cause = (
            f"The table of {request.target.name} had rows before Loadlight wrote to it, so request "
            f"{request.pk} may have overwritten some, and this undo would delete them"
        )
        advice = (
            "Set it green if that request has added these rows. Otherwise set it red, and load their "
            "right values."
        )
        log.report(Finding(ROWS_MAY_BE_OLDER, cause, count, "row", advice=advice))


def _repaired(context: RunContext, request: LoadRequest, log: MessageLog) -> Repaired:
    rewriter, replaced = Rewriter(context), ReplacedRows(context, request)
    rewritten = {request.pk: Standing([], context.number), **_without_reposted(request, rewriter)}
    rewritten |= without_later_reversals(context, request, rewritten, log)
    if context.flow.target(context.target_name).is_keyed:
        replaced.require_unrebuilt()
        return _replayed(context, request, rewritten, log)
    rewritten |= replaced.restored(rewriter)
    return replace(as_edit(context, rewritten), rewritten=replaced.still_replaced(rewriter) | rewritten)


def _without_reposted(request: LoadRequest, rewriter: Rewriter) -> dict[int, Standing]:
    """Its rejected records have never come, and so nor have their corrections."""
    green, found = LoadRequest.objects.filter(target=request.target_id, state__in=Light.GREEN.states), {}
    for repost in green.filter(load=request.load_id, mode=REPOST, taken_entries__request=request).distinct():
        others = repost.taken_entries.filter(request__state__in=Light.GREEN.states).exclude(request=request)
        staying = pa.table({POSITION: pa.array(others.values_list("sequence", flat=True), pa.int64())})
        found[repost.pk] = rewriter.rewritten(repost, [staying] if staying.num_rows else None)
    return found


def _replayed(
    context: RunContext, request: LoadRequest, rewritten: dict[int, Standing], log: MessageLog
) -> Repaired:
    target, replaying = context.flow.structure(context.target_name), Replaying(context)
    standings = [standing_of(each) for each in LoadRequest.objects.filter(pk__in=rewritten)]
    if any(each.outputs is None for each in standings):
        raise ExpiredError("Housekeeping has removed its results.")
    outputs = [output for each in standings for output in each.outputs or ()]
    settle_later_deletions(context, request, replaying, rewritten, log)
    keys = select_outputs(storage(), target, outputs, WriteSets(target), REQUEST)
    deletes = len(rewritten) > 1 or any(
        index or {"D", "R"} & set(file.modes) for index, each in enumerate(outputs) for file in each.files
    )
    is_store = context.target_name in context.flow.stores
    fields = target.names if is_store else replaying.fields_of(replaying.requests if deletes else [request])
    return replaying.repaired(keys, rewritten, fields, exact_from=request.pk)
