"""Contributions for a load that has none: one of an earlier release, or one that began without data.

Housekeeping may also have removed them, if later requests have been deleted since.
"""

from collections import ChainMap
from contextlib import ExitStack
from dataclasses import replace
from itertools import groupby
from uuid import uuid4

import numpy as np
from django.db.models import Q, QuerySet

from etlapp.loads.contributions.keeping import writer
from etlapp.loads.contributions.kept import RELATIONS, Kept, began_without_data, green_requests, stand_ins
from etlapp.loads.contributions.others import OtherWrites
from etlapp.loads.contributions.recomputing.comparing import differing_keys
from etlapp.loads.contributions.recomputing.rerunning import Rerun
from etlapp.loads.following.changes import store_changes
from etlapp.loads.locking import exclusive, needs_exclusive
from etlapp.loads.models import Contributions, LoadRequest, StackEntry
from etlapp.loads.models.notes import Entry
from etlapp.loads.models.requests import HAS_ARRIVED
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.cutting import runs_as
from etlapp.loads.steps.earlier_stores import EarlierStores
from etlapp.loads.warehouse import StoreReaders, storage
from etlcore.checks.outdating import result_changes
from etlcore.checks.reading import stores_read
from etlcore.definitions.flow import Flow
from etlcore.following.files import write_lookups
from etlcore.publishing.contributions.files import NEW, ContributionFile, entries_of
from etlcore.publishing.contributions.netting import Netting
from etlcore.publishing.contributions.shapes import Shape, keeps_contributions
from etlcore.publishing.write_sets import WriteSets
from etlcore.sources.stores.scope import StorePointer
from etlcore.storage.duckdb_connection import connect
from etlcore.stores.reader import StoreReader
from etlcore.transform.package import PackageRunner
from etlcore.transform.writes import written_fields


def recompute(context: RunContext) -> Contributions:
    found = Recomputation(context)
    own = found.contributions()
    with exclusive():
        found.save(own)
    return own


