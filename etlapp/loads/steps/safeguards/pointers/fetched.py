"""A load's whole source, as far as the load has fetched it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain

import pyarrow as pa
from django.db.models import QuerySet

from etlapp.loads.contributions.recomputing.rerunning import Rerun
from etlapp.loads.contributions.sources import source_at
from etlapp.loads.models import Light, LoadRequest, StackEntry
from etlapp.loads.models.requests import REBUILD, REPOST
from etlapp.loads.repairs.choosing import chosen
from etlapp.loads.repairs.covering import selections_of, under_own_filter
from etlapp.loads.repairs.history import has_own_rows
from etlapp.loads.repairs.records import ExpiredError
from etlapp.loads.repairs.rereading.records import MisreadError, PresentRecords
from etlapp.loads.requests.pointers import positions
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.cutting import cut
from etlapp.loads.steps.safeguards.appended.appended_rows import store_records
from etlcore.definitions.flow import Flow
from etlcore.errors import LoadlightError
from etlcore.fields import POSITION
from etlcore.messages import MessageLog
from etlcore.publishing.repairs.overlaps import overlap
from etlcore.publishing.repairs.removals import Selections
from etlcore.staging.cutting import numbered
from etlcore.stores.activation.fold import replaced
from etlcore.stores.reader import StoreReader


@dataclass(frozen=True)
class Delivery:
    """A request's records, without those that later snapshots and rebuilds have `covered`."""

    request: LoadRequest
    plan: Flow  # The present one. A snapshot has its own filter in it.
    covered: Sequence[Sequence[Selections]] = ()


class Fetched:
    """A store is read as it was when it was last fetched. Any other source may have changed for good since,
    so its records are those that the requests staged, with the corrections that reposts brought.
    """

    def __init__(self, context: RunContext) -> None:
        self._context, self._source = context, context.flow.structure(context.source_name)
        self.requests = list(context.route.requests().filter(state__in=Light.GREEN.states))
        runs = [each for each in self.requests if each.mode != REPOST and has_own_rows(each)]
        if not runs:
            raise LoadlightError(
                f"{context.load_name} has no green request yet, so there is nothing to verify."
            )
        self.last = runs[-1]
        self.log = MessageLog()  # Of the records that may be out of date.
        self._present = PresentRecords(context, self.log, tolerates_new=True)
        self.rerun: Rerun | None = None  # Only for a delta from a store.
        if context.source_store_id and self.last.mode == "delta":
            deltas = [each for each in runs if each.mode == "delta"]
            self.rerun = Rerun(context, deltas, self.last.source_version)
        self.deliveries = (
            [Delivery(self.last, context.flow)] if self.rerun else [*self._deliveries(runs)][::-1]
        )

    @cached_property
    def store(self) -> StoreReader | None:
        return source_at(self._context, self.last.source_version) if self._context.source_store_id else None

    def packages(self) -> Iterator[pa.Table]:
        """All that it takes to deliver the source, in order."""
        for delivery in self.deliveries:
            yield from chain.from_iterable(packages for _, packages in self.parts(delivery))

    def parts(self, delivery: Delivery) -> Iterator[tuple[LoadRequest, Iterator[pa.Table]]]:
        """The packages of its own request, and those of each repost of its rejected records."""
        request = delivery.request
        if self.rerun:
            yield request, self.rerun.packages()
            return
        standing = partial(self._standing, delivery)
        if self._context.source_store_id and not (request.has_files and request.stack_entries.exists()):
            yield request, standing(self._stored(request))
            return
        yield request, standing(self._staged(request))
        entries = request.stack_entries.filter(taken_by__mode=REPOST)
        for repost in LoadRequest.objects.filter(pk__in=entries.values("taken_by")).order_by("pk"):
            yield repost, standing(self._reposted(repost, entries.filter(taken_by=repost)))

    def _deliveries(self, runs: Sequence[LoadRequest]) -> Iterator[Delivery]:
        """The latest first. A delta answers for all runs since its init.

        A full load answers only for its last, unless a rebuild has just made all of them anew.
        """
        context, source, covers = self._context, self._source, list[list[Selections]]()
        moves = positions.moves_in_force(context.route).filter(request__isnull=False)
        init = moves.values_list("request", flat=True).first()
        is_rebuilt = self.last.mode == "full" and any(
            each.pk > self.last.pk and each.mode == REBUILD and not each.selection for each in self.requests
        )
        for request in reversed(runs):
            own = selections_of(request, source)
            found = [(overlap(source, own, cover), cover) for cover in covers]
            if all(how != "inside" for how, _ in found):
                is_snapshot = request.settings.mode == "snapshot"
                plan = under_own_filter(context, request) if is_snapshot or is_rebuilt else context.flow
                yield Delivery(request, plan, [cover for how, cover in found if how == "unknown"])
                covers += [own] if is_snapshot or request.mode == REBUILD else []
            is_whole = request.settings.mode == "full" and not (request.selection or is_rebuilt)
            is_init = self.last.mode == "delta" and request.pk <= (init or self.last.pk)
            if is_whole or is_init or any(not any(cover) for cover in covers):
                return

    def _standing(self, delivery: Delivery, batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
        selection = selections_of(delivery.request, self._source)[1]
        rest = chosen(self._context, filter(len, batches), selection, delivery.covered)
        return cut(delivery.plan, self._context.load_name, rest)

    def _stored(self, request: LoadRequest) -> Iterator[pa.Table]:
        context = self._context
        store = (
            self.store if request == self.last and self.store else source_at(context, request.source_version)
        )
        yield from numbered(store_records(context.flow, context.load_name, MessageLog(), store))

    def _reposted(self, repost: LoadRequest, entries: QuerySet[StackEntry]) -> Iterator[pa.Table]:
        """These entries of one request, with the positions at which it read them."""
        places = dict(entries.values_list("sequence", "position"))
        for rows in self._staged(repost):
            positions = pa.array(map(places.get, rows[POSITION].to_pylist()), pa.int64())
            yield replaced(rows, POSITION, positions).filter(positions.is_valid())

    def _staged(self, request: LoadRequest) -> Iterator[pa.Table]:
        try:
            yield from self._present.of(request, *selections_of(request, self._source))
        except ExpiredError as error:
            if isinstance(error, MisreadError):
                raise
            raise LoadlightError(f"{error} So the source as it was fetched is no longer known.") from error
