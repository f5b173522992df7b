"""A bad record that is read again gets what a person has decided for its entry.

That holds only while the source keeps delivering it: an equal record of a later delivery may stand for
another value. Where the target adds, every record that is loaded is a posting of its own.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from django.db.models import F, Q, QuerySet

from etlapp.loads.error_stack.entries import Stack, by_sequence
from etlapp.loads.error_stack.rejects import Rejects
from etlapp.loads.error_stack.stacking import HELD_BACK
from etlapp.loads.models import Light, LoadRequest, StackEntry
from etlapp.loads.models.notes import Notes
from etlapp.loads.models.requests import REBUILD, REPOST
from etlapp.loads.steps.context import Run
from etlapp.loads.steps.safeguards.files.read_files import ReadFiles, earlier_readings
from etlcore.casting import as_text
from etlcore.columns import contiguous
from etlcore.messages import EXAMPLES, Finding, MessageKind, MessageLog
from etlcore.publishing.rejects import SourceRecord, identity_of, source_records, with_corrections
from etlcore.staging.cell_causes import Defect
from etlcore.transform.effect import effect_of
from etlcore.transform.package import PackageOutcome

CORRECTED_AGAIN = MessageKind("I", "STACK", 14)
DISCARDED_AGAIN = MessageKind("I", "STACK", 15)

_IS_CORRECTED = Q(taken_by__mode=REPOST) & ~Q(original="")
_IS_SETTLED = _IS_CORRECTED | Q(is_discarded=True)
# Such a record is sound, so no rejection points to it.
_WAS_HELD_BACK = Q(_IS_CORRECTED, message_id=HELD_BACK.id, number=HELD_BACK.number) & ~Q(original=F("values"))


class _Entry(NamedTuple):
    number: int
    request: int
    is_discarded: bool
    is_waiting: bool
    as_read: SourceRecord
    corrected: SourceRecord


class SettledEntries:
    """For one package, or for one look at a whole request."""

    def __init__(self, run: Run) -> None:
        self._run, flow = run, run.flow
        self._source = flow.structure(run.source_name)
        self._is_file = run.reads_files
        self._files, self._files_of = ReadFiles(run), cache(_files_of)
        self._last_readings: dict[tuple[int, str], tuple[int, set[int]]] = {}
        self._met: set[int] = set()
        self.discarded: list[int] = []  # The positions of the rejected records that stay out of the stack.

    def run(
        self, staged: pa.Table, transform: Callable[[pa.Table], PackageOutcome]
    ) -> tuple[pa.Table, PackageOutcome]:
        """Also gives the package with its corrections. A record that has become sound needs none."""
        outcome = transform(staged)
        if not self._settled.exists():
            return staged, outcome
        taken: dict[int, list[int]] = defaultdict(list)  # By position. A correction may be rejected in turn.
        found, discarded = self._held_back_in(staged), dict[int, _Entry]()
        while outcome.rows is not None:
            rejected = staged.take(pa.array([record - 1 for record in outcome.log.rejections], pa.int64()))
            found |= self._find(source_records(rejected, self._source), self._entries)
            self._met.update(entry.number for entry in found.values())
            discarded = {place: entry for place, entry in found.items() if entry.is_discarded}
            corrections = [
                replace(entry.corrected, position=place)
                for place, entry in found.items()
                if not entry.is_discarded and entry.number not in taken.get(place, ())
            ]
            if (corrected := with_corrections(staged, corrections, self._source)) is staged:
                break
            for record in corrections:
                taken[record.position].append(found[record.position].number)
            staged, outcome, found = corrected, transform(corrected), {}
        self.discarded = sorted(discarded)
        cause = "Read again, and given the correction that was reposted for them"
        _report(outcome.log, CORRECTED_AGAIN, cause, [numbers[-1] for numbers in taken.values()])
        cause = "Rejected again, and not stacked, as their entries were discarded"
        _report(outcome.log, DISCARDED_AGAIN, cause, [entry.number for entry in discarded.values()])
        return staged, outcome

    def note_in(self, request: LoadRequest) -> None:
        if self._met:
            request.add_notes(Notes(settled_entries=sorted(self._met.union(request.notes.settled_entries))))
            request.save(update_fields=["bounds"])

    def has_news(self) -> bool:
        """Whether an entry of a rejected record was reposted or discarded after its package had run."""
        if not (self._run.counts.rejected and self._settled.exists()):
            return False
        found = self._find(Rejects(self._run, with_held=False, with_discarded=False), self._entries)
        return not {entry.number for entry in found.values()} <= set(self._run.notes.settled_entries)

    @cached_property
    def _entries(self) -> QuerySet[StackEntry]:
        """With the load's waiting ones, as one of two equal records may still wait."""
        run, flow = self._run, self._run.flow
        # A standard store's delta and a rebuild find the corrections as they read their records.
        has_images = getattr(flow.stores.get(run.source_name), "type", "") == "standard"
        if run.mode in (REPOST, REBUILD) or run.load_id is None or (has_images and run.mode == "delta"):
            return StackEntry.objects.none()
        if effect_of(flow, run.load_name).accumulates:
            return StackEntry.objects.none()
        return StackEntry.objects.filter(
            _IS_SETTLED | Q(load=run.load_id, taken_by=None),
            request__source=run.source_id,
            request__target=run.target_id,
            request__state__in=Light.GREEN.states,
        )

    @property
    def _settled(self) -> QuerySet[StackEntry]:
        return self._entries.filter(_IS_SETTLED)

    def _held_back_in(self, staged: pa.Table) -> dict[int, _Entry]:
        entries = self._entries.filter(_WAS_HELD_BACK)
        if not (known := [entry.as_read.values for entry in self._read(entries, lambda *_: True)]):
            return {}
        for name in (name for name in self._source.names if name in staged.column_names):
            texts = pa.array({values.get(name, "") for values in known}, pa.string())
            staged = staged.filter(pc.is_in(as_text(contiguous(staged[name])).fill_null(""), texts))
        return self._find(source_records(staged, self._source), entries)

    def _find(self, read: Iterable[SourceRecord], entries: QuerySet[StackEntry]) -> dict[int, _Entry]:
        """By the records' positions."""
        if not (records := list(read)):
            return {}
        names = {record.file for record in records}
        contents = set(map(self._files.content, names)) - {""}

        def may_be_met(number: int, run: int, file: str) -> bool:
            is_copy = self._files_of(run).content(file) in contents
            return is_copy or (file in names and self._is_unbroken(number, run, file))

        equal: dict[bytes, list[_Entry]] = defaultdict(list)
        for entry in self._read(entries, may_be_met):
            equal[identity_of(entry.as_read)].append(entry)
        found = {
            record.position: self._entry_of(record, equal.get(identity_of(record), [])) for record in records
        }
        return {place: entry for place, entry in found.items() if entry and not entry.is_waiting}

    def _entry_of(self, record: SourceRecord, equal: list[_Entry]) -> _Entry | None:
        # The values of a row that could not be split lack a part of it, which may have changed.
        is_whole = not record.defect or Defect.of(record.defect) == Defect.CELL_ERROR
        content = self._files.content(record.file)

        def is_same(entry: _Entry) -> bool:
            file, line = entry.as_read.file, entry.as_read.line
            if content and content == self._files_of(entry.request).content(file):
                return line == record.line
            return is_whole and file == record.file and self._is_unbroken(entry.number, entry.request, file)

        def nearness(entry: _Entry) -> tuple[int, int]:
            return -abs((entry.as_read.line or 0) - (record.line or 0)), entry.number

        return max(filter(is_same, equal), key=nearness, default=None)

    def _is_unbroken(self, number: int, run: int, file: str) -> bool:
        """Whether the load met the entry's record the last time that it could have."""
        if self._files.by_name and not self._files.covers(self._files_of(run), file):
            return False
        if (run, file) not in self._last_readings:
            last = self._last_reading(run, file)
            self._last_readings[run, file] = (
                (last.pk, set(last.notes.settled_entries)) if last else (0, set())
            )
        last_number, met = self._last_readings[run, file]
        return not last_number or number in met

    def _last_reading(self, since: int, file: str) -> LoadRequest | None:
        for other, files in self._earlier:
            if other.pk <= since:
                break
            if files.covers(self._files_of(since), file) if files.by_name else self._has_same_range(other):
                return other
        return None

    def _has_same_range(self, other: LoadRequest) -> bool:
        """For one that has noted no files. A delta says nothing about the rows before its pointer."""
        if self._is_file:
            return other.mode != "delta"
        return bool(self._run.pointer_before) or not other.pointer_before

    @cached_property
    def _earlier(self) -> list[tuple[LoadRequest, ReadFiles]]:
        return [(other, ReadFiles(other)) for other in earlier_readings(self._run)]

    def _read(
        self, entries: QuerySet[StackEntry], wanted: Callable[[int, int, str], bool]
    ) -> Iterator[_Entry]:
        for stack in Stack.alike(self._run, entries):
            own = entries.filter(load=stack.route.load_id)
            rows = own.values_list("sequence", "file", "pk", "request", "is_discarded", "taken_by")
            known = {
                sequence: (pk, run, is_discarded, not (is_discarded or taken_by))
                for sequence, file, pk, run, is_discarded, taken_by in rows
                if wanted(pk, run, file)
            }
            for numbered in by_sequence(stack.route.load_id, known):
                some = numbered & own
                for lists in zip(stack.records(some, as_read=True), stack.records(some), strict=True):
                    for as_read, corrected in zip(*lists, strict=True):
                        yield _Entry(*known[as_read.position], as_read, corrected)


def _files_of(request: int) -> ReadFiles:
    return ReadFiles(LoadRequest.objects.only("file", "bounds").get(pk=request))


def _report(log: MessageLog, kind: MessageKind, cause: str, entries: Collection[int]) -> None:
    if entries:
        examples = tuple(f"entry {number}" for number in sorted(entries)[:EXAMPLES])
        log.report(Finding(kind, cause, len(entries), "record", examples))