class Recomputation:
    """Runs the source as it was at the pointer, and compares the result with the target."""

    def __init__(self, context: RunContext) -> None:
        is_appended = context.repeats_id and Shape(context.flow, context.load_name).appends
        own = green_requests(context.route).filter(
            pk__lt=context.repeats_id if is_appended else context.number
        )
        self._now, self.last = context, own.select_related("plan").latest("pk")
        self._bookers = _bookers(context, own)
        self._basis = self._bookers[-1] if self._bookers else self.last
        self._context = _as_run_by(context, self._basis)
        self._shape = Shape(self._context.flow, self._context.load_name)
        reading = replace(self._context, stores=StoreReaders(self._context.flow, context.stores_as_of))
        version = StorePointer.of(context.pointer).version
        self._rerun = Rerun(reading, list(own.filter(mode="delta")), version)
        self._outdated: list[Entry] = []
        self._stem = f"requests/{self.last.pk}/recomputed-{uuid4().hex[:8]}"

    def contributions(self) -> Contributions:
        now, last = self._now, self.last
        own = Contributions(request=last, since=0, followed_to=self._basis.stores_as_of, is_recomputed=True)
        is_stand_in = bool(began_without_data(now.route))
        has_rows = LoadRequest.objects.filter(HAS_ARRIVED, target=now.target_id, written__gt=0).exists()
        # What a destination held before is not known, and its reader expects the reversals.
        if is_stand_in and not has_rows and now.target_name in now.flow.stores:
            return own
        is_complete = self._run_all(own)
        own.files = [file.content() for file in self._with_removals(Kept([own]).segments[0])]
        self._outdated = self._rerun.unapplied.outdated
        if not self._shape.only_passes_on and (
            not is_stand_in or self._has_built_on_stand_ins() or self._is_mixed()
        ):
            own.differing_keys = max(
                differing_keys(now, Kept([own]).segments[0], is_stand_in), not is_complete
            )
        return own

    @needs_exclusive
    def save(self, own: Contributions) -> None:
        Contributions.objects.filter(request=self.last).delete()
        own.save()
        for load, sequence in self._outdated:
            StackEntry.objects.waiting().filter(load=load, sequence=sequence).update(taken_by=self.last)

    def _has_built_on_stand_ins(self) -> bool:
        """Whether deltas have gone on from the rows of full loads, and kept no contributions."""
        numbers, last = stand_ins(self._now), self.last
        is_unknown = not (last.is_without_data or Contributions.objects.filter(request=last).exists())
        return is_unknown and bool(numbers) and max(numbers) < last.pk

    def _is_mixed(self) -> bool:
        """Whether the rows come from several requests that had other definitions or lookups."""
        flow, load, basis = self._context.flow, self._context.load_name, self._basis
        if len(self._bookers) < 2:
            return False
        first = min(each.stores_as_of for each in self._bookers)
        plans = {each.plan_id: each for each in self._bookers}.values()
        return bool(store_changes(flow, stores_read(flow, load), first, basis.stores_as_of)) or any(
            result_changes(_as_own(each, self._now), load, flow, load) for each in plans
        )

    def _path(self, name: str, suffix: str = "") -> str:
        return f"{self._stem}-{name}{suffix}"

    def _run_all(self, own: Contributions) -> bool:
        """False if a package has failed. Its records then count as having given nothing."""
        context, shape, last, is_complete = self._context, self._shape, self.last, True
        sets = written_fields(context.flow, context.load_name)
        write = writer(self._path, shape.layout, sets, "contributions")
        for origin, packages in groupby(self._rerun.packages(), runs_as):
            runner = self._runner(LoadRequest.objects.get(pk=origin) if origin else last)
            with ExitStack() as stack:
                stack.callback(runner.close)
                stack.enter_context(self._now.stopping(runner.kill))
                for staged in packages:
                    number = len(own.files) + 1
                    outcome = runner.run(staged, number, ties=True)
                    is_complete &= outcome.rows is not None
                    counts = np.ones(staged.num_rows, bool)
                    rows = entries_of(
                        shape.layout, last.pk, staged, outcome.rows, counts, NEW, shape.has_states
                    )
                    own.files.append(write(rows).content())
                    stem = self._path(f"lookups-{number}")
                    lookups = write_lookups(storage(), stem, last.pk, outcome.lookups, staged)
                    own.lookups += [file.content() for file in lookups]
                    own.relates = max(own.relates, outcome.relates, key=RELATIONS.index)
        return is_complete

    def _runner(self, origin: LoadRequest) -> PackageRunner:
        context = self._context
        then = EarlierStores(context, origin.stores_as_of)
        unfollowed = {name: then[name] for name in self._rerun.unfollowed}
        seen = ChainMap[str, StoreReader](unfollowed, context.stores)  # type: ignore[arg-type]
        day = origin.started_at.date()
        return PackageRunner(context.flow, context.load_name, seen, origin.pk, day, simulation=True)

    def _with_removals(self, files: list[ContributionFile]) -> list[ContributionFile]:
        shape = Shape(self._now.flow, self._now.load_name)
        sets = WriteSets(shape.layout.target)
        with connect(storage()) as database:
            write = writer(self._path, shape.layout, sets.listed, "kept-out")
            netting = Netting(database, storage(), shape.layout, sets, [], files, shape.appends, write)
            if removed := OtherWrites(self._now, shape).select_removed(netting.identity):
                netting.mark_removed(removed)
            return netting.files


def _bookers(context: RunContext, own: QuerySet[LoadRequest]) -> list[LoadRequest]:
    """After an init without data, the requests that have written the rows from which the load goes on."""
    if not began_without_data(context.route):
        return []
    alike = Q(pk__in=stand_ins(context)) | Q(pk__in=own.filter(is_without_data=False))
    return list(LoadRequest.objects.filter(alike, read__gt=0).select_related("plan").order_by("pk"))


def _as_own(request: LoadRequest, context: RunContext) -> Flow:
    """Its definitions, with the context's load."""
    flow = request.plan.flow
    if request.load_id == context.load_id and request.load_name == context.load_name:
        return flow
    return flow.overlaid(Flow(loads={context.load_name: context.settings}))


def _as_run_by(context: RunContext, last: LoadRequest) -> RunContext:
    """Its definitions and lookups come closest to what was booked, unless they no longer fit."""
    flow, name = last.plan.flow, last.load_name
    if last.load_id != context.load_id:
        flow, name = _as_own(last, context), context.load_name
    now = Shape(context.flow, context.load_name)
    if not (keeps_contributions(flow, name) and _is_alike(Shape(flow, name), now)):
        flow, name = context.flow, context.load_name
    stores = EarlierStores(context, last.stores_as_of, flow)
    return replace(context, flow=flow, load_name=name, stores=stores, is_rebuild=False)


def _is_alike(then: Shape, now: Shape) -> bool:
    is_store = then.layout.target.name in now.flow.stores
    return (
        then.layout.source == now.layout.source
        and then.layout.by == now.layout.by
        and (is_store or then.layout.target == now.layout.target)
    )
