"""Which earlier requests have added a request's records to the same totals."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import pyarrow as pa
from django.db.models import Exists, OuterRef, Q, QuerySet

from etlapp.loads import warehouse
from etlapp.loads.models import Light, LoadRequest, StackEntry, State
from etlapp.loads.models.requests import REPOST
from etlapp.loads.steps.outputs import in_target, output_of
from etlapp.loads.steps.staged import staged_rows
from etlapp.loads.warehouse import state_of
from etlapp.modeling import catalog
from etlcore.definitions.flow import Flow
from etlcore.definitions.identity import place_of
from etlcore.publishing.repeats.bookings import Booking, Overlap
from etlcore.sources.files.spec import file_source
from etlcore.stores.state import Output


def from_same_source(request: LoadRequest) -> QuerySet[LoadRequest]:
    """The requests with rows in its target, from its source or from another that names the same place.

    Records in the error stack count as such rows, since a repost adds them.
    """
    stacked = StackEntry.objects.filter(request=OuterRef("pk"), is_discarded=False)
    written = in_target(request).filter(_has_rows_left(request) | Exists(stacked), load__isnull=False)
    # A rebuild from staged records has only made other requests' rows anew.
    written = written.exclude(pk__in=in_target(request).filter(bounds__rebuilt__reads_source=False))
    # A snapshot replaces its load's rows inside its filter, and adds none outside.
    written = (
        written.exclude(load=request.load_id)
        if request.mode == "snapshot"
        else written.exclude(pk=request.pk)
    )
    others = written.exclude(source=request.source_id).order_by()
    origin, twins = _origin(request.plan.flow, request.source_name), [request.source_id]
    for source in others.values_list("source", flat=True).distinct() if origin else ():
        last = others.filter(source=source).latest("pk")
        if _origin(last.plan.flow, last.source_name) == origin:
            twins.append(source)
    return written.filter(source__in=twins)


def _has_rows_left(request: LoadRequest) -> Q:
    """A repair or a snapshot may have taken all of a request's rows out of an append store or a cube."""
    versions = request.target.store_versions
    if request.target.kind != "stores" or not versions.filter(is_edit=True, is_undone=False).exists():
        return Q(written__gt=0)
    stored = {number for part in state_of(versions.latest("pk")).parts for number in part.requests}
    return Q(written__gt=0) & (Q(pk__in=stored) | Q(state=State.LOADED))


def with_same_rows(request: LoadRequest) -> QuerySet[LoadRequest]:
    """The requests that have brought its target the rows that it reads, whatever their values were then.

    A source that now names another table, server, query or file may well read the same rows.
    """
    if request.mode == REPOST:
        return LoadRequest.objects.none()
    earlier = from_same_source(request)
    if not has_rows(request.plan.flow, request.source_name):
        last = earlier.filter(source=request.source_id).last()
        return (
            earlier.filter(pk=last.pk)
            if last and has_rows(last.plan.flow, last.source_name)
            else earlier.none()
        )
    if request.mode == "delta" and request.pointer_before:
        return earlier.none()
    return earlier | _from_upstream(request) if request.source_store_id else earlier


def _from_upstream(request: LoadRequest) -> QuerySet[LoadRequest]:
    """The requests with rows in its target whose source has also filled its source store, by any way."""
    filled = LoadRequest.objects.filter(state__in=Light.GREEN.states, source__isnull=False, written__gt=0)
    feeders: dict[int | None, list[int | None]] = defaultdict(list)
    for source, target in filled.order_by().values_list("source", "target").distinct():
        feeders[target].append(source)
    upstream = catalog.reachable(feeders[request.source_id], feeders) - {request.source_id, request.target_id}
    return in_target(request).filter(written__gt=0, source__in=upstream)


def _origin(flow: Flow, source: str) -> object:
    spec = flow.sources.get(source)
    if files := file_source(flow, source):
        return files.path and (files.path, files.sheet)
    if spec is None or spec.kind.runs_extractor:  # Its connection does not tell which rows it reads.
        return None
    return place if any(place := place_of(flow, source)) else None


def has_rows(flow: Flow, source: str) -> bool:
    """Rows of a store or a table stay the same rows, whatever their values. Others go by content."""
    spec = flow.sources.get(source)
    return spec is None or bool(spec.kind.place(spec).table or spec.delta)


@dataclass(frozen=True)
class Records:
    """What a load reads, and what it makes of that."""

    booking: Booking
    staged: Callable[[list[str]], Iterable[pa.Table]]  # With at least those columns.
    outputs: Sequence[Output]

    @classmethod
    def of(cls, request: LoadRequest, output: Output) -> Self:
        return cls(Booking(request.plan.flow, request.load_name), partial(staged_rows, request), [output])

    def booked_by(self, earlier: Iterable[LoadRequest], own_load: int | None = None) -> Iterator[LoadRequest]:
        """Those whose filter, fields and keys meet these. For `own_load`, the filter is enough."""
        by_plan: dict[tuple[int, str], list[LoadRequest]] = defaultdict(list)
        for other in earlier:
            by_plan[other.plan_id, other.load_name].append(other)
        for (_, load), others in by_plan.items():
            overlap = Overlap(warehouse.storage(), self.booking, Booking(others[0].plan.flow, load))
            is_own = others[0].load_id == own_load
            meets = is_own or (overlap.of_fields() and _share_keys(overlap, self.outputs, others))
            if meets and overlap.of_filters(self.staged):
                yield from others


def _share_keys(overlap: Overlap, present: Sequence[Output], others: Sequence[LoadRequest]) -> bool:
    if overlap.has_same_keys_by_rule():
        return True
    if not any(each.files for each in present) or not all(other.written for other in others):
        return True  # The keys of rejected records are not known yet.
    kept = [each for other in others if other.has_files and (each := output_of(other)).files]
    if kept and overlap.of_keys(present, kept):
        return True
    if not (expired := [other.pk for other in others if not other.has_files]):
        return False
    stores, target = warehouse.present(), others[0].target.name
    return target not in stores or overlap.of_stored_keys(present, stores[target], expired)
