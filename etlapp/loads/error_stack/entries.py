"""A load's error stack, as the definitions of one moment see it."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Self

import pyarrow as pa
from django.db.models import Min, QuerySet
from django.db.models.functions import Length

from etlapp.loads.models import LoadRequest, Plan, StackEntry
from etlapp.loads.requests.pointers.routes import Route
from etlapp.loads.requests.pointers.triggers import has_trigger_delta
from etlapp.loads.steps.context import Run
from etlapp.modeling import catalog
from etlapp.modeling.models import Definition
from etlcore.definitions.flow import Flow
from etlcore.fields import RECORDMODE
from etlcore.publishing.rejects import SourceRecord, restaged
from etlcore.publishing.stack_fields import FieldMap, field_map
from etlcore.staging.notation.canonical import Notation
from etlcore.storage.batches import in_lists

ERRORS_SUFFIX = "__errors"
BEYOND_ENTRIES = 2**40  # In a repost, the positions of the records that are reworked along with its entries.

_ENTRY_BYTES = 300  # Besides its values. It also keeps a batch's ids few enough for one statement.


class Stack:
    """It holds the entries of the load's route. Each is shown under the source's present fields."""

    def __init__(self, flow: Flow, name: str, route: Route) -> None:
        self.flow, self.name, self.route = flow, name, route
        self.source = flow.structure(flow.ends_of(name)[0])
        self._requests: dict[int, LoadRequest] = {}  # One for each plan.
        self._maps: dict[int, FieldMap] = {}

    @classmethod
    def of_load(cls, load: Definition, flow: Flow | None = None) -> Self:
        flow = flow or catalog.flow_of(catalog.versions_needed([load]))
        return cls(flow, load.name, Route.of_load(load, flow))

    @classmethod
    def of(cls, run: Run) -> Self:
        return cls(run.flow, run.load_name, Route.of(run))

    @classmethod
    def alike(cls, run: Run, entries: QuerySet[StackEntry]) -> Iterator[Self]:
        """Those with such entries whose loads run its transformations, as a delta and its full load do."""
        on_route = entries.filter(request__source=run.source_id, request__target=run.target_id)
        flow, names = run.flow, run.settings.content()["transformation"]
        for load in Definition.objects.filter(pk__in=on_route.values("load")).select_related("active"):
            if load.pk == run.load_id or (load.active and load.active.content["transformation"] == names):
                yield cls(flow, run.load_name, Route(load.pk, run.source_id, run.target_id))

    @property
    def waiting(self) -> QuerySet[StackEntry]:
        return self._of_load().filter(**self.route.filter("request__"))

    @property
    def aside(self) -> QuerySet[StackEntry]:
        """Those that were read from another source or for another target. They wait for that route."""
        return self._of_load().exclude(request__in=self.route.requests())

    @cached_property
    def plans(self) -> list[Plan]:
        """Those under which its waiting entries were read."""
        first_requests = self.waiting.order_by().values("request__plan").annotate(first=Min("request"))
        requests = LoadRequest.objects.filter(pk__in=first_requests.values("first")).select_related("plan")
        self._requests |= {request.plan_id: request for request in requests}
        return [request.plan for request in requests]

    @cached_property
    def columns(self) -> list[str]:
        """The source's fields. The records of a store or of triggers also have their mode."""
        name, flows = self.source.name, [self.flow, *(plan.flow for plan in self.plans)]
        has_mode = any(name in flow.stores or has_trigger_delta(flow.sources[name]) for flow in flows)
        return list(dict.fromkeys(self.source.names + ([RECORDMODE] if has_mode else [])))

    def fields_under(self, plan_id: int) -> FieldMap:
        if plan_id not in self._maps:
            request = self._requests.get(plan_id) or self.route.requests().filter(plan=plan_id)[0]
            self._maps[plan_id] = field_map(request.plan.flow, request.load_name, self.flow, self.name)
        return self._maps[plan_id]

    def values_of(self, entry: StackEntry) -> dict[str, str]:
        """Without the fields that the source has gained since, unless they have been given a value."""
        kept = json.loads(entry.values)
        is_aside = Route.of(entry.request) != self.route
        return kept if is_aside else self.fields_under(entry.request.plan_id).values(kept)

    def notation_of(self, entry: StackEntry) -> str | None:
        is_aside = Route.of(entry.request) != self.route
        return entry.notation if is_aside else self._notation(entry.request.plan_id, entry.notation)

    def notations_of(self, entries: QuerySet[StackEntry]) -> list[str | None]:
        """For entries that wait."""
        distinct = entries.order_by("notation").values_list("request__plan", "notation").distinct()
        return list(dict.fromkeys(self._notation(plan, notation) for plan, notation in distinct))

    def records(self, entries: QuerySet[StackEntry], as_read: bool = False) -> Iterator[list[SourceRecord]]:
        """Their position is their sequence. No cursor stays open between lists, as it would block writers."""
        fields = ("sequence", "request__plan", "values", "original", "notation", "defect", "file", "line")
        for some in in_batches(entries):
            yield [
                SourceRecord(
                    sequence,
                    self._values(plan, (as_read and original) or values),
                    self._notation(plan, notation),
                    *rest,
                )
                for sequence, plan, values, original, notation, *rest in some.values_list(*fields)
            ]

    def as_staged(self, entries: QuerySet[StackEntry], names: Sequence[str] = ()) -> Iterator[pa.Table]:
        """With all of its columns, or with those of these `names` that it has."""
        columns = [name for name in self.columns if not names or name in names]
        return (restaged(records, columns) for records in self.records(entries))

    def in_their_places(self, entries: QuerySet[StackEntry]) -> Iterator[list[SourceRecord]]:
        """For entries of one request, with the positions at which it read them."""
        positions = dict(entries.values_list("sequence", "position"))
        for records in self.records(entries):
            yield [replace(record, position=positions[record.position]) for record in records]

    def as_table(self) -> pa.Table:
        """As `query` shows it."""
        columns = self.columns
        return pa.concat_tables([restaged([], columns), *self.as_staged(self.waiting)]).select(columns)

    def objection_to_repost(self) -> str:
        """Why its entries cannot be read under these definitions, if they cannot."""
        for plan in self.plans:
            if not (fields := self.fields_under(plan.pk)).needed:
                continue
            records = (
                each for some in self.records(self.waiting.filter(request__plan=plan)) for each in some
            )
            for record in records:
                if missing := [name for name in fields.needed if name not in record.values]:
                    return self._without(record, missing, fields.lost)
        return ""

    def _without(self, record: SourceRecord, missing: Sequence[str], lost: Sequence[str]) -> str:
        entry = self.waiting.filter(sequence=record.position)[0]
        gone = f" It was read with {', '.join(lost)}, which its page still shows." if lost else ""
        return (
            f"{entry} has no value for {', '.join(missing)}, which {self.source.name} has gained since."
            f"{gone} Set {missing[0]} in every entry that lacks it, even to an empty value, or discard those "
            "entries. Then repost."
        )

    def _values(self, plan_id: int, text: str) -> dict[str, str]:
        return self.fields_under(plan_id).values(json.loads(text))

    def _notation(self, plan_id: int, text: str | None) -> str | None:
        """A field's own notation follows it through a renaming."""
        if not text or not (notation := Notation.parse(text)).own:
            return text
        return str(notation.renamed(self.fields_under(plan_id).stored))

    def _of_load(self) -> QuerySet[StackEntry]:
        return StackEntry.objects.waiting().filter(load=self.route.load_id)


def in_batches(entries: QuerySet[StackEntry]) -> Iterator[QuerySet[StackEntry]]:
    """In their order, and as many at a time as their values allow."""
    sizes = entries.order_by("sequence").values_list("pk", Length("values") + Length("original"))
    for some in in_lists(sizes, lambda entry: entry[1] + _ENTRY_BYTES):
        yield StackEntry.objects.filter(pk__in=[pk for pk, _ in some])


def by_sequence(load_id: int | None, sequences: Iterable[int]) -> Iterator[QuerySet[StackEntry]]:
    return (StackEntry.objects.filter(load=load_id, sequence__in=some) for some in in_pieces(sequences))


def in_pieces(numbers: Iterable[int]) -> Iterator[list[int]]:
    """As many as fit into a statement."""
    return in_lists(sorted(numbers), lambda _: _ENTRY_BYTES)
