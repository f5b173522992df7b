"""A reworked record keeps its correction from the error stack, or stays discarded."""

from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from django.db.models import Q

from etlapp.loads.contributions.kept import began_without_data
from etlapp.loads.error_stack.entries import Stack
from etlapp.loads.models import Light, StackEntry
from etlapp.loads.models.notes import Entry
from etlapp.loads.models.requests import REPOST
from etlapp.loads.requests.pointers.routes import Route
from etlapp.loads.steps.context import Run
from etlcore.columns import contiguous, counting
from etlcore.fields import POSITION, RECORDMODE
from etlcore.publishing import tracing
from etlcore.publishing.contributions.files import CAUSE, LOOKED_UP, PLACE
from etlcore.publishing.contributions.shapes import Shape
from etlcore.publishing.rejects import SourceRecord, restaged, with_corrections
from etlcore.staging.keys import key_texts


class KnownEntry(NamedTuple):
    name: Entry
    request: int
    is_waiting: bool
    is_discarded: bool
    as_read: SourceRecord
    present: SourceRecord


class Entries:
    """Those of the load, and of full loads with its transformations that brought its first rows."""

    def __init__(self, run: Run, shape: Shape) -> None:
        self._run, self._shape, self._source = run, shape, shape.layout.source
        self._taken: dict[str, int] = defaultdict(int)

    def applied_to(self, records: pa.Table, retries_all: bool = False) -> pa.Table:
        """Without those that stay in the stack. An uncorrected one is retried if its lookups change."""
        if not (self._by_values and records.num_rows):
            return records
        texts = self._texts(records)
        keeps, corrections = np.ones(records.num_rows, bool), []
        for row in pc.indices_nonzero(pc.is_in(texts, pa.array(self._by_values, pa.string()))).to_pylist():
            if not (entry := self._entry_of(texts[row].as_py(), records[PLACE][row].as_py())):
                continue
            is_corrected = entry.present.values != entry.as_read.values
            is_retried = retries_all or records[CAUSE][row].as_py() == LOOKED_UP
            if entry.is_discarded or (
                entry.is_waiting and (is_corrected or not (is_retried and self._shape.has_states))
            ):
                keeps[row] = False
            elif is_corrected:
                corrections.append(SourceRecord(row, entry.present.values))
        numbered = records.append_column(POSITION, counting(records.num_rows))
        return with_corrections(numbered, corrections, self._source).drop_columns(POSITION).filter(keeps)

    def waiting_among(self, keys: pa.Table) -> list[Entry]:
        """Those whose record has one of these keys, and so has been read again."""
        waiting = self.waiting
        own = self.keys_as_read([entry.as_read for entry in waiting])
        fields = self._shape.layout.key_fields
        is_met = pc.is_in(key_texts(own, fields), contiguous(key_texts(keys, fields)))
        return [entry.name for entry, met in zip(waiting, is_met.to_pylist(), strict=True) if met]

    @property
    def waiting(self) -> list[KnownEntry]:
        return [entry for entry in self._all if entry.is_waiting]

    @property
    def has_any(self) -> bool:
        return bool(self._all)

    @property
    def has_waiting(self) -> bool:
        return any(entry.is_waiting for entry in self._all)

    def of_repost(self) -> dict[int, KnownEntry]:
        """By their positions in it."""
        return {
            each.name[1]: each for each in self._all if each.is_waiting and each.name[0] == self._run.load_id
        }

    def keys_as_read(self, records: list[SourceRecord]) -> pa.Table:
        by = self._shape.layout.by
        texts = restaged(
            [SourceRecord(0, {n: each.values.get(n, "") for n in by}) for each in records], self._source.names
        )
        return self._shape.layout.keys_of(tracing.typed(texts, self._source))

    def _entry_of(self, text: str, place: int | None) -> KnownEntry | None:
        """Equal records of an append store are as many entries. Any other key has only its latest."""
        entries = self._by_values[text]
        if self._shape.has_states:
            since = 0 if place is None or place == self._init_without_data else place
            return entries[-1] if entries[-1].request >= since else None
        self._taken[text] += 1
        return entries[self._taken[text] - 1] if self._taken[text] <= len(entries) else None

    @cached_property
    def _init_without_data(self) -> int:
        """The records in its place were read by a full load, which may have run before it."""
        return began_without_data(Route.of(self._run))

    def _texts(self, records: pa.Table) -> pa.Array:
        is_reversal = pc.is_in(contiguous(records[RECORDMODE]), pa.array(["X", "R", "D"])).cast(pa.string())
        return pc.binary_join_element_wise(
            contiguous(key_texts(records, self._source.fields)), is_reversal, "\x1f"
        )

    @cached_property
    def _by_values(self) -> dict[str, list[KnownEntry]]:
        found = defaultdict(list)
        if self._all:
            as_read = restaged([entry.as_read for entry in self._all], [*self._source.names, RECORDMODE])
            for text, entry in zip(self._texts(as_read).to_pylist(), self._all, strict=True):
                found[text].append(entry)
        return dict(found)

    @cached_property
    def _all(self) -> list[KnownEntry]:
        run, found = self._run, []
        entries = StackEntry.objects.filter(
            Q(taken_by=None) | (Q(taken_by__mode=REPOST) & ~Q(original="")),
            request__source=run.source_id,
            request__target=run.target_id,
            request__state__in=Light.GREEN.states,
        )
        for stack in Stack.alike(run, entries) if entries.exists() else ():
            own = entries.filter(load=stack.route.load_id)
            states = {
                row[0]: row[1:] for row in own.values_list("sequence", "request", "taken_by", "is_discarded")
            }
            for lists in zip(stack.records(own, as_read=True), stack.records(own), strict=True):
                for as_read, present in zip(*lists, strict=True):
                    request, taken_by, is_discarded = states[as_read.position]
                    name, is_waiting = (stack.route.load_id, as_read.position), not (taken_by or is_discarded)
                    found.append(KnownEntry(name, request, is_waiting, is_discarded, as_read, present))
        return sorted(found, key=lambda entry: (entry.request, entry.name[1]))
