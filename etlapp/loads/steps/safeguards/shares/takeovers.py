"""What a request does to values that other loads wrote. It is held if two sources both hold one key."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import Literal

from etlapp.loads.models import LoadRequest
from etlapp.loads.models.requests import HAS_ARRIVED, REPOST
from etlapp.loads.steps.outputs import output_of
from etlapp.loads.steps.safeguards.keys.key_history import KeyReader, as_written, same_targets
from etlapp.loads.steps.safeguards.repeats.duplicates import last_wins
from etlapp.loads.warehouse import storage
from etlcore.definitions.flow import Flow
from etlcore.definitions.identity import place_of
from etlcore.messages import Finding, MessageKind, MessageLog
from etlcore.publishing.keys.takeovers import Takeovers
from etlcore.publishing.keys.written import Written
from etlcore.storage.duckdb_connection import connect
from etlcore.stores.state import Output
from etlcore.transform.compiled import compile_load
from etlcore.transform.effect import Effect
from etlcore.transform.keys import fields_behind
from etlcore.transform.writes import written_fields

VALUES_TAKEN_OVER = MessageKind("I", "MERGE", 3)
SOURCES_COLLIDE = MessageKind("W", "MERGE", 4)
VALUES_DELETED = MessageKind("I", "MERGE", 5)


def check_takeovers(request: LoadRequest, effect: Effect, outputs: Sequence[Output], log: MessageLog) -> None:
    """`outputs` are its rows, and then its deletions."""
    if not (request.load_id and effect.overwrites and any(each.files for each in outputs)):
        return
    arrived = LoadRequest.objects.filter(HAS_ARRIVED, target__in=same_targets(request), load__isnull=False)
    others = arrived.exclude(load=request.load_id)
    files = [file for each in outputs for file in each.files]
    removing = {"D"} if effect.accumulates else {"D", "R"}
    deletes = any(removing.intersection(file.modes) for file in files) and others.exists()
    overwrites = request.mode != REPOST and others.exclude(source=request.source_id).exists()
    if not (deletes or overwrites):
        return
    with connect(storage()) as database:
        past = _Past(request, arrived.select_related("target").order_by("pk"))
        keys = Takeovers(database, storage(), past.reader.target)
        if overwrites and keys.start(as_written(request, outputs[0].files), are_there=True):
            for theirs in past.of_other_sources():
                _report_overwritten(request, outputs[0], past, theirs, keys, log)
        # Without its flags, as a row that is only flagged keeps its values.
        if deletes and keys.start(replace(as_written(request, files), flags={}), are_there=False):
            for theirs in past.of_other_fields():
                _report_deleted(past, theirs, keys, log)


class _Past:
    """The requests into the store or table that a request writes."""

    def __init__(self, request: LoadRequest, arrived: Iterable[LoadRequest]) -> None:
        self._request, self.reader = request, KeyReader(request)
        self._written = cache(self.reader.written)
        is_here = cache(lambda plan, name: place_of(self.reader.flow_of(plan), name) == self.reader.place)
        self.requests = [each for each in arrived if is_here(each.plan_id, each.target.name)]
        self._shared = cache(self._shared_with)

    def of_other_sources(self) -> list[list[LoadRequest]]:
        """By load, those that overwrite some of the request's fields."""
        source = self._request.source_id
        return self._by_load(each for each in self.alike() if each.source_id != source)

    def of_other_fields(self) -> list[list[LoadRequest]]:
        """By load, those that write a field which the request's load does not."""
        own = self.reader.fields_of(self._request)
        return self._by_load(each for each in self.requests if self.reader.fields_of(each) - own)

    def alike(self) -> list[LoadRequest]:
        """A repost is left out, as it only makes up for an earlier request."""
        return [each for each in self.requests if each.mode != REPOST and self.shared_fields(each)]

    def shared_fields(self, other: LoadRequest) -> list[str]:
        return self._shared(other.plan_id, other.load_name)

    def tells(self, other: LoadRequest, fields: Sequence[str]) -> bool:
        """Whether it is still known what it wrote to these fields."""
        return other.has_files and set(fields) <= set(self.shared_fields(other))

    def written(self, requests: Iterable[LoadRequest]) -> list[Written]:
        return [written for each in requests if (written := self._written(each))]

    def as_sent(self, requests: Iterable[LoadRequest]) -> list[Written]:
        """With the deletions that were left out because the key had moved to another load."""
        return [
            replace(written, rows=output_of(each, is_alone=True).files) if each.has_files else written
            for each in requests
            for written in self.written([each])
        ]

    def _by_load(self, requests: Iterable[LoadRequest]) -> list[list[LoadRequest]]:
        found = defaultdict(list)
        for each in requests:
            if each.load_id != self._request.load_id:
                found[each.load_id].append(each)
        return list(found.values())

    def _shared_with(self, plan: int, load: str) -> list[str]:
        """The fields that both loads overwrite. Unlike a store's, a table's may have had any other type."""
        request, flow, target = self._request, self.reader.flow_of(plan), self.reader.target
        then = flow.structure(flow.ends_of(load)[1])
        is_store = request.target.kind == "stores"
        same = [f.name for f in target if (old := then.find(f.name)) and (is_store or old.type == f.type)]
        if not (is_store or set(target.key) <= set(same)):
            return []
        own = _overwritten(request.plan.flow, request.load_name)
        theirs = _overwritten(flow, load)
        shared = [name for name in same if name.casefold() in own & theirs and name not in target.key]
        if own <= theirs or theirs <= own:
            return shared
        # Loads that each fill fields of their own may both note the day or their name.
        chain = compile_load(request.plan.flow, request.load_name)
        return [
            name for name in shared if (read := fields_behind(chain, [name])).names or not read.is_complete
        ]


