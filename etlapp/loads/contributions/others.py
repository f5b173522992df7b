"""What other loads and people have done to the target of a delta from a store."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

from django.db.models import Q, QuerySet

from etlapp.loads.contributions.kept import kept_before
from etlapp.loads.models import LoadRequest, StackEntry
from etlapp.loads.models.requests import HAS_ARRIVED, REMOVE, UNDO
from etlapp.loads.repairs.history import removed_files
from etlapp.loads.requests.pointers.routes import Route
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.safeguards.keys.key_history import KeyReader, same_targets
from etlapp.loads.steps.safeguards.shares.inherited_rows import forerunners
from etlapp.loads.steps.safeguards.shares.repair_loads import repairs_among
from etlapp.loads.warehouse import storage
from etlcore.fields import RECORDMODE, Field
from etlcore.publishing.contributions.files import PLACE
from etlcore.publishing.contributions.keyed import Others
from etlcore.publishing.contributions.netting import standing
from etlcore.publishing.contributions.shapes import Shape, keeps_contributions
from etlcore.publishing.keys.written import IS_THERE, Written, select_keys, select_records
from etlcore.publishing.repairs.removals import REMOVED_BY, select_removed
from etlcore.publishing.write_sets import WriteSets
from etlcore.storage.duckdb_connection import quote_all
from etlcore.stores.layout import REQUEST
from etlcore.stores.selects import same_values
from etlcore.transform.writes import written_fields


class OtherWrites:
    def __init__(self, context: RunContext, shape: Shape) -> None:
        self._context, self._shape, self._target = context, shape, shape.layout.target

    def select_removed(self, identity: Sequence[Field]) -> str:
        """The rows that a removal or another load's deletion has taken. Empty if there is none."""
        files, selects = removed_files(self._context), []
        if files:
            selects.append(select_removed(storage(), identity, files))
        if self._shape.is_keyed and (deleting := self._deleting()):
            records = select_records(storage(), self._target, deleting)
            columns = f"{quote_all(self._target.key)}, {REQUEST} AS {REMOVED_BY}"
            selects.append(f"SELECT {columns} FROM ({records}) WHERE {RECORDMODE} = 'D'")
        return " UNION ALL ".join(selects)

    def by_fields(self) -> list[Others]:
        context, reader, found = self._context, self._reader, []
        own = reader.fields_of(context) if self._requests else set()
        is_summing = any("sum" in each.values() for each in written_fields(context.flow, context.load_name))
        by_load = defaultdict(list)
        for request in self._requests:
            by_load[request.load_id, frozenset(reader.fields_of(request))].append(request)
        for (load, fields), requests in by_load.items():
            last = requests[-1]
            ways = written_fields(reader.flow_of(last.plan_id), last.load_name)
            summed = {name.casefold() for each in ways for name, how in each.items() if how == "sum"}
            staying = frozenset(name for name in fields if name.casefold() not in summed)
            keeps_row = load is not None and (own <= fields if own else not fields)
            if own & staying or keeps_row or is_summing:
                found.append(
                    Others(self._selector(requests), staying, keeps_row, is_summing and load is not None)
                )
            if keeps_row and not is_summing and (waiting := self._waiting(requests)):
                select = partial(select_keys, storage(), self._target, waiting, True)
                found.append(Others(select, frozenset(), keeps_row=True, keeps_any_row=False))
        return found

    def _waiting(self, requests: Sequence[LoadRequest]) -> list[Written]:
        """A record in another load's error stack keeps the row that its repost will write."""
        entries = StackEntry.objects.waiting().filter(load=requests[0].load_id)
        numbers = set(entries.order_by().values_list("request", flat=True).distinct())
        found = (self._reader.waiting(self._context, each) for each in requests if each.pk in numbers)
        return list(filter(None, found))

    @cached_property
    def _reader(self) -> KeyReader:
        return KeyReader(self._context)

    @cached_property
    def _requests(self) -> list[LoadRequest]:
        """A repair load or a migration has only written earlier states of the same records."""
        context = self._context
        arrived = LoadRequest.objects.filter(
            HAS_ARRIVED, target__in=same_targets(context), pk__lt=context.number
        )
        others: QuerySet[LoadRequest] = arrived.exclude(load=context.load_id).exclude(mode__in=(UNDO, REMOVE))
        if not others.exists():
            return []
        is_repair = repairs_among(arrived, context, self._reader.flow_of, with_uploads=False) & ~Q(
            mode="delta"
        )
        others = others.exclude(pk__in=[each.pk for each in forerunners(context)])
        return list(others.exclude(is_repair).select_related("target").order_by("pk"))

    def _deleting(self) -> list[Written]:
        found = []
        for written in filter(None, map(self._written, self._requests)):
            rows = [file for file in written.rows if "D" in getattr(file, "modes", "D")]
            if not written.flags and not (written := replace(written, rows=rows)).is_empty:
                found.append(written)
        return found

    def _written(self, request: LoadRequest) -> Written | None:
        if request.pk not in self._known:
            self._known[request.pk] = self._reader.written(request)
        return self._known[request.pk]

    @cached_property
    def _known(self) -> dict[int, Written | None]:
        return {}

    def _selector(self, requests: Sequence[LoadRequest]) -> partial[str]:
        """Another delta's contributions tell the places of its records, which its reworks do not change."""
        last, target = requests[-1], self._target
        flow = self._reader.flow_of(last.plan_id)
        if (
            last.load_id
            and last.target_id == self._context.target_id
            and keeps_contributions(flow, last.load_name)
        ):
            layout = replace(Shape(flow, last.load_name).layout, target=target)
            if (kept := kept_before(Route.of(last), self._context.number)) and kept.fits(layout):
                entries = standing(layout.select_current(storage(), kept.segments, WriteSets(target)))
                return partial(_contributed_keys, [target[name] for name in target.key], entries)
        return partial(select_keys, storage(), target, [*filter(None, map(self._written, requests))], True)


def _contributed_keys(key: Sequence[Field], entries: str, among: str) -> str:
    return f"""SELECT {quote_all(field.name for field in key)}, max({PLACE}) AS {REQUEST}, true AS {IS_THERE}
        FROM ({entries}) AS entry SEMI JOIN {among} ON {same_values(key, "entry", among)} GROUP BY ALL"""
