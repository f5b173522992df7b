"""Contributions for a load that has kept none: one of an earlier release, or one that began without data."""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from itertools import groupby
from uuid import uuid4

import numpy as np
import pyarrow as pa

from etlapp.loads.contributions.entries import Entries
from etlapp.loads.contributions.keeping import writer
from etlapp.loads.contributions.kept import RELATIONS, Kept, began_without_data, green_requests
from etlapp.loads.contributions.others import OtherWrites
from etlapp.loads.contributions.reworking import Reworking
from etlapp.loads.contributions.sources import source_at
from etlapp.loads.dryruns.verification.tables import StoredTable
from etlapp.loads.locking import exclusive
from etlapp.loads.models import Contributions, LoadRequest
from etlapp.loads.models.requests import HAS_ARRIVED
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.cutting import cut, runs_as
from etlapp.loads.steps.outputs import outputs_of, rows_writer
from etlapp.loads.steps.readers import activations_after
from etlapp.loads.warehouse import StoreReaders, present, storage
from etlcore.checks.reading import uses_time
from etlcore.dryruns.verification.comparison import Comparison
from etlcore.dryruns.verification.rebuilding import empty_store
from etlcore.following.files import write_lookups
from etlcore.messages import MessageError, MessageLog
from etlcore.publishing.contributions.files import NEW, ContributionFile, entries_of
from etlcore.publishing.contributions.netting import Netting, standing
from etlcore.publishing.contributions.reworks import alike
from etlcore.publishing.contributions.shapes import Shape, keeps_contributions
from etlcore.publishing.write_sets import WriteSets
from etlcore.sources.stores.scope import StorePointer
from etlcore.storage.duckdb_connection import connect
from etlcore.stores.activation.next_version import activate
from etlcore.stores.state import ChangeLog, Output, without_request
from etlcore.transform.package import PackageRunner
from etlcore.transform.writes import written_fields


def recompute(context: RunContext) -> Contributions:
    """Runs the source as it was at the pointer, and compares the result with the target."""
    before = (
        context.repeats_id
        if context.repeats_id and Shape(context.flow, context.load_name).appends
        else context.number
    )
    last = green_requests(context.route).filter(pk__lt=before).select_related("plan").last()
    assert last is not None
    own = _Recomputation(context, last).contributions()
    with exclusive():
        Contributions.objects.filter(request=last).delete()
        own.save()
    return own


