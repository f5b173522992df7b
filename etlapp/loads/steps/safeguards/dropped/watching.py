"""Shows a request's packages to the watch. Done over the whole request, so the cut does not matter."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import pyarrow as pa
from django.db.models import Max

from etlapp.loads.models import DataPackage, Light, LoadMessage, LoadRequest, State
from etlapp.loads.steps import shipping
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.outputs import outputs_of
from etlapp.loads.steps.safeguards.dropped.stale_rows import lasting_choices, remove_own
from etlapp.loads.steps.safeguards.keys.key_history import KeyHistory
from etlapp.loads.steps.safeguards.shares.inherited_rows import with_inherited
from etlapp.loads.steps.safeguards.trials import Trials
from etlapp.loads.warehouse import present, storage
from etlcore.checks.review.drift import is_row_for_row, whole_in_key
from etlcore.columns import contiguous
from etlcore.fields import RECORD
from etlcore.messages import MessageLog
from etlcore.publishing.drift.watch import (
    LOST_AFTER_IMAGE,
    Past,
    Watch,
    Watched,
    WatchedTable,
    fixed_by_filter,
)
from etlcore.publishing.keys.ownership import select_owned
from etlcore.publishing.keys.record_keys import replacing_key
from etlcore.publishing.tracing import mode_column
from etlcore.remedies import START_ANEW, Remedy
from etlcore.stores.activation.results import read_result
from etlcore.stores.reader import StoreReader
from etlcore.stores.state import Output, ResultFile
from etlcore.transform.compiled import compile_load
from etlcore.transform.effect import effect_of


@dataclass
class Drift:
    logs: dict[DataPackage, MessageLog] = field(default_factory=lambda: defaultdict(MessageLog))
    removed: pa.Table | None = None  # The keys that go under `dropped_keys: remove`.
    deletions: list[object] = field(default_factory=list)


def watch_for_drift(
    context: RunContext,
    output: Output,
    moved: pa.Table | None,
    deletions: Sequence[object] | None,
    log: MessageLog,
    after: Sequence[Output] = (),
) -> Drift:
    """`output` has the held-back records too, as a repost will bring them.

    `moved` are others' keys, and `deletions` the files of those that the request removes anyway.
    """
    request, drift = context.request, Drift()
    if not _may_drift(request):
        return drift
    flow, load = request.plan.flow, request.load_name
    packages = {package.number: package for package in request.packages.defer("steps", "printed")}
    filtering = [package for package in packages.values() if package.filtered]
    has_modes = mode_column(flow, load) in storage().read_arrow(filtering[0].staged["path"]).column_names
    if not ((past := _past(context)) or has_modes):
        return drift
    green = request.target.received_requests.filter(state__in=Light.GREEN.states).order_by("pk")
    with Trials.of(context) as trials:
        watch = Watch(flow, load, trials.rows, green.exclude(load=request.load).exists(), past)
        for package in filtering:
            watch.note_dropped(_watched(package))
        for package in packages.values() if has_modes else filtering:
            watch.examine(_watched(package))
    if moved:
        watch.excuse(moved, storage())
    for file in deletions or ():
        watch.excuse(read_result(storage(), ResultFile.model_validate(file)), storage())
    loaded = [each for other in green.filter(state=State.LOADED) for each in outputs_of(other)]
    target, outputs = watched_target(request), [*loaded, *after, output]
    removes = request.settings.dropped_keys == "remove" and _may_remove(request)
    if removes and (stale := watch.stale_keys(target, outputs)):
        drift.removed, drift.deletions = remove_own(context, stale, output, after, log)
        watch.excuse(drift.removed, storage())
    for number, message in watch.findings(target, outputs, _remedies(request)):
        drift.logs[packages[number]].add(message)
    return drift


def _only_overwrites(request: LoadRequest) -> bool:
    return effect_of(request.plan.flow, request.load_name).only_overwrites


def _may_remove(request: LoadRequest) -> bool:
    """Only a row whose key is certain, and that no other record of the source can fill."""
    flow, load = request.plan.flow, request.load_name
    chain = compile_load(flow, load)
    told = {*whole_in_key(chain), *fixed_by_filter(flow, load, chain[0].source)}
    return set(chain[0].source.key) <= told and bool(replacing_key(flow, load, effect_of(flow, load)))


def _remedies(request: LoadRequest) -> tuple[Remedy, ...]:
    if not _only_overwrites(request):
        return ()
    # Where rows move or are shared, another check would hold the row that is kept.
    may_keep = is_row_for_row(compile_load(request.plan.flow, request.load_name))
    removing = lasting_choices(request, ["remove"] if _may_remove(request) else [])
    keeping = lasting_choices(request, ["keep"] if may_keep else [])
    return (*removing, *keeping, START_ANEW) if removing else (START_ANEW, *keeping)


def _past(context: RunContext) -> Past | None:
    """For a table's or an extractor's delta. Its init looks for all the keys that are gone."""
    request, flow = context.request, context.request.plan.flow
    if not (request.mode == "delta" and request.pointer_before and flow.delta_of(request.source_name)):
        return None
    if effect_of(flow, request.load_name).accumulates:
        return None

    def owned() -> str:
        history = KeyHistory(request, with_repairs=True)
        own = select_owned(storage(), history.target, history.own, history.rivals(context))
        return with_inherited(context, own)

    def accepted() -> dict[str, int]:
        green = LoadRequest.objects.filter(load=request.load, state__in=Light.GREEN.states)
        kind = {"message_id": LOST_AFTER_IMAGE.id, "number": LOST_AFTER_IMAGE.number}
        warnings = LoadMessage.objects.filter(request__in=green, **kind)
        return dict(warnings.values_list("text").annotate(last=Max("request")))

    return Past(owned, accepted)


def watched_target(request: LoadRequest) -> StoreReader | WatchedTable:
    flow, name = request.plan.flow, request.target.name
    if name in flow.stores:
        return present()[name]
    return WatchedTable(storage(), flow.structure(name), shipping.table_of(request).stored_among)


def _may_drift(request: LoadRequest) -> bool:
    flow, target = request.plan.flow, request.target.name
    # A file or a table without a key only passes records on, and its reader decides what they mean.
    is_passing_on = target in flow.destinations and not flow.structure(target).key
    if not request.filtered or request.settings.mode != "delta" or is_passing_on:
        return False
    if request.settings.dropped_keys == "keep" and _only_overwrites(request):
        return False
    # The first delta from a store reads its active table, and so is a full load.
    is_init = bool(request.source_store_id) and not request.pointer_before
    is_plain_file = request.reads_files and not flow.record_mode_of(request.source_name)
    return not is_init and not is_plain_file


def _watched(package: DataPackage) -> Watched:
    files = storage()
    result = read_result(files, ResultFile.model_validate(package.result)) if package.result else None
    rejected = (
        files.read_arrow(package.rejects["path"])[RECORD] if package.rejects else pa.array([], pa.int64())
    )
    return Watched(package.number, files.read_arrow(package.staged["path"]), result, contiguous(rejected))
