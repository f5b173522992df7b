"""The keys of the records that a request has dropped or rejected, with their places among the versions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from operator import itemgetter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlapp.loads.models import DataPackage, LoadRequest
from etlapp.loads.models.requests import REPOST
from etlapp.loads.requests.packages import DISCARDED
from etlapp.loads.steps.context import Run, packages_of
from etlapp.loads.steps.outputs import in_target
from etlapp.loads.steps.safeguards.appended.inbound_layer import is_append_store, onward_flow, requests_read
from etlapp.loads.steps.safeguards.dropped.dropped_copies import are_copies
from etlapp.loads.steps.safeguards.repeats.record_versions import has_versions
from etlapp.loads.steps.safeguards.trials import Trials
from etlapp.loads.steps.staged import first_positions
from etlapp.loads.warehouse import storage
from etlcore.casting import as_text
from etlcore.columns import contiguous
from etlcore.definitions.flow import Flow
from etlcore.fields import FILE, ONLOOKER, POSITION, RECORD
from etlcore.publishing import tracing
from etlcore.publishing.drift.dropped_keys import FILE_START, KEEPS_KEY
from etlcore.sources.files.scope import files_in
from etlcore.storage.batches import gathered
from etlcore.stores.activation.fold import replaced
from etlcore.stores.layout import REQUEST
from etlcore.transform.filters import FieldFilter


def unwritten_keys(run: Run, flow: Flow, trials: Trials, as_versions: bool = False) -> Iterator[pa.Table]:
    """The key of each dropped or rejected record, with FILE_START. A dropped duplicate counts as rejected.

    `as_versions`, each record starts at its own position, whatever the source is.
    """
    keys_of, target = _key_finder(run, flow, trials, as_versions), flow.structure(run.target_name)
    for package, staged in _unwritten_records(run, flow):
        if keys := keys_of(staged):
            rows_at = partial(_rows_at, trials, run.flow, staged.drop_columns(KEEPS_KEY))
            keeps = pc.or_(keys[KEEPS_KEY], are_copies(package, target, keys, rows_at))
            yield replaced(keys, KEEPS_KEY, keeps).drop_columns(POSITION)


def suspect_keys(run: Run, flow: Flow, trials: Trials, as_versions: bool = False) -> Iterator[pa.Table]:
    """As `unwritten_keys`, but quicker, as it takes dropped duplicates for any dropped records."""
    keys_of, records = _key_finder(run, flow, trials, as_versions), _unwritten_records(run, flow)
    for _, alike in groupby((staged for _, staged in records), lambda staged: staged.schema):
        yield from (keys.drop_columns(POSITION) for keys in map(keys_of, gathered(alike)) if keys)


def _unwritten_records(run: Run, flow: Flow) -> Iterator[tuple[DataPackage, pa.Table]]:
    modes = ("", "N") if _is_watched(run) else ("", "N", "D", "R")
    for package in (each for each in packages_of(run) if each.filtered or each.rejected):
        if staged := _not_in_result(package, tracing.mode_column(flow, run.load_name), modes):
            yield package, _unless_discarded_and_dropped(run, package, staged)


def _key_finder(
    run: Run, flow: Flow, trials: Trials, as_versions: bool
) -> Callable[[pa.Table], pa.Table | None]:
    """As a deletion, a record passes the filters outside the key, and so gives the key that it has."""
    load, key = run.load_name, flow.structure(run.target_name).key
    plan = tracing.key_plan(flow, load)
    start_of = itemgetter(POSITION) if as_versions else record_starts(run, flow)
    if reads_again(run):  # A filter on the key may have changed.
        plan = plan.overlaid(Flow(loads={load: plan.loads[load].model_copy(update={"filter": {}})}))

    def keys_of(staged: pa.Table) -> pa.Table | None:
        if not (rows := trials.rows(plan, tracing.as_deletions(plan, load, staged.drop_columns(KEEPS_KEY)))):
            return None
        places = pc.index_in(rows[POSITION], contiguous(staged[POSITION]))
        keys = rows.select([*key, POSITION]).append_column(FILE_START, start_of(staged).take(places))
        return keys.append_column(KEEPS_KEY, staged[KEEPS_KEY].take(places))

    return keys_of


def _rows_at(trials: Trials, flow: Flow, staged: pa.Table, positions: pa.Array) -> pa.Table | None:
    return trials.rows(flow, staged.filter(pc.is_in(staged[POSITION], positions)))


def record_starts(run: Run, flow: Flow) -> Callable[[pa.Table], pa.ChunkedArray]:
    """Gives the position at which each record's file starts, or its request of an append store.

    Other records of a full load are one state of the source. Those of a delta are versions by their order,
    as are those of a request that read a store. A version starts at its own position.
    """
    if (reads_versions(run) or not run.source_store_id) and has_versions(run, flow):
        return lambda staged: staged[POSITION]
    if not reads_versions(run):
        if run.mode == "full":
            return lambda staged: pc.multiply(staged[POSITION], 0)
        return lambda staged: staged[POSITION]
    column, by_order = REQUEST if run.source_store_id else FILE, list[str]()
    if run.source_store_id:
        read = list(requests_read(run))
        by_plan = {(each.plan_id, each.load_id): each for each in read}
        ordered = {plan for plan, each in by_plan.items() if _has_appended_versions(each)}
        by_order = [str(each.pk) for each in read if (each.plan_id, each.load_id) in ordered]
    starts = first_positions(run, column)
    starts = starts.filter(pc.invert(pc.is_in(starts["name"], pa.array(by_order, pa.string()))))
    names, positions = contiguous(starts["name"]), starts["at"]
    return lambda staged: pc.coalesce(
        positions.take(pc.index_in(as_text(staged[column]), names)), staged[POSITION]
    )


def _has_appended_versions(request: LoadRequest) -> bool:
    return bool(request.source_store_id) or has_versions(request, onward_flow(request))


def _unless_discarded_and_dropped(run: Run, package: DataPackage, staged: pa.Table) -> pa.Table:
    """No repost will bring a discarded record, so it counts as dropped if a sound value fails the filter."""
    if not (places := (package.rejects or {}).get(DISCARDED)):
        return staged
    source, is_rejected = run.flow.structure(run.source_name), staged[KEEPS_KEY]
    discarded = staged.filter(pc.is_in(staged[POSITION], pa.array(places, pa.int64())))
    for name, lines in run.settings.filter.items() if discarded.num_rows else ():
        field = source[name]
        sound = tracing.typed(discarded, replace(source, fields=(field,)))
        dropped = sound[POSITION].filter(pc.invert(FieldFilter(field.type, lines).passes(sound[field.name])))
        is_rejected = pc.and_not(is_rejected, pc.is_in(staged[POSITION], contiguous(dropped)))
    return staged.drop_columns(KEEPS_KEY).append_column(KEEPS_KEY, is_rejected)


def _not_in_result(package: DataPackage, mode: str, wanted: Sequence[str]) -> pa.Table:
    """Those of the `wanted` modes, with KEEPS_KEY."""
    files = storage()
    staged = files.read_arrow(package.staged["path"])
    nothing = pa.array([], pa.int64())
    written = files.read_parquet(package.result["path"], [RECORD])[RECORD] if package.result else nothing
    rejected = files.read_arrow(package.rejects["path"], [RECORD])[RECORD] if package.rejects else nothing
    is_left = np.ones(staged.num_rows + 1, bool)
    is_left[contiguous(written).drop_null().to_numpy()] = False
    if ONLOOKER in staged.column_names:
        is_left[1:] &= ~staged[ONLOOKER].to_numpy()
    records = pa.array(np.flatnonzero(is_left[1:]) + 1)
    left = staged.take(pc.subtract(records, 1))
    has_mode = pc.is_in(tracing.plain_modes(left, mode), pa.array(wanted))
    return left.append_column(KEEPS_KEY, pc.is_in(records, rejected)).filter(has_mode)


def reads_versions(run: Run) -> bool:
    if run.source_store_id:
        return run.mode != REPOST and is_append_store(run.flow, run.source_name)
    if run.mode == "full":
        return run.reads_files
    return bool(files_in(run.bounds)) and run.mode == "delta"


def _is_watched(run: Run) -> bool:
    """Whether the watch sees to its dropped deletions and before images."""
    mode = run.settings.mode if run.mode == REPOST else run.mode
    is_next = mode == "delta" and (run.pointer_before or not run.source_store_id)
    return bool(is_next) and not is_append_store(run.flow, run.target_name)


def reads_again(run: Run) -> bool:
    return bool(files_in(run.bounds)) and not run.pointer_before and has_written(run)


def has_written(run: Run) -> bool:
    return in_target(run).filter(load=run.load_id, written__gt=0).exists()
