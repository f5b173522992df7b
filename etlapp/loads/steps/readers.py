"""Where a run's records come from: a source, a store, or the load's error stack."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from django.db.models import QuerySet

from etlapp.loads.error_stack.entries import Stack
from etlapp.loads.models import Decision, StoreVersion
from etlapp.loads.models.requests import REPOST
from etlapp.loads.repairs.rereading.records import PresentRecords
from etlapp.loads.requests.pointers import positions, triggers
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.safeguards.appended.appended_rows import store_records
from etlapp.loads.steps.safeguards.appended.inbound_layer import as_read_onward
from etlapp.loads.steps.safeguards.dropped.full_reruns import must_read_dropped
from etlapp.loads.steps.safeguards.replacing import replaced_paths
from etlapp.loads.steps.safeguards.shares.inherited_rows import must_read_inherited
from etlapp.modeling.allowed_paths import check_for
from etlapp.modeling.connections import database_of
from etlcore.fields import RECORDMODE
from etlcore.messages import Message, MessageError, MessageKind, MessageLog
from etlcore.sources.kinds import reader_for
from etlcore.sources.number_guard import RESTART_NUMBERS
from etlcore.sources.reading import Extraction, Reader, WithoutData
from etlcore.sources.scope import Bounds, Scope
from etlcore.sources.stores.scope import StoreBounds, StorePointer
from etlcore.stores.reader import StoreReader
from etlcore.stores.state import ChangeLog
from etlcore.transform.effect import effect_of

FIELD_MISSING = MessageKind("E", "STACK", 8)
NO_CHANGES = MessageKind("I", "DELTA", 6)


def reader_of(context: RunContext) -> Reader:
    if context.mode == REPOST:
        return StackReader(context)
    reader = StoreSourceReader(context) if context.source_store_id else reader_for(extraction_of(context))
    return WithoutData(reader) if context.is_without_data else reader


def extraction_of(context: RunContext) -> Extraction:
    flow, start, is_delta = context.flow, context.start, context.mode == "delta"
    source, has_target = flow.sources[context.source_name], bool(context.target_name)
    keeps_triggers = is_delta and not context.is_dry_run and triggers.has_trigger_delta(source)
    return Extraction(
        flow,
        context.settings,
        context.source_name,
        update_mode=start.update_mode,
        pointers=start.pointers,
        file=Path(context.file) if context.file else None,
        is_upload=context.is_upload,
        replaced_paths=replaced_paths(context) if is_delta else (),
        replacements=start.replacements,
        accumulates=start.accumulates,
        feeds_overwriting=has_target and bool(context.settings.filter and as_read_onward(context)),
        reads_dropped=has_target and (must_read_dropped(context) or must_read_inherited(context)),
        check_file=check_for("sources", source),
        is_trial=context.is_dry_run,
        request=context.request_number,
        load_name=context.load_name if has_target else "",
        stores=context.stores,
        database=database_of(flow, source),
        source_id=(context.source_id or 0) if triggers.has_trigger_delta(source) else 0,
        needed_pointers=triggers.needed_pointers(context.source_name) if keeps_triggers else None,
        reached=start.reached,
        numbers_restart=is_delta and _is_told_of_restart(context),
    )


def _is_told_of_restart(context: RunContext) -> bool:
    told = Decision.objects.filter(action=Decision.Action.REMEDY, reason=RESTART_NUMBERS.label)
    return told.filter(request__in=[context.number, context.repeats_id or context.number]).exists()


def activations_after(store_id: int | None, version: int) -> QuerySet[StoreVersion]:
    logged = StoreVersion.objects.filter(store=store_id, changes__has_key="parts", is_undone=False)
    return logged.filter(pk__gt=version).order_by("pk")


class StoreSourceReader:
    """A delta reads the change log. Its first run, and a full load, read the active table."""

    def __init__(self, context: RunContext) -> None:
        self._context = context

    def scope(self, log: MessageLog) -> Scope:
        context, before = self._context, self._context.pointer_before
        if context.mode != "delta":
            return Scope(StoreBounds(version=context.stores_as_of))
        after = StorePointer.of(before).version if before else 0
        new = activations_after(context.source_store_id, after).filter(pk__lte=context.stores_as_of)
        is_stepping = before and context.settings.request_by_request and not context.is_rebuild
        last = new.first() if is_stepping else new.last()
        if context.selection or (context.is_rebuild and last is None):  # The next delta fetches the changes.
            return Scope(StoreBounds(after=after, version=after))
        if before and last is None:
            log.add(Message(NO_CHANGES, f"{context.source_name} has not changed since the last delta."))
            return Scope(StoreBounds(after=after, version=after))
        newest = last.requests.order_by("pk").last() if last else None
        version = last.pk if last else 0
        bounds = StoreBounds(after=after if before else None, version=version)
        label = f"request {newest.pk}" if newest else "the start"
        return Scope(bounds, StorePointer(version=version, label=label))

    def read(self, bounds: Bounds, log: MessageLog) -> Iterator[pa.Table]:
        context, own = self._context, StoreBounds.of(bounds)
        records = partial(store_records, context.flow, context.load_name, log)
        if own.after is None:
            reader = context.stores[context.source_name]
            return chain(self._passed_deletions(reader, own.version), records(reader))
        return records(self._changes(own.after, own.version), own.after)

    def _passed_deletions(self, reader: StoreReader, up_to: int) -> Iterator[pa.Table]:
        """A repeated init moves the pointer past deletions of which the active table shows nothing."""
        context = self._context
        reached = positions.reached(context) if context.repeats_id else None
        accumulates = effect_of(context.flow, context.load_name).accumulates
        if reached and reader.store.type == "standard" and not accumulates:
            for rows in self._changes(StorePointer.of(reached).version, up_to).scan_changes():
                yield rows.filter(pc.equal(rows[RECORDMODE], "R"))

    def _changes(self, after: int, up_to: int) -> StoreReader:
        context = self._context
        reader = context.stores[context.source_name]
        new = activations_after(context.source_store_id, after).filter(pk__lte=up_to)
        logs = [ChangeLog.model_validate(changes) for changes in new.values_list("changes", flat=True)]
        return replace(reader, changes=logs)


class StackReader:
    def __init__(self, context: RunContext) -> None:
        self._context = context

    def scope(self, log: MessageLog) -> Scope:
        return Scope(Bounds())

    def read(self, bounds: Bounds, log: MessageLog) -> Iterator[pa.Table]:
        stack = Stack.of(self._context)
        if objection := stack.objection_to_repost():
            raise MessageError(Message(FIELD_MISSING, objection))
        return PresentRecords(self._context, log).waiting()
