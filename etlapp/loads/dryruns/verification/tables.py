"""A destination's table as a verification finds it, with the requests that have written to it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

import pyarrow as pa
from django.db.models import QuerySet

from etlapp.loads.models import LoadRequest, State
from etlapp.loads.models.requests import HAS_ARRIVED
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.safeguards.keys.key_history import KeyReader, same_targets
from etlapp.loads.steps.shipping import table_of
from etlapp.loads.warehouse import storage
from etlcore.definitions.identity import place_of
from etlcore.dryruns.verification.comparison import Differences
from etlcore.dryruns.verification.tables import TableComparison
from etlcore.errors import LoadlightError
from etlcore.publishing.keys.written import Written
from etlcore.stores.state import Output
from etlcore.transform.flags import flag_tests


class StoredTable:
    """Make it inside `exclusive`, and `read` it at once afterwards: no lock keeps requests out of it."""

    def __init__(self, context: RunContext) -> None:
        self._context, self._keys = context, KeyReader(context)
        self._targets, self._paths = same_targets(context), list[str]()
        self._arrived = list(self._requests().filter(HAS_ARRIVED).select_related("target").order_by("pk"))
        written = self._keys.fields_of(context)
        self._fields = [name for name in self._keys.target.names if name in written]
        self.notes: list[str] = []

    def read(self) -> None:
        context = self._context

        def keep(rows: pa.Table) -> None:
            self._paths.append(context.path(f"table-{len(self._paths)}", ".arrows"))
            storage().write_arrow(self._paths[-1], rows)

        self._found = table_of(context).read_back([*self._keys.target.key, *self._fields], keep)
        # In this order, as a request that stops committing has arrived by then.
        writing = self._requests().filter(is_committing=True).first()
        arrived = set(self._requests().filter(HAS_ARRIVED).values_list("pk", flat=True))
        if new := writing.pk if writing else min(arrived - {each.pk for each in self._arrived}, default=0):
            raise LoadlightError(
                f"Request {new} was writing to the table of {context.target_name} while it was read. "
                "Verify again once that request is green or has been restarted."
            )

    def differences(self, recomputed: Sequence[Output], excused: pa.Table | None) -> Differences:
        context, keys = self._context, self._keys
        here = [
            each
            for each in self._arrived
            if place_of(keys.flow_of(each.plan_id), each.target_name) == keys.place
        ]
        own, others, untold = list[Written](), defaultdict[frozenset[str], list[Written]](list), list[int]()
        undone = defaultdict[frozenset[str], list[Written]](list)
        for request in here:
            if not (written := keys.written(request)):
                untold.append(request.pk)
            elif (request.undoes or request).load_id == context.load_id:
                own.append(written)
            else:
                alike = undone if request.state == State.DELETED else others
                alike[frozenset(keys.fields_of(request))].append(written)
        emptied = max((each.pk for each in here if each.receipt and each.receipt.was_empty), default=0)
        flags = flag_tests(context.flow, context.load_name)
        comparison = TableComparison(
            storage(),
            keys.target,
            recomputed,
            self._fields,
            flags,
            own,
            self._flagging([each for each in here if each.pk >= emptied]) if flags else [],
            others,
            undone,
            has_only_loaded_rows=(self._found.is_own or bool(emptied)) and not untold,
            uuid_fields=self._found.uuid_fields,
        )
        found = comparison.differences(map(storage().read_arrow, self._paths), excused)
        green = [each for each in here if each.state != State.DELETED and not each.undoes_id]
        loads = sorted({each.load_name for each in green if each.load_id != context.load_id})
        self.notes = list(self._notes(loads, untold, found.overwritten, found.unknown))
        deleted = ", ".join([str(each.pk) for each in here if each.state == State.DELETED][-10:])
        if deleted and found.differences.count:
            self.notes.append(f"The table keeps what these deleted requests wrote: {deleted}.")
        return found.differences

    def _flagging(self, requests: Sequence[LoadRequest]) -> list[int]:
        """A row that another replaces really goes, and a request's keys do not tell which one that was."""
        has_flags = cache(lambda plan, load: bool(flag_tests(self._keys.flow_of(plan), load)))
        own = (each for each in requests if each.load_id == self._context.load_id)
        green = (each for each in own if each.state != State.DELETED and not each.replaced_rows)
        return [each.pk for each in green if has_flags(each.plan_id, each.load_name)]

    def _requests(self) -> QuerySet[LoadRequest]:
        return LoadRequest.objects.filter(target__in=self._targets)

    def _notes(self, loads: list[str], untold: list[int], overwritten: int, unknown: int) -> Iterator[str]:
        if not self._found.exists:
            yield f"The table {self._keys.place.table} does not exist."
        if loads:
            yield f"What other loads wrote is left out: {', '.join(loads)}."
        if overwritten:
            yield f"Keys that other loads have changed or deleted since are no difference: {overwritten:,}."
        if unknown:
            yield f"Rows that no load is known to have written may be older, and are left out: {unknown:,}."
        if untold:
            numbers = ", ".join(map(str, untold[:10]))
            yield f"The keys of these requests are no longer known, so rows may be misjudged: {numbers}."