def _overwritten(flow: Flow, load: str) -> set[str]:
    every = written_fields(flow, load)
    return {name.casefold() for writes in every for name, how in writes.items() if how == "overwrite"}


def _complete(requests: Iterable[LoadRequest]) -> list[int]:
    """Those that have delivered all their load's keys."""
    return [
        each.pk
        for each in requests
        if each.mode != REPOST and not (each.pointer_before or each.is_without_data)
    ]


def _recent(requests: Sequence[LoadRequest]) -> list[LoadRequest]:
    """Of one load, back to its last complete request but one, so that each run costs the same."""
    complete = _complete(requests)
    return [each for each in requests if len(complete) < 2 or each.pk >= complete[-2]]


def _report_overwritten(
    request: LoadRequest,
    output: Output,
    past: _Past,
    theirs: Sequence[LoadRequest],
    keys: Takeovers,
    log: MessageLog,
) -> None:
    other, fields = theirs[-1], past.shared_fields(theirs[-1])
    recent = {each.pk: each for each in _recent(theirs) if past.tells(each, fields)}
    if not (recent and keys.written_by(past.written(recent.values()))):
        return
    first = min(keys.requests())
    since = (each for each in past.alike() if each.pk > first and each.pk not in recent)
    if not keys.untouched_since(past.written(since), ("", "N", "A", "D", "R")):
        return
    earlier = [output_of(recent[pk]) for pk in keys.requests()]
    if not (count := keys.changed_by(output, earlier, fields)):
        return
    cause = f"Overwrites values that {other.load_name} wrote from {other.source_name}"
    log.report(Finding(VALUES_TAKEN_OVER, cause, count, "key", keys.examples()))
    if "last" in (request.settings.duplicates, other.settings.duplicates):
        return
    own = [each for each in past.alike() if each.load_id == request.load_id]
    start = max(_complete(own), default=0)
    own = [each for each in own if each.pk >= start]

    def unchanged(side: Literal["own", "other"], requests: Sequence[LoadRequest]) -> int:
        """Two sources of the same data differ too, while one has seen a change and the other has not."""
        numbers = set(keys.requests())
        earlier = [output_of(each) for each in requests if each.pk in numbers and past.tells(each, fields)]
        return keys.unchanged(side, earlier, fields)

    if (
        keys.held_before([*past.as_sent(own), as_written(request, output.files)], _complete(own))
        and unchanged("own", own)
        and keys.held_before(past.as_sent(theirs), _complete(theirs))
        and (count := unchanged("other", theirs))
    ):
        log.report(_collision(request, other, count, keys.examples()))


def _collision(request: LoadRequest, other: LoadRequest, count: int, examples: tuple[str, ...]) -> Finding:
    target = request.target.name
    cause = (
        f"{request.source_name} and {other.source_name} both go on delivering the same keys with different "
        f"values, so this load and {other.load_name} overwrite each other in {target}"
    )
    advice = (
        f"If these are different records, add a field for the source to the key of {target}, let each load "
        'fill it with a constant, and load both again. If the last load should win, set "duplicates: last".'
    )
    return Finding(SOURCES_COLLIDE, cause, count, "key", examples, None, advice, (last_wins(request),))


def _report_deleted(past: _Past, theirs: Sequence[LoadRequest], keys: Takeovers, log: MessageLog) -> None:
    if not keys.written_by(past.written(_recent(theirs))):
        return
    first = min(keys.requests())
    if count := keys.untouched_since(
        past.written(each for each in past.requests if each.pk > first), ("D", "R")
    ):
        cause = (
            f"Deletes whole rows, with the fields that {theirs[-1].load_name} wrote and this load does not"
        )
        log.report(Finding(VALUES_DELETED, cause, count, "key", keys.examples()))
