"""Where a request's records come from: a source, a store, or the load's error stack."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from django.db.models import QuerySet

from etlapp.loads.error_stack.entries import Stack
from etlapp.loads.models import Decision, LoadRequest, StoreVersion
from etlapp.loads.models.requests import REPOST
from etlapp.loads.requests.pointers import positions, triggers
from etlapp.loads.requests.pointers.routes import Route
from etlapp.loads.steps.safeguards.appended.appended_rows import store_records
from etlapp.loads.steps.safeguards.appended.inbound_layer import as_read_onward
from etlapp.loads.steps.safeguards.dropped.full_reruns import must_read_dropped
from etlapp.loads.steps.safeguards.replacing import replaced_paths
from etlapp.loads.steps.safeguards.reversals.taking_back import REVERSED, Reversals
from etlapp.loads.steps.safeguards.shares.inherited_rows import must_read_inherited
from etlapp.loads.warehouse import StoreReaders
from etlapp.modeling.allowed_paths import check_for
from etlapp.modeling.connections import database_of
from etlcore.fields import RECORDMODE
from etlcore.messages import Message, MessageError, MessageKind, MessageLog
from etlcore.publishing.effect import effect_of
from etlcore.sources.kinds import reader_for
from etlcore.sources.reading import Extraction, Reader, Scope, WithoutData
from etlcore.sources.sql.reader import RESTART_NUMBERS
from etlcore.stores.reader import StoreReader
from etlcore.stores.state import ChangeLog

FIELD_MISSING = MessageKind("E", "STACK", 8)
NO_CHANGES = MessageKind("I", "DELTA", 6)


def reader_of(request: LoadRequest) -> Reader:
    if request.mode == REPOST:
        return StackReader(request)
    reader = StoreSourceReader(request) if request.source_store_id else reader_for(extraction_of(request))
    return WithoutData(reader) if request.is_without_data else reader


def extraction_of(request: LoadRequest) -> Extraction:
    flow, is_delta = request.plan.flow, request.mode == "delta"
    has_triggers = is_delta and triggers.has_trigger_delta(flow.sources[request.source_name])
    after_init = "repeat" if request.repeats_id else "delta"
    return Extraction(
        flow,
        request.settings,
        request.source_name,
        update_mode=(after_init if request.pointer_before else "init") if is_delta else "full",
        pointers=positions.history(request) if is_delta else (),
        file=Path(request.file) if request.file else None,
        is_upload=request.is_upload,
        replaced_paths=replaced_paths(request) if is_delta else (),
        replacements=positions.replacements(Route.of(request)) if is_delta else (),
        accumulates=effect_of(flow, request.load_name).accumulates,
        feeds_overwriting=bool(request.settings.filter and as_read_onward(request)),
        reads_dropped=must_read_dropped(request) or must_read_inherited(request),
        check_file=check_for("sources", flow.sources[request.source_name]),
        request=request.pk,
        load_name=request.load_name,
        stores=StoreReaders(flow, request.stores_as_of),
        database=database_of(flow, flow.sources[request.source_name]),
        source_id=request.plan.versions.get(definition__kind="sources").definition_id if has_triggers else 0,
        needed_pointers=triggers.needed_pointers(request.source_name) if has_triggers else None,
        reached=positions.reached(request) if request.repeats_id else None,
        numbers_restart=is_delta and _is_told_of_restart(request),
    )


def _is_told_of_restart(request: LoadRequest) -> bool:
    told = Decision.objects.filter(action=Decision.Action.REMEDY, reason=RESTART_NUMBERS.label)
    return told.filter(request__in=[request.pk, request.repeats_id or request.pk]).exists()


def activations_after(store_id: int | None, version: int) -> QuerySet[StoreVersion]:
    logged = StoreVersion.objects.filter(store=store_id, changes__has_key="parts", is_undone=False)
    return logged.filter(pk__gt=version).order_by("pk")


class StoreSourceReader:
    """A delta reads the change log. Its first run, and a full load, read the active table."""

    def __init__(self, request: LoadRequest) -> None:
        self._request = request

    def scope(self, log: MessageLog) -> Scope:
        request, before = self._request, self._request.pointer_before
        if request.mode != "delta":
            return Scope({"version": request.stores_as_of})
        after = before["version"] if before else 0
        new = activations_after(request.source_store_id, after).filter(pk__lte=request.stores_as_of)
        last = new.first() if before and request.settings.request_by_request else new.last()
        if before and last is None:
            log.add(Message(NO_CHANGES, f"{request.source_name} has not changed since the last delta."))
            return Scope({"after": after, "version": after})
        newest = last.requests.order_by("pk").last() if last else None
        pointer = {
            "version": last.pk if last else 0,
            "label": f"request {newest.pk}" if newest else "the start",
        }
        bounds: dict[str, Any] = {"after": after if before else None, "version": pointer["version"]}
        if before and (reversals := Reversals(request)):
            bounds |= reversals.account(self._changes(after, bounds["version"]).scan_changes(), log)
        return Scope(bounds, pointer)

    def read(self, bounds: dict[str, Any], log: MessageLog) -> Iterator[pa.Table]:
        request = self._request
        records = partial(store_records, request.plan.flow, request.load_name, log)
        if bounds.get("after") is None:
            reader = StoreReaders(request.plan.flow, request.stores_as_of)[request.source_name]
            return chain(self._passed_deletions(reader, bounds["version"]), records(reader))
        changes = records(self._changes(bounds["after"], bounds["version"]), bounds["after"])
        return Reversals(request).applied_to(changes, bounds["version"]) if REVERSED in bounds else changes

    def _passed_deletions(self, reader: StoreReader, up_to: int) -> Iterator[pa.Table]:
        """A repeated init moves the pointer past deletions of which the active table shows nothing."""
        request = self._request
        reached = positions.reached(request) if request.repeats_id else None
        accumulates = effect_of(request.plan.flow, request.load_name).accumulates
        if reached and reader.store.type == "standard" and not accumulates:
            for rows in self._changes(reached["version"], up_to).scan_changes():
                yield rows.filter(pc.equal(rows[RECORDMODE], "R"))

    def _changes(self, after: int, up_to: int) -> StoreReader:
        request = self._request
        reader = StoreReaders(request.plan.flow, request.stores_as_of)[request.source_name]
        new = activations_after(request.source_store_id, after).filter(pk__lte=up_to)
        logs = [ChangeLog.model_validate(changes) for changes in new.values_list("changes", flat=True)]
        return replace(reader, changes=logs)


class StackReader:
    def __init__(self, request: LoadRequest) -> None:
        self._request = request

    def scope(self, log: MessageLog) -> Scope:
        reversals = Reversals(self._request)
        return Scope(reversals.account((), log) if reversals else {})

    def read(self, bounds: dict[str, Any], log: MessageLog) -> Iterator[pa.Table]:
        stack = Stack.of(self._request)
        if objection := stack.objection_to_repost():
            raise MessageError(Message(FIELD_MISSING, objection))
        entries = stack.as_staged(stack.waiting)
        return Reversals(self._request).applied_to(entries) if REVERSED in bounds else entries
