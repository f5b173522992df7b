"""The records of a rebuild: those of its source, or those of its load's requests."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import pyarrow as pa

from etlapp.loads.models import StackEntry, State
from etlapp.loads.models.notes import Notes, Rebuilt
from etlapp.loads.repairs.choosing import chosen
from etlapp.loads.repairs.covering import Share, own_selections, shares
from etlapp.loads.repairs.history import place_of_rows, removals
from etlapp.loads.repairs.rebuilding.refusals import refusal, require_same_reading
from etlapp.loads.repairs.records import ExpiredError
from etlapp.loads.repairs.rereading.records import PresentRecords
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.readers import reader_of
from etlcore.checks.reading import uses_time
from etlcore.definitions.flow import Flow
from etlcore.messages import MessageLog
from etlcore.publishing.contributions.files import RUN_AS
from etlcore.publishing.repairs.overlaps import overlap
from etlcore.publishing.repairs.removals import parse_selections
from etlcore.sources.reading import Reader
from etlcore.sources.scope import Bounds, Scope
from etlcore.staging.cutting import numbered
from etlcore.transform.compiled import compile_load
from etlcore.transform.effect import effect_of
from etlcore.transform.keys import fields_behind_key


class RebuildReader:
    def __init__(self, context: RunContext) -> None:
        self._context, self._source = context, context.flow.structure(context.source_name)
        self._selection = parse_selections(context.selection)
        self._inner: Reader | None = None

    def scope(self, log: MessageLog) -> Scope:
        context, standing = self._context, list(shares(self._context))
        numbers = [share.request.pk for share in standing]
        if _reads_source(context, standing):
            place = max((place_of_rows(share.request) for share in standing), default=0)
            rebuilt = Rebuilt(reads_source=True, place=place, requests=numbers)
            return Scope(self._source_reader().scope(log).bounds | Notes(rebuilt=rebuilt))
        for share in standing:
            require_same_reading(context, share.request)
            share.require_fields(self._source, with_own=share.request.settings.mode != "delta")
        return Scope(Bounds() | Notes(rebuilt=Rebuilt(reads_source=False, requests=numbers)))

    def read(self, bounds: Bounds, log: MessageLog) -> Iterator[pa.Table]:
        rebuilt = Notes.of(bounds).rebuilt
        if rebuilt and rebuilt.reads_source:
            yield from chosen(
                self._context, numbered(self._source_reader().read(bounds, log)), self._selection
            )
            return
        present = PresentRecords(self._context, log)
        for share in reversed(list(shares(self._context))):
            if overlap(self._source, share.own, [self._selection]) == "apart":
                continue
            try:
                records = present.of(share.request, *share.selections)
                for rows in chosen(self._context, records, self._selection, share.covers):
                    yield rows.append_column(RUN_AS, pa.repeat(share.request.pk, rows.num_rows))
            except ExpiredError as error:
                raise refusal(self._context, error) from error
        if present.overwritten:
            with self._context.noting() as progress:
                progress.add_notes(Notes(overwritten=present.overwritten))

    def kill(self) -> None:
        getattr(self._inner, "kill", lambda: None)()

    def close(self, log: MessageLog) -> None:
        getattr(self._inner, "close", lambda log: None)(log)

    def _source_reader(self) -> Reader:
        self._inner = self._inner or reader_of(self._context)
        return self._inner


def _reads_source(context: RunContext, standing: Sequence[Share]) -> bool:
    """Not where the source would bring back what was undone, removed or corrected, or lacks history."""
    flow, load, requests = context.flow, context.load_name, [share.request for share in standing]
    if not (context.source_store_id or context.settings.mode == "snapshot") or not requests:
        return False
    first, effect = requests[-1].pk, effect_of(flow, load)
    own = context.route.requests().filter(pk__gte=first)
    entries = StackEntry.objects.filter(request__in=own).exclude(taken_by__mode__in=("full", "snapshot"))
    is_touched = own.filter(state=State.UNDONE).exists() or removals(context).filter(pk__gt=first).exists()
    source, selections = flow.structure(context.source_name), own_selections(context)
    runs = [share for share in standing if overlap(source, share.own, selections) != "apart"]
    is_history = (effect.accumulates or _has_timed_key(flow, load)) and any(
        later.request.mode == "full" and overlap(source, earlier.own, later.own) != "apart"
        for later, earlier in combinations(runs, 2)
    )
    return not (is_touched or is_history or entries.exists() or requests[0].file)


def _has_timed_key(flow: Flow, load: str) -> bool:
    """A key with the day or the request is meant to keep every run."""
    return (
        uses_time(flow, load)
        and not effect_of(flow, load).accumulates
        and not _is_key_from_source(flow, load)
    )


def _is_key_from_source(flow: Flow, load: str) -> bool:
    chain = compile_load(flow, load)
    making = [rule for rule in chain[-1] if rule.target.name in chain[-1].target.key]
    return fields_behind_key(chain).is_complete and all(
        rule.spec.constant is not None
        or (rule.formula and rule.reads and "TODAY" not in (rule.spec.formula or "").upper())
        for rule in making
    )
