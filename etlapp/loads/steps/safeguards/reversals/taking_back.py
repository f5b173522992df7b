"""A store's before image or reverse image must take back what was booked, and not what the store held.

The two differ where the image that it reverses became a stack entry. If that was corrected, its reversal
takes the same correction. If it was never added to the target, the two cancel out.
"""

import hashlib
import json
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from django.db.models import Q, QuerySet

from etlapp.loads.error_stack.entries import Stack, by_sequence
from etlapp.loads.models import Light, LoadRequest, StackEntry
from etlapp.loads.models.notes import Entry, Notes, has_note
from etlapp.loads.models.requests import REPOST
from etlapp.loads.steps.context import Run
from etlapp.loads.warehouse import StoreReaders
from etlcore.casting import as_text
from etlcore.columns import contiguous
from etlcore.fields import POSITION, RECORDMODE
from etlcore.messages import Finding, MessageError, MessageKind, MessageLog
from etlcore.publishing import tracing
from etlcore.publishing.keys.record_keys import passes_modes_on
from etlcore.publishing.rejects import SourceRecord, restaged, source_records
from etlcore.staging.cutting import numbered
from etlcore.staging.keys import key_texts
from etlcore.stores.activation.fold import replaced
from etlcore.transform.effect import effect_of

CORRECTIONS_TAKEN = MessageKind("I", "STACK", 10)
IMAGES_CANCELLED = MessageKind("I", "STACK", 11)

_REVERSING = ("X", "R")


class _Image(NamedTuple):
    stack: Stack
    sequence: int
    is_waiting: bool
    is_discarded: bool
    is_corrected: bool

    @property
    def entry(self) -> Entry:
        return self.stack.route.load_id, self.sequence


