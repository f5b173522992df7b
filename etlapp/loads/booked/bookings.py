"""What the earlier requests from a run's source have booked, and whether the rules would still book that."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc
from django.db.models import Q

from etlapp.loads.following.changes import store_changes
from etlapp.loads.models import LoadRequest, State
from etlapp.loads.models.requests import HAS_ARRIVED, REMOVE, REPAIRS, UNDO
from etlapp.loads.repairs.history import standing_of
from etlapp.loads.repairs.rebuilding.refusals import has_other_keys, looks_up_key
from etlapp.loads.repairs.records import ExpiredError, records_of
from etlapp.loads.steps.context import Run, RunContext
from etlapp.loads.steps.outputs import in_target
from etlapp.loads.warehouse import storage
from etlcore.checks.outdating import result_changes
from etlcore.checks.reading import uses_time
from etlcore.fields import POSITION
from etlcore.following.affected import select_affected
from etlcore.following.listing import LookupFile
from etlcore.publishing import tracing
from etlcore.publishing.repairs.mirrors import Mirror
from etlcore.publishing.repairs.twins import Place, Wanted
from etlcore.storage.duckdb_connection import connect
from etlcore.stores.state import Output
from etlcore.transform.effect import effect_of
from etlcore.transform.keys import key_source_fields
from etlcore.transform.reversals import appends


def brings_reversals(run: Run) -> bool:
    """A delta from a store takes back its contributions instead."""
    flow, source = run.flow, run.flow.sources.get(run.source_name)
    if not (source and source.record_mode and run.load_id) or run.settings.mode == "snapshot":
        return False
    return run.target_name not in flow.destinations or bool(flow.structure(run.target_name).key)


def adds_reversals(run: Run) -> bool:
    return brings_reversals(run) and effect_of(run.flow, run.load_name).accumulates


def has_reversals(run: Run, staged: pa.Table) -> bool:
    modes = tracing.plain_modes(staged, tracing.mode_column(run.flow, run.load_name))
    return bool(pc.is_in(modes, pa.array(["X", "R", "D"])).true_count)


def is_timed(run: Run) -> bool:
    """Whether a reversal needs the day of its twin. An append store keeps the day on which it came."""
    return (
        adds_reversals(run) and not appends(run.flow, run.target_name) and uses_time(run.flow, run.load_name)
    )


class Bookings:
    def __init__(self, context: RunContext) -> None:
        self._context, self._flow, self._load = context, context.flow, context.load_name
        ends = LoadRequest.objects.filter(source=context.source_id, target=context.target_id)
        alike = ends.filter(HAS_ARRIVED | Q(state=State.UNDONE), pk__lt=context.number, read__gt=0)
        self._requests = list(filter(self._is_alike, alike.select_related("plan").order_by("-pk")))
        self.has_expired = False  # A twin that was not found may be in such a request.

    @cached_property
    def mirror(self) -> Mirror | None:
        """None also where no row can have another key than its reversal gets."""
        context, editions = self._context, self._editions
        if not editions or adds_reversals(context):
            return Mirror.of(self._flow, self._load) if editions else None
        others = [each for each in editions if each.plan.flow != self._flow and has_other_keys(context, each)]
        if not (others or looks_up_key(context)):
            return None
        behind = {name for each in others for name in key_source_fields(each.plan.flow, each.load_name)}
        return Mirror.of(self._flow, self._load, behind)

    def changed(self, lookups: list[LookupFile]) -> set[int] | None:
        """The positions of the records whose looked-up values have changed since a booking. None for all."""
        if any(
            result_changes(each.plan.flow, each.load_name, self._flow, self._load) for each in self._editions
        ):
            return None
        first, stores = min(each.stores_as_of for each in self._makers), {file.store for file in lookups}
        if not (changes := store_changes(self._flow, stores, first, self._context.stores_as_of)):
            return set()
        with connect(storage()) as database:
            sql = select_affected(database, storage(), lookups, changes)
            found = set(database.sql(sql).to_arrow_table()[POSITION].to_pylist()) if sql else set()
        return None if None in found else found

    def twins(self, wanted: Wanted) -> tuple[dict[int, Place], list[Output]]:
        """By the reversals' positions, with the rows of their requests. These include what is gone."""
        assert self.mirror
        twins = self.mirror.likeness.twins(wanted, self._earlier_texts())
        rows = self._rows({request for request, _ in twins.values()})
        known = {position: twin for position, twin in twins.items() if twin[0] in rows}
        self.has_expired |= len(known) < len(twins)
        return known, [output for outputs in rows.values() for output in outputs]

    def _is_alike(self, request: LoadRequest) -> bool:
        """A load with the same transformations may have brought the first rows."""
        own = self._context
        return (
            request.load_id == own.load_id or request.settings.transformation == own.settings.transformation
        )

    @cached_property
    def _makers(self) -> list[LoadRequest]:
        """A whole rebuild has made its load's earlier rows anew, but not those that were gone by then."""
        wholes = (each for each in reversed(self._requests) if each.is_rebuild and not each.selection)
        rebuilt = {each.load_id: each.pk for each in wholes}
        repairs = in_target(self._context).filter(
            mode__in=(UNDO, REMOVE), pk__lt=max(rebuilt.values(), default=0)
        )
        if not rebuilt or repairs.exists():
            return self._requests
        return [each for each in self._requests if each.pk >= rebuilt.get(each.load_id, 0)]

    @cached_property
    def _editions(self) -> list[LoadRequest]:
        return list({(each.plan_id, each.load_name): each for each in self._makers}.values())

    def _earlier_texts(self) -> Iterator[tuple[int, Iterable[pa.Table]]]:
        assert self.mirror
        likeness = self.mirror.likeness
        try:
            for request in (each for each in self._requests if each.mode not in REPAIRS):
                yield (
                    request.pk,
                    list(map(likeness.texts, records_of(self._context, request, likeness.source))),
                )
        except ExpiredError:
            self.has_expired = True

    def _rows(self, numbers: set[int]) -> Mapping[int, list[Output]]:
        """Of those that still have them, tied to their records."""
        assert self.mirror
        found = {}
        for request in (each for each in self._requests if each.pk in numbers):
            standing = standing_of(request)
            gone = [] if self.mirror.only_deletes else standing.removed
            outputs = [replace(each, request=request.pk) for each in (*(standing.outputs or ())[:1], *gone)]
            if standing.outputs is not None and all(self.mirror.fits(storage(), each) for each in outputs):
                found[request.pk] = outputs
        return found
