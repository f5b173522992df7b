"""A record that has moved to another source, such as from open to cleared items, stays in their target."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

import pyarrow as pa
from django.db.models import Q

from etlapp.loads.error_stack.stacking import HeldBack
from etlapp.loads.models import DataPackage, LoadRequest
from etlapp.loads.models.requests import HAS_ARRIVED, OPEN_STATES, REPOST
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.outputs import write_rows
from etlapp.loads.steps.readers import activations_after
from etlapp.loads.steps.safeguards.dropped.snapshot_deletions import KEYS_STAY
from etlapp.loads.steps.safeguards.keys.key_history import KeyHistory, as_written, same_targets
from etlapp.loads.steps.staged import staged_rows
from etlapp.loads.warehouse import storage
from etlcore.fields import POSITION
from etlcore.messages import Finding, MessageLog
from etlcore.publishing.drift.spared_rows import Reach, find_moved, outdated_positions, without_moved
from etlcore.publishing.snapshot_deletions import first_keys
from etlcore.sources.stores.scope import StorePointer
from etlcore.storage.duckdb_connection import Database, connect
from etlcore.stores.activation.results import read_result
from etlcore.stores.state import ChangeLog, Output, ResultFile
from etlcore.transform.effect import Effect


def spare_moved_rows(
    context: RunContext, effect: Effect, held: HeldBack, log: MessageLog, after: Sequence[Output] = ()
) -> pa.Table | None:
    """Gives such keys, and takes their records out of what the request delivers, by adding to `held`."""
    request = context.request
    if not _may_meet_moved_rows(request, effect, after):
        return None
    results = {
        package: ResultFile.model_validate(result)
        for package in request.packages.only("request", "number", "result")
        if (result := held.by_package.get(package.number, {"result": package.result})["result"])
    }
    now, reach = as_written(request, list(results.values())), _reach(request)
    last_modes = {"D", "R", "X"} if request.filtered else {"D", "R"}
    if not any(
        now.flags or reach.outdated or last_modes.intersection(file.modes) for file in results.values()
    ):
        return None
    history = KeyHistory(request, after)
    # A repair load may have read further, which `reach` tells.
    others = history.rivals(context, and_repairs=True)
    own = [written for each in history.own for written in each.requests]
    with connect(storage()) as database:
        count = others and find_moved(database, storage(), history.target, now, own, others, reach)
        if not count:
            return None
        cause = "Keys that have left this load stay, as another load has delivered them since"
        log.report(Finding(KEYS_STAY, cause, count, "key", first_keys(database, "moved", history.target)))
        for package, result in results.items():
            _spare_in_package(context, database, package, result, held)
        return database.sql("FROM moved").to_arrow_table()


def _may_meet_moved_rows(request: LoadRequest, effect: Effect, after: Sequence[Output]) -> bool:
    """A change log only tells that a row has left. A sum needs each of its reverse images."""
    flow, name = request.plan.flow, request.source_name
    spec = flow.stores.get(name) or flow.delta_of(name)
    has_changes = request.mode == REPOST or (request.mode == "delta" and request.pointer_before)
    is_logged = spec and spec.type in ("standard", "trigger")
    if not (is_logged and has_changes and effect.overwrites) or effect.accumulates:
        return False
    arrived = LoadRequest.objects.filter(HAS_ARRIVED, target__in=same_targets(request))
    return bool(after) or arrived.exclude(load=request.load_id).exists()


def _reach(request: LoadRequest) -> Reach:
    """Only a store tells how far it was read, so other requests from a table count as behind this one."""
    alike = LoadRequest.objects.filter(source=request.source_id, target__in=same_targets(request))
    positions = dict.fromkeys(alike.values_list("pk", flat=True), 0)
    if not request.source_store_id:
        return Reach(positions)
    after, own = StorePointer.of(request.pointer_before).version, request.source_version
    further = alike.filter(
        HAS_ARRIVED | Q(state__in=OPEN_STATES, pk__lt=request.pk), source_version__gt=after
    )
    further = further.filter(source_store=request.source_store_id)
    versions = dict(further.exclude(load=request.load_id).values_list("pk", "source_version"))
    read = activations_after(request.source_store_id, after).filter(pk__lte=max(versions.values(), default=0))
    logs = {pk: ChangeLog.model_validate(changes) for pk, changes in read.values_list("pk", "changes")}
    numbers, ends = list(logs), [0, *accumulate(log.rows for log in logs.values())]
    positions |= {pk: ends[bisect_right(numbers, version)] for pk, version in versions.items()}
    if (
        not (later := [part for pk, log in logs.items() if pk > own for part in log.parts])
        or not request.read
    ):
        return Reach(positions)
    source = request.plan.flow.structure(request.source_name)
    outdated = outdated_positions(storage(), source, staged_rows(request, [*source.key, POSITION]), later)
    return Reach(positions, {pk for pk, version in versions.items() if version > own}, outdated)


def _spare_in_package(
    context: RunContext, database: Database, package: DataPackage, result: ResultFile, held: HeldBack
) -> None:
    request = context.request
    target = request.plan.flow.structure(request.target.name)
    rest = without_moved(database, target, read_result(storage(), result))
    if spared := result.rows - rest.num_rows:
        name = f"unmoved-{request.pk}-{package.number}"
        file = write_rows(context, name, rest).content() if rest.num_rows else None
        waiting = held.by_package.get(package.number, {"rejects": None, "rows": 0})
        held.by_package[package.number] = waiting | {"result": file, "spared": spared}