class Reversals:
    """For a delta or a repost. It is false where no entry is left to be reversed, as is usual."""

    def __init__(self, run: Run) -> None:
        flow, load = run.flow, run.load_name
        self._run, self._stack = run, Stack.of(run)
        self._source = self._stack.source
        self._place = run.repeats_id or run.number or sys.maxsize  # A simulation comes after all requests.
        self._open: dict[bytes, _Image] = {}  # By their values as they were read.
        self._keys: list[pa.Array] = []
        self._met: dict[int, _Image] = {}  # By the position of their reversal.
        if getattr(flow.stores.get(run.source_name), "type", "") != "standard":
            return
        self._adds = effect_of(flow, load).accumulates
        # Whoever reads the modes needs each of them, as a deletion also takes the states before.
        self._may_cancel = self._adds and not passes_modes_on(flow, load)
        entries = self._entries()
        for stack in sorted(Stack.alike(run, entries), key=lambda each: each.route == self._stack.route):
            self._pair(stack, entries.filter(load=stack.route.load_id))
        # Behind an image that stays in the stack, its reversal waits too, and the repost sees to both.
        self._open = {
            identity: image
            for identity, image in self._open.items()
            if self._cancels(image) or (self._changes(image) and not image.is_waiting)
        }

    def __bool__(self) -> bool:
        return bool(self._met if self._run.mode == REPOST else self._open)

    def account(self, changes: Iterable[pa.Table], log: MessageLog) -> Notes:
        """Gives what the request must note."""
        for rows in numbered(changes):
            self._meet(rows)
        cancelled = {place: image for place, image in self._met.items() if self._cancels(image)}
        if cancelled:
            cause = "Left out, as they reverse entries of the error stack that were never loaded"
            log.report(Finding(IMAGES_CANCELLED, cause, len(cancelled)))
        if count := len(self._met) - len(cancelled):
            cause = "Changed to match the entries of the error stack that they reverse"
            log.report(Finding(CORRECTIONS_TAKEN, cause, count))
        leaving = [image.entry for image in cancelled.values()]
        leaving += ((self._run.load_id, place) for place in cancelled if self._run.mode == REPOST)
        reversed_ = [image.entry for image in self._met.values()]
        return Notes(reversed=reversed_, cancelled=leaving) if reversed_ else Notes()

    def applied_to(self, batches: Iterable[pa.Table], version: int = 0) -> Iterator[pa.Table]:
        """A delta's batches lead up to that `version` of the store."""
        is_repost, deleted = self._run.mode == REPOST, []
        for rows in numbered(batches):
            if not is_repost:
                self._meet(rows)
            cancelled = {place: image for place, image in self._met.items() if self._cancels(image)}
            gone = [*cancelled, *(image.sequence for image in cancelled.values() if is_repost)]
            read = rows.filter(pc.invert(pc.is_in(rows[POSITION], pa.array(gone, pa.int64()))))
            rows = self._mirrored(read)
            if rows is not read:
                has_other_key = pc.not_equal(self._keys_of(rows), self._keys_of(read))
                deleted.append(rows.filter(pc.and_(has_other_key, pc.equal(rows[RECORDMODE], "R"))))
            if rows.num_rows:
                # The watch expects a delta's positions to have no gaps.
                yield rows if is_repost else rows.drop_columns(POSITION)
        if any(deleted) and not is_repost:
            yield from self._restored(pa.concat_tables(deleted).select(self._source.key), version)

    def _restored(self, keys: pa.Table, version: int) -> Iterator[pa.Table]:
        """The store may have a record of its own under a corrected key, whose row the deletion has taken.

        It comes again behind its before image, so that no sum changes.
        """
        run, flow = self._run, self._run.flow
        if not (effect_of(flow, run.load_name).overwrites or passes_modes_on(flow, run.load_name)):
            return
        store = StoreReaders(flow, run.stores_as_of)[run.source_name]
        with suppress(MessageError):  # Housekeeping has removed that version.
            store = StoreReaders(flow, version)[run.source_name]
        for rows in filter(len, store.scan_matching(keys)):
            images = [
                tracing.with_mode(self._negated(rows), RECORDMODE, "X"),
                tracing.with_mode(rows, RECORDMODE, ""),
            ]
            yield pa.concat_tables(images).take(np.arange(2 * len(rows)).reshape(2, -1).T.ravel())

    def _entries(self) -> QuerySet[StackEntry]:
        """Those that are not in the target as they were read, since the load last read the whole store.

        A delta may go on from another load's full request, and then reverses what that has read.
        """
        run = self._run
        green = LoadRequest.objects.filter(state__in=Light.GREEN.states, target=run.target_id)
        green = green.filter(source=run.source_id, pk__lt=self._place)
        own = green.filter(load=run.load_id)
        init = (
            own.filter(mode="delta", pointer_before__isnull=True, is_without_data=False).order_by("pk").last()
        )
        read = own | green.filter(mode="full") if run.mode == "delta" else own
        differs = Q(taken_by=None) | (Q(taken_by__mode=REPOST) & ~Q(original=""))
        if run.repeats_id:
            differs |= Q(taken_by__mode="delta", taken_by__gte=run.repeats_id)
        return StackEntry.objects.filter(differs, request__in=read.filter(pk__gte=init.pk if init else 0))

    @cached_property
    def _reversed_before(self) -> set[Entry]:
        """A reversal that a repost has rejected again still waits, and needs its image the next time too."""
        run = self._run
        earlier = self._stack.route.requests().filter(state__in=Light.GREEN.states)
        earlier = earlier.filter(
            has_note(lambda notes: notes.reversed), Q(pk__lt=self._place) | Q(mode=REPOST)
        )
        return {
            entry
            for each in earlier.only("mode", "bounds")
            for entry in (each.notes.cancelled if each.mode == run.mode == REPOST else each.notes.reversed)
        }

    def _pair(self, stack: Stack, entries: QuerySet[StackEntry]) -> None:
        """Finds the images whose reversal is still to come, and for a repost those whose reversal waits."""
        is_repost = self._run.mode == REPOST
        corrected = set(entries.exclude(original="").values_list("sequence", flat=True))
        states = entries.values_list("sequence", "is_discarded", "taken_by__mode")
        images = {
            sequence: _Image(
                stack, sequence, not is_discarded and by != REPOST, is_discarded, sequence in corrected
            )
            for sequence, is_discarded, by in states
        }
        for records in stack.records(entries, as_read=True):
            left = [each for each in records if images[each.position].entry not in self._reversed_before]
            rows = restaged(left, self._stack.columns)
            self._keys.append(self._keys_of(rows))
            for sequence, mode, identity in self._identities(rows):
                if mode not in _REVERSING:
                    self._open[identity] = images[sequence]
                    continue
                image, is_read = self._open.pop(identity, None), is_repost and images[sequence].is_waiting
                if image and is_read and self._changes(image):
                    self._met[sequence] = image

    def _meet(self, rows: pa.Table) -> None:
        is_known = pc.is_in(self._keys_of(rows), pa.chunked_array(self._keys, pa.string()))
        suspects = rows.filter(
            pc.and_(is_known, pc.is_in(contiguous(rows[RECORDMODE]), pa.array(_REVERSING)))
        )
        as_entries = restaged(list(source_records(suspects, self._source)), self._stack.columns)
        for position, _, identity in self._identities(as_entries):
            if image := self._open.pop(identity, None):
                self._met[position] = image

    def _cancels(self, image: _Image) -> bool:
        return self._may_cancel and (image.is_waiting or image.is_discarded)

    def _changes(self, image: _Image) -> bool:
        return self._cancels(image) or (self._adds if image.is_discarded else image.is_corrected)

    def _keys_of(self, rows: pa.Table) -> pa.Array:
        if not rows.num_rows:
            return pa.array([], pa.string())
        return key_texts(rows, [self._source[name] for name in self._source.key])

    def _identities(self, entries: pa.Table) -> Iterator[tuple[int, str, bytes]]:
        """The position and the mode of each, and what an image has in common with its reversal."""
        if not entries.num_rows:
            return
        rows = tracing.typed(entries, self._source)
        both = (source_records(each, self._source) for each in (rows, self._negated(rows)))
        for record, negated in zip(*both, strict=True):
            mode = record.values[RECORDMODE]
            values = (negated if mode in _REVERSING else record).values
            text = json.dumps([values[name] for name in self._source.names])
            yield record.position, mode, hashlib.sha256(text.encode()).digest()

    def _negated(self, rows: pa.Table) -> pa.Table:
        return tracing.negated(rows, self._source.key_figures)

    def _mirrored(self, rows: pa.Table) -> pa.Table:
        """Each reversal gets the present values of its image, with the other sign."""
        places = pc.is_in(rows[POSITION], pa.array(self._met, pa.int64()))
        by_stack: dict[Stack, dict[int, int]] = defaultdict(dict)
        for place in rows[POSITION].filter(places).to_pylist():
            by_stack[self._met[place].stack][self._met[place].sequence] = place
        for stack, reversals in by_stack.items():
            for records in chain.from_iterable(
                map(stack.records, by_sequence(stack.route.load_id, reversals))
            ):
                booked = [self._as_booked(each, reversals[each.position]) for each in records]
                mirrors = self._negated(tracing.typed(restaged(booked, self._source.names), self._source))
                rows = _with_values(rows, mirrors, self._source.names)
        return rows

    def _as_booked(self, image: SourceRecord, place: int) -> SourceRecord:
        zeros = dict.fromkeys(self._source.key_figures if self._met[place].is_discarded else (), "0")
        return SourceRecord(place, {**image.values, **zeros})


def _with_values(rows: pa.Table, others: pa.Table, names: Sequence[str]) -> pa.Table:
    """Where the other rows have the same POSITION, these fields get their values."""
    found = pc.index_in(contiguous(rows[POSITION]), contiguous(others[POSITION]))
    for name in names:
        own = contiguous(rows[name])
        new = as_text(others[name]) if own.type == pa.string() else contiguous(others[name]).cast(own.type)
        rows = replaced(rows, name, pc.if_else(found.is_valid(), new.take(found), own))
    return rows
