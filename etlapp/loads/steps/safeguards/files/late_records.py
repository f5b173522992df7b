"""Holding a request whose file came late, and would win over a file that a full load reads after it.

A record counts whether it was written, rejected or dropped.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc
from django.db.models import Q, QuerySet

from etlapp.loads.error_stack.entries import Stack
from etlapp.loads.models import Light, LoadRequest, StackEntry
from etlapp.loads.models.requests import REPOST
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.outputs import output_of
from etlapp.loads.steps.safeguards.appended.inbound_layer import is_append_store, is_row_for_row
from etlapp.loads.steps.safeguards.dropped.dropped_keys import drops_only_by_key
from etlapp.loads.steps.safeguards.files.late_files import (
    HAS_CHOSEN_FILES,
    LATE_FILE,
    file_starts,
    late_requests,
    later_files,
    named_deltas,
)
from etlapp.loads.steps.safeguards.keys.key_history import KeyHistory
from etlapp.loads.steps.safeguards.keys.unwritten_keys import unwritten_keys
from etlapp.loads.steps.safeguards.trials import Trials
from etlapp.loads.warehouse import storage
from etlcore.definitions.flow import Flow
from etlcore.fields import POSITION, Structure
from etlcore.messages import EXAMPLES, Finding, MessageLog
from etlcore.publishing import tracing
from etlcore.publishing.drift.dropped_keys import FILE_START, KEEPS_KEY
from etlcore.publishing.files.late_files import FileRows, find_overtaken
from etlcore.publishing.keys.written import Written
from etlcore.publishing.rejects import restaged
from etlcore.remedies import START_ANEW, Action, Remedy
from etlcore.sources.files.choosing.file_order import by_arrival
from etlcore.sources.files.choosing.known_files import File
from etlcore.sources.files.choosing.name_order import name_order
from etlcore.sources.files.reader import LATER_FILES_GONE
from etlcore.sources.files.scope import files_in
from etlcore.sources.files.source_file import file_name, printable
from etlcore.stores.state import Output, ResultFile
from etlcore.transform.effect import Effect, effect_of

_RENAMED = Action("The late file is renamed: read again", "read_again")
_CAUSE = "A file has come late, and would overwrite what files with later names have brought"


def check_late_files(context: RunContext, effect: Effect, log: MessageLog) -> None:
    request = context.request
    if not effect.overwrites or request.file or request.settings.file_order == "arrival":
        return
    if request.mode == REPOST:
        _check_repost(context, effect, log)
        return
    _check_winners(context, effect, log)
    is_told = request.message_counts.filter(message_id=LATER_FILES_GONE.id, number=LATER_FILES_GONE.number)
    if not (files_in(request.bounds) and request.read) or is_told.exists():
        return
    if not (later := later_files(request)):
        return
    records = _records_for(context, effect)
    # With the records that are held back, as a repost will bring them.
    results = request.packages.filter(result__isnull=False).values_list("result", flat=True)
    whole = replace(output_of(request), files=list(map(ResultFile.model_validate, results)))
    history = [written for each in KeyHistory(request).own for written in each.requests]
    count, examples = records.overtaken(request, whole, records.unwritten(request), later, history)
    if count:
        steps = "set the request red and reset the pointer on the load's page"
        steps, remedies = (steps, ()) if effect.accumulates else ("read everything", (START_ANEW,))
        log.report(late_finding(request.load_name, count, examples, steps, remedies))


def _check_winners(context: RunContext, effect: Effect, log: MessageLog) -> None:
    """Read again in name order, a late file that a person has let win would lose."""
    request = context.request
    own = files_in(request.bounds)
    if len(own) < 2:
        return
    paths, deltas = {file.path for file in own}, named_deltas(request)
    told = deltas.filter(message_counts__message_id=LATE_FILE.id, message_counts__number=LATE_FILE.number)
    for late in told.distinct():
        if paths.isdisjoint(file.path for file in files_in(late.bounds)):
            continue
        # One that was read again since has won already.
        since = deltas.filter(pk__gt=late.pk).values_list("bounds", flat=True)
        again = {file.sha256 for file in own} - {file.sha256 for each in since for file in files_in(each)}
        beaten = {
            number: its
            for number, files in files_before(late).items()
            if (its := [file for file in files if file.sha256 in again])
        }
        if not beaten:
            continue
        losers = [file_name(file.path) for files in beaten.values() for file in files]
        count, unit, examples = len(losers), "file", tuple(losers[:EXAMPLES])
        if late.has_files:
            history = [w for each in KeyHistory(request).own for w in each.requests if w.request != late.pk]
            records, unit = _records_for(context, effect), "key"
            unwritten = records.unwritten(late)
            count, examples = records.overtaken(late, output_of(late), unwritten, beaten, history)
        if not count:
            continue
        winners = ", ".join(file_name(file.path) for file in files_in(late.bounds)[:EXAMPLES])
        cause = (
            f"Request {late.pk} has let the late {winners} win, and files with later names would undo that"
        )
        advice = (
            "To keep it the winner, rename it so that it sorts after them, and read again. "
            "Setting the request green lets the later names win."
        )
        remedies: tuple[Remedy, ...] = (_RENAMED, *by_arrival(request.load_name))
        log.report(Finding(LATE_FILE, cause, count, unit, examples, None, advice, remedies))


def _check_repost(context: RunContext, effect: Effect, log: MessageLog) -> None:
    """A correction may have given a record its key. A file that a person has let win stays the winner."""
    repost = context.request
    waiting = Stack.of(repost).waiting
    origins = LoadRequest.objects.filter(HAS_CHOSEN_FILES, pk__in=waiting.values("request"), file="")
    for kind in (LATE_FILE, LATER_FILES_GONE):
        told = origins.filter(message_counts__message_id=kind.id, message_counts__number=kind.number)
        origins = origins.exclude(pk__in=told.values("pk"))
    numbers = late_requests(repost.target_id) if origins else set()
    for late in (each for each in origins if each.pk in numbers):
        records, nothing = (
            _records_for(context, effect),
            replace(output_of(repost), request=late.pk, files=[]),
        )
        history = [w for each in KeyHistory(repost).own for w in each.requests if w.request != late.pk]
        keys = records.stacked(late, waiting.filter(request=late))
        count, examples = records.overtaken(late, nothing, keys, files_before(late), history)
        if count:
            steps = "set the request red, reset the pointer on the load's page, run the load and repost again"
            log.report(late_finding(repost.load_name, count, examples, steps))


def _records_for(context: RunContext, effect: Effect) -> "FileRecords":
    request = context.request
    counts_dropped = request.settings.dropped_keys != "keep" and not effect.accumulates
    return FileRecords(context, request.plan.flow.structure(request.target.name), counts_dropped)


def files_before(late: LoadRequest) -> dict[int, list[File]]:
    """Those with later names that had been loaded when a request, green by now, was read."""
    return {number: files for number, files in later_files(late).items() if number < late.pk}


def late_finding(
    load: str, count: int, examples: tuple[str, ...], steps: str, remedies: tuple[Remedy, ...] = ()
) -> Finding:
    advice = (
        f"To let the later names win, see that those files are where the source looks, and {steps}. "
        "Setting the request green lets the late file win."
    )
    return Finding(LATE_FILE, _CAUSE, count, "key", examples, None, advice, remedies + by_arrival(load))


class FileRecords:
    """The records of a load's files under the key of `target`, which an append store is only lent."""

    def __init__(self, context: RunContext, target: Structure, counts_dropped: bool) -> None:
        self._context, self._target, self._counts_dropped = context, target, counts_dropped

    def overtaken(
        self,
        late: LoadRequest,
        output: Output,
        unwritten: Iterator[pa.Table],
        later: Mapping[int, Sequence[File]],
        history: Sequence[Written],
    ) -> tuple[int, tuple[str, ...]]:
        """The count of the keys where `output` or `unwritten` would undo a `later` file, and examples."""
        if not later:
            return 0, ()
        own = files_in(late.bounds)
        names = sorted({file.turn for files in (own, *later.values()) for file in files}, key=name_order)
        indexes = {name: i for i, name in enumerate(names)}
        theirs = [
            self._earlier(other, late, {file: indexes[file.turn] for file in later.get(other.pk, ())})
            for other in named_deltas(late).filter(pk__gte=min(later))
            if late.state not in Light.GREEN.states or other.pk < late.pk
        ]
        places = {file: indexes[file.turn] for file in own}
        starts = file_starts(late, places, latest=False) if late.has_files else {0: min(places.values())}
        now = FileRows(output, starts, unwritten)
        return find_overtaken(storage(), self._target, now, theirs, history, list(map(printable, names)))

    def unwritten(self, request: LoadRequest) -> Iterator[pa.Table]:
        """Those that it rejected or dropped, as they were read."""
        if flow := self._keyed(request):
            with Trials.of(self._context, request) as trials:
                for keys in unwritten_keys(request, flow, trials):
                    yield keys if self._drops(request) else keys.filter(keys[KEEPS_KEY])

    def dropped(self, request: LoadRequest) -> Iterator[pa.Table]:
        if request.has_files and self._drops(request):
            yield from (keys.filter(pc.invert(keys[KEEPS_KEY])) for keys in self.unwritten(request))

    def stacked(self, request: LoadRequest, entries: QuerySet[StackEntry]) -> Iterator[pa.Table]:
        """These entries of the request, with their corrections."""
        if not (entries.exists() and (flow := self._keyed(request))):
            return
        load, stack = request.load_name, Stack.of(request)
        plan = tracing.key_plan(flow, load)
        with Trials.of(self._context, request) as trials:
            for records in stack.in_their_places(entries):
                deletions = tracing.as_deletions(plan, load, restaged(records, stack.columns))
                if deletions.num_rows and (rows := trials.rows(plan, deletions)):
                    keys = rows.select(self._target.key).append_column(FILE_START, rows[POSITION])
                    yield keys.append_column(KEEPS_KEY, pa.repeat(True, rows.num_rows))

    def _earlier(self, other: LoadRequest, late: LoadRequest, indexes: Mapping[File, int]) -> FileRows:
        """A store's fields can only grow, but a table's can change in any way."""
        then, now = (each.plan.flow.structure(late.target.name) for each in (other, late))
        entries = other.stack_entries.filter(Q(taken_by=None) | Q(taken_by__mode=REPOST), is_discarded=False)
        unwritten = chain(self.stacked(other, entries), self.dropped(other)) if indexes else ()
        is_traced = self._keyed(other) is not None
        hides_keys = bool(indexes) and (
            (self._drops(other) and not (other.has_files and is_traced))
            or (not is_traced and entries.exists())
        )
        if not other.has_files or (other.target.kind == "destinations" and then != now):
            starts = {0: max(indexes.values(), default=-1)}
            return FileRows(Output(other.pk, [], []), starts, unwritten, hides_keys)
        return FileRows(output_of(other), file_starts(other, indexes, latest=True), unwritten, hides_keys)

    def _drops(self, request: LoadRequest) -> bool:
        """Whether a record that it dropped may be a state of a row."""
        if not (self._counts_dropped and request.filtered):
            return False
        flow, load = self._keyed(request) or request.plan.flow, request.load_name
        if is_append_store(request.plan.flow, request.target.name) and not is_row_for_row(flow, load):
            return False
        return not drops_only_by_key(request, effect_of(flow, load))

    def _keyed(self, request: LoadRequest) -> Flow | None:
        """Its plan with the target's present key. None if it had another."""
        flow, name, key = request.plan.flow, request.target.name, self._target.key
        then = flow.structure(name)
        if not all(
            (old := then.find(each)) and old.type.kind == self._target[each].type.kind for each in key
        ):
            return None
        if not is_append_store(flow, name):
            return flow if then.key == key else None
        store = flow.stores[name].model_copy(update={"type": "standard", "key": key})
        return flow.overlaid(Flow(stores={name: store}))
