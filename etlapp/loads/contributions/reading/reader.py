"""What a delta from a store reads after its init: the changes, and the records that it reworks."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property
from itertools import chain

import pyarrow as pa

from etlapp.loads.contributions.entries import Entries
from etlapp.loads.contributions.kept import Kept, kept_for, overtaking
from etlapp.loads.contributions.reading.changes import Changes
from etlapp.loads.contributions.reading.reposts import Repost
from etlapp.loads.contributions.reading.reworking import Reworking
from etlapp.loads.contributions.recomputing.recomputation import recompute
from etlapp.loads.contributions.shortcuts import are_images_exact
from etlapp.loads.following.changes import store_changes
from etlapp.loads.following.unfollowed import reads_unfollowed
from etlapp.loads.models.notes import Notes, Rework
from etlapp.loads.models.requests import REPOST
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.readers import StackReader, StoreSourceReader, activations_after
from etlapp.loads.warehouse import storage
from etlapp.modeling.catalog import active_flow
from etlcore.checks.reading import uses_time
from etlcore.checks.review.relating import related_by
from etlcore.following.listing import StoreChanges
from etlcore.messages import Finding, MessageKind, MessageLog
from etlcore.publishing.contributions.shapes import Shape
from etlcore.publishing.repairs.removals import parse_selections
from etlcore.sources.scope import Bounds, Scope
from etlcore.sources.stores.scope import StoreBounds
from etlcore.storage.duckdb_connection import connect

REWORKED = MessageKind("I", "LOOKUP", 2)
ALL_REWORKED = MessageKind("I", "LOOKUP", 5)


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
        is_whole = context.is_whole_rebuild
        follows = is_whole or not (
            is_behind or shape.only_passes_on or context.settings.lookups == "as_loaded"
        )
        rework = Rework(
            followed_to=context.stores_as_of if follows else kept.followed_to,
            reworks_all=is_whole,
            runs_images=shape.runs_images or (shape.only_passes_on and bool(kept.relates)),
            passed_over=self._passed_over(kept, follows),
            recomputed_for=list(overtaking(context, shape, kept)),
        )
        return Scope(scope.bounds | Notes(rework=rework), scope.pointer)

    def read(self, bounds: Bounds, log: MessageLog) -> Iterator[pa.Table]:
        if (rework := Notes.of(bounds).rework) is None or (kept := self._kept) is None:
            yield from self._inner.read(bounds, log)
            return
        context, shape = self._context, self._shape
        changes: Changes | Repost
        if self._is_repost:
            changes = Repost(context, shape, self._entries, self._inner.read(bounds, log))
        else:
            changes = Changes(context, shape, StoreBounds.of(bounds), rework, log)
        with ExitStack() as stack:
            if (reworked := self._reworked(stack, kept, rework, changes, log)) is None:
                if (
                    isinstance(changes, Changes)
                    and changes.has_any
                    and are_images_exact(context, shape, kept, self._entries)
                ):
                    changes.are_exact = True
                    with context.noting() as progress:
                        progress.add_notes(
                            Notes(rework=Rework.of(progress.notes.rework) | Rework(has_exact_images=True))
                        )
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
            kept = Kept([recompute(self._context)])
        return kept

    @cached_property
    def _unfollowed(self) -> set[str]:
        flow, load = active_flow().overlaid(self._context.flow), self._context.load_name
        return reads_unfollowed(flow, load)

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

    def _looked_up(self, kept: Kept, rework: Rework) -> dict[str, StoreChanges]:
        """Once a store is no longer fed from the target, any of its keys may have changed."""
        flow, up_to = self._context.flow, rework.followed_to
        changes = store_changes(flow, kept.stores, kept.followed_to, up_to) if kept.stores else {}
        for name in {*kept.passed_over} & kept.stores & flow.stores.keys() - {*rework.passed_over}:
            changes[name] = StoreChanges(flow.stores[name], flow.structure(name), unknown_at=up_to)
        return {name: each for name, each in changes.items() if name not in rework.passed_over}

    def _passed_over(self, kept: Kept, follows: bool) -> list[str]:
        context = self._context
        if not (follows and kept.stores):
            return kept.passed_over
        changed = store_changes(context.flow, kept.stores, kept.followed_to, context.stores_as_of)
        return sorted(stores & self._unfollowed) if (stores := {*changed, *kept.passed_over}) else []

    def _has_groups(self, kept: Kept) -> bool:
        """History stays as loaded for as long as the routines have not shown that they relate records."""
        context, shape = self._context, self._shape
        if not (context.settings.semantic_key and shape.has_states) or shape.only_passes_on:
            return False
        is_likely = context.settings.lookups != "as_loaded" and related_by(context.flow, context.load_name)
        return bool(kept.relates or is_likely)

    def _reworked(
        self, stack: ExitStack, kept: Kept, rework: Rework, changes: Changes | Repost, log: MessageLog
    ) -> Iterator[pa.Table] | None:
        context, shape = self._context, self._shape
        looked_up = {} if rework.reworks_all else self._looked_up(kept, rework)
        may_relate = shape.has_states and not shape.only_passes_on and changes.has_any
        has_groups = self._has_groups(kept)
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
        if has_groups and (self._is_timed or not is_all):
            reworking.add_groups(changes.images())
        count = reworking.settle(takes_unknown=context.is_rebuild)
        if count and has_groups and self._is_timed:
            reworking.run_groups_together()
        unfollowed = sorted(self._unfollowed) if count else []
        found = Rework(
            reworks_all=bool(is_all),
            has_groups=has_groups,
            stores=stores,
            is_by_key=reworking.is_by_key,
            followed=sorted(looked_up),
            unfollowed=unfollowed,
        )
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
