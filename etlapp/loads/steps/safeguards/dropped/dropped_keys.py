"""A later file's record is the newer version of its key. If the load drops it, the old row is out of date.

The same holds for a later record of an append store, and for one that would have passed through such a store.
It holds too for a full load that runs again under the same filter, and within one file or one read
if its records are versions.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import pyarrow as pa

from etlapp.loads.models import LoadRequest
from etlapp.loads.models.requests import UNDO
from etlapp.loads.repairs.history import standing_of
from etlapp.loads.steps.context import Run, RunContext, packages_of
from etlapp.loads.steps.outputs import has_discarded, in_target, output_of, results_of
from etlapp.loads.steps.safeguards.appended.inbound_layer import is_append_store, is_row_for_row, onward_flow
from etlapp.loads.steps.safeguards.dropped.dropped_copies import dropped_by_filter
from etlapp.loads.steps.safeguards.dropped.full_reruns import runs_it_answers_for, runs_that_kept_rows
from etlapp.loads.steps.safeguards.dropped.stale_rows import (
    CAUSE,
    ROWS_REMOVED,
    lasting_choices,
    rows_removed,
)
from etlapp.loads.steps.safeguards.files.late_files import has_later_files
from etlapp.loads.steps.safeguards.keys.key_history import KeyHistory, as_written, written_by
from etlapp.loads.steps.safeguards.keys.unwritten_keys import (
    has_written,
    reads_again,
    reads_versions,
    suspect_keys,
    unwritten_keys,
)
from etlapp.loads.steps.safeguards.repeats.record_versions import has_versions
from etlapp.loads.steps.safeguards.row_choices import DROPPED
from etlapp.loads.steps.safeguards.shares.adopted_rows import Adopted, adopted_by, with_adopted
from etlapp.loads.steps.safeguards.shares.inherited_rows import forerunners, reads_everything, with_inherited
from etlapp.loads.steps.safeguards.shares.regular_loads import KEEPS_DROPPED
from etlapp.loads.steps.safeguards.trials import Trials
from etlapp.loads.steps.staged import has_several_files
from etlapp.loads.warehouse import storage
from etlcore.definitions.flow import Flow
from etlcore.fields import Structure
from etlcore.messages import Finding, MessageLog
from etlcore.publishing.drift.dropped_keys import find_dropped, list_dropped
from etlcore.publishing.drift.watch import LOST_AFTER_IMAGE
from etlcore.publishing.keys.ownership import select_owned
from etlcore.publishing.keys.written import IS_THERE, Written, select_keys
from etlcore.publishing.snapshot_deletions import History, Vanished
from etlcore.remedies import Remedy
from etlcore.sources.files.scope import files_in
from etlcore.storage.duckdb_connection import connect, quote_all
from etlcore.stores.layout import REQUEST
from etlcore.stores.state import Output, ResultFile
from etlcore.transform.effect import Effect, effect_of

_REMOVING = DROPPED.removing("Remove these rows from the target")


def dropped_keys(
    context: RunContext, log: MessageLog, after: Sequence[Output], write: Callable[[pa.Table], ResultFile]
) -> list[object] | None:
    """The files that delete such rows, if that was chosen."""
    if context.settings.dropped_keys == "keep" or not (context.counts.filtered or has_discarded(context)):
        return None
    flow = onward_flow(context)
    looks_back = _may_drop_keys(context, flow)
    inherits = not looks_back and _may_drop_inherited(context)
    if not (looks_back or inherits or _may_drop_own_keys(context, flow)):
        return None
    # A late file's record may be the older version.
    removes = DROPPED.removes(context) or (
        context.settings.dropped_keys == "remove"
        and not (files_in(context.bounds) and has_later_files(context))
    )
    # With the records that are held back, as a repost will bring them.
    now, target = results_of(context), flow.structure(context.target_name)

    def written(among: str, rows: Sequence[ResultFile]) -> str:
        return select_written(context, flow, as_written(context, rows), among, after)

    def owned(among: str) -> str:
        if not looks_back:  # The rows of earlier requests are left to the watch, an init or a snapshot.
            numbers = [each.pk for each in forerunners(context)] if inherits else []
            numbers += [context.number] if _may_drop_own_keys(context, flow) else []
            return f"FROM ({written(among, now)}) WHERE {REQUEST} IN {numbers}"
        if context.mode != "full":
            return written(among, now)
        same = [context.number, *runs_it_answers_for(context).values_list("pk", flat=True)]
        same += [each.pk for each in forerunners(context)]
        return f"FROM ({written(among, now)}) WHERE {REQUEST} IN {same}"

    rereads = _rereads_versions(context, flow)
    is_asking = (context.mode != "delta" or rereads) and context.settings.dropped_keys == "hold"
    kept = _kept_keys(context, target, lambda among: written(among, ())) if is_asking else ()
    with Trials.of(context) as trials:
        if not find_dropped(storage(), target, suspect_keys(context, flow, trials), now, owned, None).count:
            return None
        unwritten = unwritten_keys(context, flow, trials)
        found = find_dropped(storage(), target, unwritten, now, owned, write if removes else None, kept)
    if found.count:
        finding = dropped_finding(context, found)
        # Removed just once, the row would come again with the next safety interval.
        log.report(replace(finding, remedies=finding.remedies[1:]) if rereads else finding)
    return [file.content() for file in found.deletions] or None


def select_written(
    context: RunContext, flow: Flow, now: Written, among: str, after: Sequence[Output] = ()
) -> str:
    """The keys that are the load's once `now` is written, each with its last REQUEST."""
    target = flow.structure(context.target_name)
    if flow is not context.flow:
        return _select_appended(context, target, now, among)
    history = KeyHistory(context, after, with_repairs=context.settings.mode == "delta")
    own = [*history.own[: len(history.own) - len(history.earlier_places)], History(context.number, [now])]
    owned = select_owned(storage(), target, own, history.rivals(context), among)
    owned = with_inherited(context, owned, [now], among, after)
    if context.settings.mode != "full":
        return owned
    repaired = Adopted(context, [], adopted_by(context, KEEPS_DROPPED).regular)
    return with_adopted(context, repaired, owned, now, among)