class _Recomputation:
    def __init__(self, context: RunContext, last: LoadRequest) -> None:
        self._now, self._last = context, last
        self._context = _as_last_run(context, last)
        self._shape = Shape(self._context.flow, self._context.load_name)
        self._own = green_requests(context.route).filter(pk__lte=last.pk)
        self._stem = f"requests/{last.pk}/recomputed-{uuid4().hex[:8]}"

    def contributions(self) -> Contributions:
        own = Contributions(
            request=self._last, since=0, followed_to=self._context.stores_as_of, is_recomputed=True
        )
        is_stand_in = began_without_data(self._now.route)
        has_rows = LoadRequest.objects.filter(HAS_ARRIVED, target=self._now.target_id, written__gt=0).exists()
        # What a destination held before is not known, and its reader expects the reversals.
        if is_stand_in and not has_rows and self._now.target_name in self._now.flow.stores:
            return own
        is_complete = self._run_all(own)
        if not is_stand_in and not self._shape.only_passes_on:
            own.differing_keys = max(self._differing_keys(Kept([own]).segments[0]), not is_complete)
        return own

    def _path(self, name: str, suffix: str = "") -> str:
        return f"{self._stem}-{name}{suffix}"

    def _run_all(self, own: Contributions) -> bool:
        """False if a package has failed. Its records then count as having given nothing."""
        context, shape, is_complete = self._context, self._shape, True
        write = writer(
            self._path, shape.layout, written_fields(context.flow, context.load_name), "contributions"
        )
        for origin, packages in groupby(cut(context.flow, context.load_name, self._records()), runs_as):
            request = LoadRequest.objects.get(pk=origin) if origin else self._last
            arguments = context.flow, context.load_name, context.stores, request.pk, request.started_at.date()
            runner = PackageRunner(*arguments, simulation=True)
            with ExitStack() as stack:
                stack.callback(runner.close)
                stack.enter_context(self._now.stopping(runner.kill))
                for staged in packages:
                    number = len(own.files) + 1
                    outcome = runner.run(staged, number, ties=True)
                    is_complete &= outcome.rows is not None
                    counts = np.ones(staged.num_rows, bool)
                    rows = entries_of(
                        shape.layout, self._last.pk, staged, outcome.rows, counts, NEW, shape.has_states
                    )
                    own.files.append(write(rows).content())
                    lookups = write_lookups(
                        storage(), self._path(f"lookups-{number}"), self._last.pk, outcome.lookups, staged
                    )
                    own.lookups += [file.content() for file in lookups]
                    own.relates = max(own.relates, outcome.relates, key=RELATIONS.index)
        return is_complete

    def _records(self) -> Iterator[pa.Table]:
        """The change log tells which request has read each record last."""
        context, shape = self._context, self._shape
        runs = list(
            self._own.filter(mode="delta").values_list(
                "pk", "source_version", "pointer_before", "is_without_data"
            )
        )
        start = max((index for index, run in enumerate(runs) if not run[2] or run[3]), default=0)
        version = StorePointer.of(self._now.pointer).version
        source, is_timed = (
            source_at(replace(context, stores=StoreReaders(context.flow, self._now.stores_as_of)), version),
            uses_time(context.flow, context.load_name),
        )
        with connect(storage()) as database:
            reworking = Reworking(context, database, shape, Kept(), source)
            logs = []
            for (_, after, *_), (number, up_to, *_) in zip(runs[start:], runs[start + 1 :], strict=False):
                versions = activations_after(context.source_id, after).filter(pk__lte=up_to)
                logs += [
                    (number, ChangeLog.model_validate(log))
                    for log in versions.values_list("changes", flat=True)
                ]
            reworking.want_all(runs[start][0], logs)
            records = reworking.records(Entries(context, shape), is_timed, MessageLog())
            yield from alike(shape, records, is_timed)

    def _differing_keys(self, files: list[ContributionFile]) -> int:
        context, shape = self._now, Shape(self._now.flow, self._now.load_name)
        target, sets = shape.layout.target, WriteSets(shape.layout.target)
        with connect(storage()) as database:
            netting = Netting(database, storage(), shape.layout, sets, [files], [], shape.appends)
            if removed := OtherWrites(context, shape).select_removed(netting.identity):
                netting.note_removals(removed)
            rows = netting.stream(f"{netting.rows(standing(netting.earlier))} ORDER BY __position")
            output = Output(0, list(map(rows_writer(context, "recomputed"), rows)), sets.listed)
        if target.name not in context.flow.stores:
            with exclusive():
                table = StoredTable(context)
            table.read()
            return table.differences([output], None).count
        built = partial(activate, folder=context.path("recomputed"))
        with exclusive():
            stored = StoreReaders(context.flow, present().as_of)[target.name]
            arrived = list(LoadRequest.objects.filter(HAS_ARRIVED, target=context.target_id).order_by("pk"))
        loaded = [
            each for request in arrived if request.activation_id is None for each in outputs_of(request)
        ]
        others = [each.pk for each in arrived if each.load_id and each.load_id != context.load_id]
        state = built(stored, loaded).state
        stored = replace(stored, state=state if shape.is_keyed else without_request(state, *others))
        empty = empty_store(storage(), context.flow, target.name)
        recomputed = replace(empty, state=built(empty, [output]).state)
        comparison = Comparison(
            context.flow, context.load_name, allows_surplus=shape.is_keyed and bool(others)
        )
        return comparison.differences(recomputed, stored).count


def _as_last_run(context: RunContext, last: LoadRequest) -> RunContext:
    """Its definitions and lookups come closest to what was booked, unless they no longer fit."""
    flow, name = last.plan.flow, last.load_name
    if not keeps_contributions(flow, name) or not _is_alike(
        Shape(flow, name), Shape(context.flow, context.load_name)
    ):
        flow, name = context.flow, context.load_name
    stores = StoreReaders(flow, last.stores_as_of)
    with suppress(MessageError):  # Housekeeping has removed an earlier version.
        list(stores.values())
        return replace(context, flow=flow, load_name=name, stores=stores, is_rebuild=False)
    return replace(
        context, flow=flow, load_name=name, stores=StoreReaders(flow, context.stores_as_of), is_rebuild=False
    )


def _is_alike(then: Shape, now: Shape) -> bool:
    is_store = then.layout.target.name in now.flow.stores
    return (
        then.layout.source == now.layout.source
        and then.layout.by == now.layout.by
        and (is_store or then.layout.target == now.layout.target)
    )
