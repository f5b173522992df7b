"""A load's whole source, as far as the load has fetched it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from etlapp.loads.error_stack.entries import Stack
from etlapp.loads.models import Light, LoadRequest, State
from etlapp.loads.models.requests import REPOST
from etlapp.loads.requests.pointers import positions
from etlapp.loads.requests.pointers.routes import Route
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.cutting import cut
from etlapp.loads.steps.readers import reader_of
from etlapp.loads.steps.safeguards.appended.appended_rows import store_records
from etlapp.loads.steps.staged import staged_rows
from etlapp.loads.warehouse import StoreReaders
from etlapp.modeling.models import Definition
from etlcore.columns import empty_column
from etlcore.definitions.flow import Flow
from etlcore.errors import LoadlightError
from etlcore.fields import DEFECT, POSITION
from etlcore.messages import MessageError, MessageLog
from etlcore.publishing.rejects import restaged
from etlcore.sources.scope import Bounds
from etlcore.stores.reader import StoreReader
from etlcore.stores.state import without_request

SAMPLED_ACTIVATIONS = 5


class Fetched:
    """A store is read as it was when it was last fetched. Any other source may have changed for good since,
    so its records are those that the requests staged, with the corrections that reposts brought.
    """

    def __init__(self, load: Definition, flow: Flow) -> None:
        self._load, self._flow, self._spec = load, flow, flow.loads[load.name]
        source, route = flow.ends_of(load.name)[0], Route.of_load(load, flow)
        self._source = flow.structure(source)
        self.requests = list(route.requests().filter(state__in=Light.GREEN.states))
        runs = [request for request in self.requests if request.mode != REPOST]
        if not runs:
            raise LoadlightError(f"{load.name} has no green request yet, so there is nothing to verify.")
        self.last = runs[-1]
        moves = positions.moves_in_force(route)
        first_move = moves.filter(request__isnull=False).first() if self.last.mode == "delta" else None
        self._first = (first_move and first_move.request_id) or self.last.pk
        self._stack = Stack.of_load(load, flow)
        self.store = self._store() if source in flow.stores else None

    def runs(self) -> Iterator[Iterator[pa.Table]]:
        """The packages of each run that it takes to deliver the source, in order."""
        if self.store:
            yield self._cut(store_records(self._flow, self._load.name, MessageLog(), self.store))
            return
        for request in self.requests:
            if request.mode != REPOST and request.pk >= self._first:
                yield chain(self._staged(request), self._reposted(request))

    def latest_changes(self) -> Iterator[pa.Table]:
        """Of a store that is read by delta, as only they have several records for a key."""
        if self.store and self._spec.mode == "delta":
            latest = list(self.store.changes)[-SAMPLED_ACTIVATIONS:]
            yield from replace(self.store, changes=latest).scan_changes()

    def _store(self) -> StoreReader:
        store = StoreReaders(self._flow, self.last.source_version)[self._source.name]
        deleted = LoadRequest.objects.filter(target__name=self._source.name, state=State.DELETED)
        # A request may have left an append store or a cube before it was fetched.
        return replace(
            store, state=reduce(without_request, deleted.values_list("pk", flat=True), store.state)
        )

    def _cut(self, batches: Iterator[pa.Table]) -> Iterator[pa.Table]:
        return cut(self._flow, self._load.name, batches)

    def _as_read(self, request: LoadRequest) -> Iterator[pa.Table]:
        if request.has_files:
            yield from staged_rows(request)
            return
        gone = f"Housekeeping has removed the records that request {request.pk} staged"
        if not request.reads_files:
            raise LoadlightError(f"{gone}, so the source as it was fetched is no longer known.")
        try:
            yield from self._cut(
                reader_of(RunContext.of(request)).read(Bounds.of(request.bounds), MessageLog())
            )
        except MessageError as error:
            raise LoadlightError(f"{gone}, and its files have been moved or changed since.") from error

    def _reposted(self, request: LoadRequest) -> Iterator[pa.Table]:
        entries = request.stack_entries.filter(taken_by__mode=REPOST)
        stack = self._stack
        return self._cut(restaged(records, stack.columns) for records in stack.in_their_places(entries))

    def _staged(self, request: LoadRequest) -> Iterator[pa.Table]:
        readings = chain(
            *(
                each.values_list("position", flat=True)
                for each in (request.stack_entries, request.earlier_readings)
            )
        )
        stacked = pa.array(readings, pa.int64())
        for rows in self._as_read(request):
            rows = rows.filter(pc.invert(pc.is_in(rows[POSITION], stacked)))
            for gained in (field for field in self._source if field.name not in rows.column_names):
                is_text = DEFECT in rows.column_names
                empty = pa.repeat("", rows.num_rows) if is_text else empty_column(gained.type, rows.num_rows)
                rows = rows.append_column(gained.name, empty)
            if rows.num_rows:
                yield rows