def _kept_keys(context: RunContext, target: Structure, written: Callable[[str], str]) -> Iterator[pa.Table]:
    """A full load drops the same records at each run, and a person is asked about them once."""
    for earlier in runs_that_kept_rows(context):
        flow = onward_flow(earlier)
        if flow.structure(earlier.target_name).key != target.key:
            continue

        def unchanged(among: str, since: int = earlier.pk) -> str:
            return f"FROM ({written(among)}) WHERE {REQUEST} <= {since}"

        with Trials.of(context, earlier) as trials:
            unwritten = unwritten_keys(earlier, flow, trials)
            found = list(list_dropped(storage(), target, unwritten, output_of(earlier).files, unchanged))
        yield from found


def _select_appended(run: Run, target: Structure, now: Written, among: str) -> str:
    """The keys whose last record in an append store is this load's."""
    names, own, others = {name: name for name in target.key}, list[Written](), list[Written]()
    for each in in_target(run).select_related("activation"):
        if written := written_by(each, names):
            (own if each.load_id == run.load_id else others).append(written)
    history = History(0, [*own, replace(now, names=names, flags={})])
    return select_owned(storage(), target, [history], others, among)


def removed_keys(requests: Sequence[LoadRequest], target: Structure) -> pa.Table | None:
    """Those that are gone after these requests of one load, if any of them has removed such rows."""
    names = {name: name for name in target.key}
    # After an undo, a later request stands for the deletions that it would have made itself.
    by_undo = LoadRequest.objects.filter(target__name=target.name, rewrites__made_by__mode=UNDO).distinct()
    taken_over = [
        Written(each.pk, names, deletions=output.files)
        for each in by_undo.exclude(mode="snapshot")
        if each in requests
        for output in (standing_of(each).outputs or ())[1:]
    ]
    if not (taken_over or any(map(_has_removed, requests))):
        return None
    history = [*filter(None, (written_by(request, names) for request in requests)), *taken_over]
    keys = select_keys(storage(), target, history)
    with connect(storage()) as database:
        return database.sql(
            f"SELECT {quote_all(target.key)} FROM ({keys}) WHERE NOT {IS_THERE}"
        ).to_arrow_table()


