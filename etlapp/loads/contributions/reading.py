"""What a delta from a store reads after its init: the changes, and the records that it reworks."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlapp.loads.contributions.entries import Entries
from etlapp.loads.contributions.kept import Kept, kept_for
from etlapp.loads.contributions.recomputing import recompute
from etlapp.loads.contributions.reworking import Reworking
from etlapp.loads.contributions.sources import source_at
from etlapp.loads.following.changes import store_changes
from etlapp.loads.following.unfollowed import reads_unfollowed, unfollowed_stores
from etlapp.loads.models.notes import Notes, Rework
from etlapp.loads.models.requests import REPOST
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.readers import StackReader, StoreSourceReader, activations_after
from etlapp.loads.steps.safeguards.appended.appended_rows import store_records
from etlapp.loads.warehouse import storage
from etlapp.modeling.catalog import active_flow
from etlcore.casting import as_text
from etlcore.checks.reading import uses_time
from etlcore.columns import arrow_schema, contiguous, counting
from etlcore.fields import POSITION, RECORDMODE, SET_ASIDE
from etlcore.following.listing import StoreChanges
from etlcore.messages import Finding, MessageKind, MessageLog
from etlcore.publishing import tracing
from etlcore.publishing.contributions.files import (
    EDITED,
    IS_LATEST,
    PLACE,
)
from etlcore.publishing.contributions.reworks import alike, ends_of
from etlcore.publishing.contributions.shapes import Shape
from etlcore.publishing.rejects import restaged
from etlcore.publishing.repairs.removals import parse_selections
from etlcore.sources.scope import Bounds, Scope
from etlcore.sources.stores.scope import StoreBounds, StorePointer
from etlcore.staging.keys import key_texts
from etlcore.storage.duckdb_connection import connect, quote_all, stream
from etlcore.stores.activation.fold import replaced
from etlcore.stores.reader import StoreReader
from etlcore.stores.selects import ORDINAL, select_parts
from etlcore.stores.state import ChangeLog, without_request

REWORKED = MessageKind("I", "LOOKUP", 2)
ALL_REWORKED = MessageKind("I", "LOOKUP", 5)

BEYOND_ENTRIES = 2**40  # In a repost, the positions of the records that go along with its entries.


class ReworkingReader:
    """Stages before images, so that the monitor shows them, but sets them aside."""

    def __init__(self, context: RunContext) -> None:
        self._context, self._shape = context, Shape(context.flow, context.load_name)
        self._is_repost = context.mode == REPOST
        self._inner = StackReader(context) if self._is_repost else StoreSourceReader(context)
        self._entries = Entries(context, self._shape)

    def scope(self, log: MessageLog) -> Scope:
        context, shape, scope = self._context, self._shape, self._inner.scope(log)
        if (kept := self._kept) is None:
            return scope
        is_behind = self._is_repost or bool(context.selection) or self._has_more(StoreBounds.of(scope.bounds))
        is_whole = context.is_rebuild and not context.selection
        follows = is_whole or not (
            is_behind or shape.only_passes_on or context.settings.lookups == "as_loaded"
        )
        rework = Rework(
            followed_to=context.stores_as_of if follows else kept.followed_to,
            reworks_all=is_whole,
            runs_images=shape.runs_images or (shape.only_passes_on and bool(kept.relates)),
        )
        return Scope(scope.bounds | Notes(rework=rework), scope.pointer)

    def read(self, bounds: Bounds, log: MessageLog) -> Iterator[pa.Table]:
        if (rework := Notes.of(bounds).rework) is None or (kept := self._kept) is None:
            yield from self._inner.read(bounds, log)
            return
        with ExitStack() as stack:
            changes = _Repost(self._context, self._shape, self._entries, self._inner.read(bounds, log))
            if not self._is_repost:
                changes = _Changes(self._context, self._shape, StoreBounds.of(bounds), rework, log)  # type: ignore[assignment]
            reworked = self._reworked(stack, kept, rework, changes, log)
            if reworked is None:
                yield from changes.records()
            else:
                # An append store's new records follow its earlier ones.
                both = (
                    (changes.records(), reworked) if self._shape.has_states else (reworked, changes.records())
                )
                yield from changes.alike(chain(*both), self._is_timed)

    @cached_property
    def _kept(self) -> Kept | None:
        """A simulation does not wait for a whole source to be recomputed."""
        kept = kept_for(self._context, self._shape)
        if kept is None and (self._context.is_rebuild or not self._context.is_dry_run):
            recompute(self._context)
            return kept_for(self._context, self._shape)
        return kept

    @cached_property
    def _unfollowed(self) -> set[str]:
        flow, load = active_flow().overlaid(self._context.flow), self._context.load_name
        return (
            reads_unfollowed(flow, load) if self._shape.has_package_routines or self._kept_lookups else set()
        )

    @property
    def _kept_lookups(self) -> bool:
        return bool(self._kept and any(each.lookups for each in self._kept.rows))

    @cached_property
    def _is_timed(self) -> bool:
        return uses_time(self._context.flow, self._context.load_name) or bool(self._unfollowed)

    def _has_more(self, bounds: StoreBounds) -> bool:
        """A request that fetches one activation at a time leaves the lookups to the last."""
        context = self._context
        later = activations_after(context.source_store_id, bounds.version).filter(
            pk__lte=context.stores_as_of
        )
        return context.settings.request_by_request and later.exists()

    def _looked_up(self, kept: Kept, up_to: int) -> dict[str, StoreChanges]:
        context, stores = self._context, {file["store"] for each in kept.rows for file in each.lookups}
        if not (stores and (changes := store_changes(context.flow, stores, kept.followed_to, up_to))):
            return {}
        never = unfollowed_stores(active_flow().overlaid(context.flow), context.load_name)
        return {name: each for name, each in changes.items() if name not in never}

    def _reworked(
        self, stack: ExitStack, kept: Kept, rework: Rework, changes: "_Changes | _Repost", log: MessageLog
    ) -> Iterator[pa.Table] | None:
        context, shape, settings = self._context, self._shape, self._context.settings
        looked_up = {} if rework.reworks_all else self._looked_up(kept, rework.followed_to)
        may_relate = shape.has_states and not shape.only_passes_on and changes.has_any
        has_groups = bool(settings.semantic_key) and shape.has_states and shape.has_package_routines
        has_groups &= not shape.only_passes_on and (settings.lookups != "as_loaded" or bool(kept.relates))
        is_related = may_relate and (has_groups or bool(kept.relates))
        if not (looked_up or rework.reworks_all or context.selection or changes.has_edits or is_related):
            return None
        database = stack.enter_context(connect(storage()))
        reworking = Reworking(context, database, shape, kept, changes.source)
        changes.note_in(reworking)
        stores = reworking.add_affected(looked_up)
        if context.selection:
            reworking.add_selected(parse_selections(context.selection))
        is_loose = kept.relates == "all" or (kept.relates == "groups" and not has_groups)
        is_stirred = may_relate or stores or context.selection or changes.has_edits
        if is_all := rework.reworks_all or (is_loose and is_stirred and not shape.only_passes_on):
            if context.is_rebuild:
                reworking.add_selected({})
            reworking.add_all()
        elif has_groups:
            reworking.add_groups(changes.images())
        count = reworking.settle(takes_unknown=context.is_rebuild)
        unfollowed = sorted(self._unfollowed) if count else []
        found = Rework(reworks_all=bool(is_all), has_groups=has_groups, stores=stores, unfollowed=unfollowed)
        with context.noting() as progress:
            progress.add_notes(Notes(rework=rework | found))
        if count and not context.is_rebuild and (stores or is_all):
            log.report(_reworked_all(count) if is_all else _reworked(count, stores))
        return reworking.records(self._entries, self._is_timed, log) if count else None


def _reworked(count: int, stores: list[str]) -> Finding:
    return Finding(
        REWORKED, f"Reworked, as values looked up in {', '.join(stores)} have changed", count, "key"
    )


def _reworked_all(count: int) -> Finding:
    cause = "Reworked, as a routine relates records to each other"
    advice = (
        "To rework fewer, let each row keep its RECORD, and give the load the semantic key of such groups."
    )
    return Finding(ALL_REWORKED, cause, count, "key", advice=advice)


class _Changes:
    """What has happened in the source store since the pointer."""

    def __init__(
        self, context: RunContext, shape: Shape, bounds: StoreBounds, rework: Rework, log: MessageLog
    ) -> None:
        self._context, self._shape, self._rework, self._log, self._after = (
            context,
            shape,
            rework,
            log,
            bounds.after,
        )
        new = activations_after(context.source_store_id, bounds.after or 0).filter(pk__lte=bounds.version)
        logs = [
            (ChangeLog.model_validate(log), is_edit) for log, is_edit in new.values_list("changes", "is_edit")
        ]
        self._version, self._logs = bounds.version, [log for log, _ in logs]
        self._edits = [log for log, is_edit in logs if is_edit and shape.source_type == "append"]
        self._added = {n for log, is_edit in logs if not is_edit for part in log.parts for n in part.requests}
        self.has_any, self.has_edits = any(log.parts for log in self._logs), bool(self._edits)
        self._is_reworking = False

    @cached_property
    def _store(self) -> StoreReader:
        return source_at(self._context, self._version)

    @property
    def source(self) -> StoreReader:
        """What reworked records are read from. An append store's new ones are read as changes."""
        is_appended = self._shape.source_type == "append"
        return (
            replace(self._store, state=without_request(self._store.state, *self._added))
            if is_appended
            else self._store
        )

    def images(self) -> Iterator[pa.Table]:
        return self._of(self._logs).scan_changes()

    def note_in(self, reworking: Reworking) -> None:
        layout = self._shape.layout
        if self._shape.has_states:
            for rows in self.images():
                reworking.note_changed(layout.keys_of(rows))
            return
        is_cube = self._shape.source_type == "cube"
        for rows in self._of(self._logs if is_cube else self._edits).scan_changes():
            reworking.add_keys(layout.keys_of(rows), EDITED)
            # A number may tell records apart, and be a key figure all the same.
            reworking.add_keys(layout.keys_of(tracing.negated(rows, layout.source.key_figures)), EDITED)
        self._is_reworking = is_cube

    def records(self) -> Iterator[pa.Table]:
        shape, context = self._shape, self._context
        if shape.has_states:
            return self._totals() if shape.source_type == "cube" else self._states()
        if self._is_reworking:  # A cube's changed keys come as totals then.
            return iter(())
        if not self._edits:
            return store_records(
                context.flow, context.load_name, self._log, self._of(self._logs), self._after
            )
        others = {number for part in self._store.state.parts for number in part.requests} - self._added
        added = replace(self._store, state=without_request(self._store.state, *others), changes=())
        return store_records(context.flow, context.load_name, self._log, added)

    def alike(self, batches: Iterable[pa.Table], is_timed: bool) -> Iterator[pa.Table]:
        return alike(self._shape, batches, is_timed)

    def _of(self, logs: list[ChangeLog]) -> StoreReader:
        return replace(self._context.stores[self._context.source_name], changes=logs)

    def _states(self) -> Iterator[pa.Table]:
        shape, latest, start = self._shape, self._latest(), 0
        for rows in self.images():
            modes = contiguous(rows[RECORDMODE])
            is_before, is_reverse = (np.array(pc.equal(modes, mode), bool) for mode in "XR")
            is_latest = ~is_before if latest is None else latest[start : start + rows.num_rows]
            start += rows.num_rows
            if shape.appends:
                is_aside = (is_before | is_reverse) & (not self._rework.runs_images)
            else:
                is_aside = ~is_latest | (is_reverse & (not shape.runs_deletions))
            yield rows.append_column(SET_ASIDE, pa.array(is_aside)).append_column(
                IS_LATEST, pa.array(is_latest)
            )

    def _latest(self) -> np.ndarray | None:
        """Whether each image is its key's last. None if no key can have changed twice."""
        if sum(bool(log.parts) for log in self._logs) < 2 and not self._may_repeat():
            return None
        changes, source = self._of(self._logs), self._shape.layout.source
        latest = np.zeros(sum(log.rows for log in self._logs), bool)
        with connect(storage()) as database:
            rows = select_parts(database, storage(), changes.change_parts, source)
            for found in stream(
                database, f"SELECT max({ORDINAL}) FROM ({rows}) GROUP BY {quote_all(source.key)}"
            ):
                latest[found[0].to_numpy() - 1] = True
        return latest

    def _may_repeat(self) -> bool:
        """An activation that changes the spelling of keys goes on to change their rows."""
        new = activations_after(self._context.source_store_id, self._after or 0)
        return new.filter(requests__key_changes__isnull=False).exists()

    def _totals(self) -> Iterator[pa.Table]:
        """A cube's new totals. It hides those that have become zero, and they come as reverse images."""
        if not self.has_any:
            return
        cube, layout = self._store, self._shape.layout
        with connect(storage()) as database:
            changes = select_parts(database, storage(), self._of(self._logs).change_parts, layout.source)
            database.execute(
                f"CREATE TEMP TABLE changed AS SELECT DISTINCT {layout.key_of_record} FROM ({changes})"
            )
            totals = f"SELECT *, {layout.key_of_record} FROM ({cube.select_rows(database, cube.state.parts)})"
            same = layout.same_key("totals", "changed")
            database.execute(
                f"CREATE TEMP TABLE totals AS FROM ({totals}) AS totals SEMI JOIN changed ON {same}"
            )
            schema = arrow_schema(layout.source)
            for rows in stream(database, f"SELECT {quote_all(schema.names)} FROM totals ORDER BY ALL"):
                yield tracing.with_mode(rows.cast(schema), RECORDMODE, "")
            for keys in stream(database, f"FROM changed ANTI JOIN totals ON {same} ORDER BY ALL"):
                yield from alike(self._shape, [ends_of(self._shape, keys)], is_timed=False)


