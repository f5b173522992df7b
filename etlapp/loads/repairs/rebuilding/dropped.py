"""A rebuild follows `dropped_keys` as the requests would have, had they run under the present rules."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import pyarrow as pa

from etlapp.loads.models import DataPackage, LoadRequest, StackEntry
from etlapp.loads.models.requests import REPOST
from etlapp.loads.repairs.covering import Share, shares, under_own_filter
from etlapp.loads.repairs.history import Standing, standing_of
from etlapp.loads.steps.context import DryProgress, RunContext
from etlapp.loads.steps.outputs import as_deletions, deletion_writer
from etlapp.loads.steps.safeguards.dropped.dropped_keys import dropped_finding
from etlapp.loads.steps.safeguards.dropped.stale_rows import rows_removed
from etlapp.loads.steps.safeguards.keys.key_history import KeyHistory, as_written
from etlapp.loads.steps.safeguards.keys.unwritten_keys import unwritten_keys
from etlapp.loads.steps.safeguards.row_choices import DROPPED
from etlapp.loads.steps.safeguards.trials import Trials
from etlapp.loads.warehouse import storage
from etlcore.messages import MessageLog
from etlcore.publishing.keys.written import Written
from etlcore.publishing.repairs.dropped import DroppedKeys
from etlcore.publishing.snapshot_deletions import Vanished, deletion_rows, first_keys
from etlcore.storage.duckdb_connection import connect
from etlcore.stores.state import Output
from etlcore.transform.effect import effect_of


def with_dropped_keys(
    context: RunContext,
    rewritten: Mapping[int, Standing],
    packages: Mapping[int | None, Sequence[DataPackage]],
    log: MessageLog,
) -> dict[int, Standing]:
    """`rewritten` still has the deletions that its requests made. `packages` are by their request."""
    effect, found = effect_of(context.flow, context.load_name), dict(rewritten)
    has_deletions = any((each.outputs or ())[1:] for each in rewritten.values())
    if not (effect.only_overwrites and (context.counts.filtered or has_deletions)):
        return found
    standing, history = list(shares(context)), KeyHistory(context)
    requests, target = {share.request.pk: share.request for share in standing}, history.target
    reposts = [number for number, request in requests.items() if request.mode == REPOST]
    entries = StackEntry.objects.filter(taken_by__in=reposts).order_by()
    origins = list(entries.values_list("taken_by", "sequence", "request", "position"))
    with connect(storage()) as database:
        keys = DroppedKeys(database, storage(), target, origins)
        for number in requests.keys() & packages.keys():
            keys.add_unwritten(number, _unwritten(context, requests[number], packages[number]))
        old, new, deleted, lost = _histories(context, history, requests, rewritten)
        keys.compare(old, new, deleted, [*lost, *history.rivals(context)], _answers_for(context, standing))
        if count := keys.remove_stale(
            [n for n in rewritten if n in requests and _removes(context, requests[n])]
        ):
            log.report(rows_removed(count, first_keys(database, "gone", target)))
        if context.settings.dropped_keys != "keep" and (count := len(database.table("doubtful"))):
            examples = first_keys(database, "doubtful", target)
            log.report(dropped_finding(context, Vanished(count=count, examples=examples)))
        for number in rewritten.keys() & keys.changed_requests():
            write = deletion_writer(context, f"dropped-{context.number}-{number}")
            files = [write(deletion_rows(rows, target)).content() for rows in keys.deletions_of(number)]
            own = (replace(each, request=number) for each in as_deletions(context, files, None))
            rows, _, replaced = _parts(requests[number], rewritten[number])
            found[number] = replace(rewritten[number], outputs=[rows, *own, *replaced])
    return found


def _unwritten(
    context: RunContext, request: LoadRequest, packages: Sequence[DataPackage]
) -> Iterator[pa.Table]:
    """As that request would find them among the packages that were run for it."""
    if not any(package.filtered for package in packages):
        return
    progress = DryProgress(request.bounds, source_version=request.source_version, packages=list(packages))
    flow, pointer = under_own_filter(context, request), request.pointer_before
    run = replace(context, flow=flow, mode=request.mode, progress=progress, pointer_before=pointer)
    with Trials.of(context) as trials:
        yield from unwritten_keys(run, flow, trials)


def _histories(
    context: RunContext,
    history: KeyHistory,
    requests: Mapping[int, LoadRequest],
    rewritten: Mapping[int, Standing],
) -> tuple[list[Written], list[Written], list[Written], list[Written]]:
    """As `DroppedKeys.compare` takes them."""
    old, new, deleted, lost = list[Written](), list[Written](), list[Written](), list[Written]()
    for number, request in requests.items():
        before, nothing = standing_of(request), replace(as_written(context, []), request=number)
        for found, standing in ((old, before), (new, rewritten.get(number, before))):
            if standing.outputs is None:
                found += filter(None, [history.written(request)])
            else:
                found.append(replace(nothing, rows=_parts(request, standing)[0].files))
        _, vanished, replaced = _parts(request, rewritten.get(number, before))
        deleted += (replace(nothing, deletions=each.files) for each in vanished)
        lost += (replace(nothing, deletions=each.files) for each in replaced)
    return old, new, deleted, lost


def _parts(request: LoadRequest, standing: Standing) -> tuple[Output, list[Output], list[Output]]:
    """Its rows, its deletions of keys that are gone, and those of rows that others have replaced."""
    rows, *deletions = standing.outputs or [Output(request.pk, [], [])]
    return (rows, deletions[:-1], deletions[-1:]) if request.replaced_rows else (rows, deletions, [])


def _answers_for(context: RunContext, standing: Sequence[Share]) -> dict[int, int]:
    """Where several rows of the source may fill one key, a dropped one says nothing about it."""
    source, effect = context.flow.structure(context.source_name), effect_of(context.flow, context.load_name)
    if not set(source.key) <= {field.name for field in effect.behind_key}:
        return {}
    filters = [share.own for share in standing]
    return {
        share.request.pk: 0 if share.request.mode == "delta" else filters.index(share.own) + 1
        for share in standing
        if share.request.mode in ("delta", "full")
    }


def _removes(context: RunContext, request: LoadRequest) -> bool:
    """Despite the setting, a request is held if its file came late, and a person may have kept the rows."""
    was_kept = (
        request.is_approved and request.settings.dropped_keys == "remove" and not DROPPED.removes(request)
    )
    return DROPPED.removes(context) or (context.settings.dropped_keys == "remove" and not was_kept)