def _has_removed(request: LoadRequest) -> bool:
    """A standard store is recomputed from its rows, so no key needs an excuse."""
    if request.replaced_rows or not request.snapshot_deletions:
        return bool(request.replaced_rows)
    if request.source_store_id:
        return is_append_store(request.plan.flow, request.source_name)
    told = request.message_counts.filter(message_id=ROWS_REMOVED.id, number=ROWS_REMOVED.number)
    return request.mode != "snapshot" or told.exists()


def _may_drop_keys(run: Run, flow: Flow) -> bool:
    is_passed_on = flow is not run.flow and run.mode == "delta" and run.pointer_before
    if not (reads_versions(run) or is_passed_on or run.mode == "full"):
        return False
    effect = effect_of(flow, run.load_name)
    if not effect.only_overwrites:
        return False
    if run.mode == "full" and not is_append_store(run.flow, run.source_name):
        return not drops_only_by_key(run, effect) and _follows_other_records(run)
    if run.source_store_id and not is_passed_on:
        if not is_row_for_row(flow, run.load_name):
            return False
    elif not (len(files_in(run.bounds)) > 1 or has_written(run)):
        return False
    return reads_again(run) or not drops_only_by_key(run, effect)


def _may_drop_inherited(run: Run) -> bool:
    """Also in the first delta of files that writes. The watch sees to the later changes of other deltas."""
    is_unwatched = reads_everything(run) or (run.mode == "delta" and reads_versions(run))
    if not (is_unwatched and forerunners(run)):
        return False
    return not drops_only_by_key(run, effect_of(run.flow, run.load_name))


def _may_drop_own_keys(run: Run, flow: Flow) -> bool:
    """Those that it writes itself, from an earlier version."""
    if run.source_store_id or not has_versions(run, flow):
        return False
    effect = effect_of(flow, run.load_name)
    return effect.only_overwrites and not drops_only_by_key(run, effect)


def _rereads_versions(run: Run, flow: Flow) -> bool:
    has_delta = flow.delta_of(run.source_name)
    return run.mode == "delta" and bool(has_delta) and has_versions(run, flow)


def _follows_other_records(run: Run) -> bool:
    """Of an earlier run, or of another of its own files."""
    if runs_it_answers_for(run).exists():
        return True
    return reads_versions(run) and has_several_files(run)


def drops_only_by_key(run: Run, effect: Effect) -> bool:
    """Then it has never written the keys of those records."""
    source = run.flow.structure(run.source_name)
    by_filter = sum(dropped_by_filter(each.steps) for each in packages_of(run, "steps"))
    is_by_key = all(source[name] in effect.behind_key for name in run.settings.filter)
    return is_by_key and by_filter == run.counts.filtered


def dropped_finding(run: Run, found: Vanished) -> Finding:
    if found.deletions:
        return rows_removed(found.count, found.examples)
    advice = (
        f"If those records are newer versions, the rows no longer belong in {run.target_name}. If they "
        "are lines of another kind with the same key, set the request green, which keeps the rows."
    )
    if is_append_store(run.flow, run.target_name):
        advice += " To remove a row, a deletion is appended, which the loads from there pass on."
    remedies: tuple[Remedy, ...] = (_REMOVING, *lasting_choices(run))
    return Finding(LOST_AFTER_IMAGE, CAUSE, found.count, "key", found.examples, None, advice, remedies)