class _Repost:
    """Each entry stands for its record's key. Only the last of a key counts, and none that is a reversal."""

    has_any, has_edits = True, False

    def __init__(
        self, context: RunContext, shape: Shape, entries: Entries, batches: Iterator[pa.Table]
    ) -> None:
        self._context, self._shape, self._entries, self._batches = context, shape, entries, batches

    @cached_property
    def source(self) -> StoreReader:
        return source_at(self._context, StorePointer.of(self._context.pointer).version)

    @cached_property
    def _known(self) -> pa.Table:
        """By POSITION: the key as it was read, PLACE and IS_LATEST."""
        entries = self._entries.of_repost()
        keys = self._entries.keys_as_read([entry.as_read for entry in entries.values()])
        texts = key_texts(keys, self._shape.layout.key_fields).to_pylist()
        last = dict(zip(texts, entries, strict=True))
        is_latest = [
            last[text] == place or not self._shape.has_states
            for text, place in zip(texts, entries, strict=True)
        ]
        extras = {POSITION: list(entries), PLACE: [entry.request for entry in entries.values()]}
        known = keys.append_column(IS_LATEST, pa.array(is_latest, pa.bool_()))
        for name, values in extras.items():
            known = known.append_column(name, pa.array(values, pa.int64()))
        return known

    def images(self) -> Iterator[pa.Table]:
        source, entries = self._shape.layout.source, self._entries.of_repost().values()
        yield tracing.typed(restaged([entry.as_read for entry in entries], source.names), source)

    def note_in(self, reworking: Reworking) -> None:
        reworking.note_changed(self._shape.layout.keys_of(self._known))

    def records(self) -> Iterator[pa.Table]:
        for rows in self._batches:
            known = self._known.take(
                pc.index_in(contiguous(rows[POSITION]), contiguous(self._known[POSITION]))
            )
            for name in known.column_names:
                rows = rows if name == POSITION else rows.append_column(name, known[name])
            is_reversal = pc.is_in(
                contiguous(rows[RECORDMODE]),
                pa.array(["X", "R"] if self._shape.has_states else [], pa.string()),
            )
            yield rows.append_column(SET_ASIDE, pc.or_(is_reversal, pc.invert(known[IS_LATEST])))

    def alike(self, batches: Iterable[pa.Table], is_timed: bool) -> Iterator[pa.Table]:
        """The records that go along become text, as the entries are, so that a package can hold both."""
        start, source = BEYOND_ENTRIES, self._shape.layout.source
        shown = restaged([], [*source.names, RECORDMODE]).schema
        for rows in batches:
            if POSITION not in rows.column_names:
                rows = rows.append_column(POSITION, counting(rows.num_rows, start))
                start += rows.num_rows
                for name in source.names:
                    rows = replaced(rows, name, as_text(contiguous(rows[name])).fill_null(""))
            yield from alike(self._shape, [rows], is_timed=False, head=shown)
