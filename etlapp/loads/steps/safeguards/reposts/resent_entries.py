"""Holding a repost whose records have been delivered again, and added, while they waited in the stack."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from hashlib import sha256
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from django.db.models import Min, QuerySet

from etlapp.loads.error_stack.entries import Stack, by_sequence
from etlapp.loads.error_stack.rejects import Rejects
from etlapp.loads.models import LoadRequest, StackEntry
from etlapp.loads.models.requests import REPOST
from etlapp.loads.steps.safeguards.repeats.bookings import Records, from_same_source
from etlapp.loads.steps.staged import staged_rows
from etlcore.columns import contiguous
from etlcore.definitions.identity import earlier_names
from etlcore.fields import POSITION, Field
from etlcore.messages import EXAMPLES, Finding, MessageKind, MessageLog
from etlcore.remedies import Action
from etlcore.staging.keys import columns_behind, key_texts
from etlcore.stores.state import Output
from etlcore.transform.effect import effect_of

DELIVERED_AGAIN = MessageKind("W", "STACK", 9)

# Most records are told from all entries by the starts of a few cells, which is quick.
_SIEVES, _SIEVED_CHARACTERS = 8, 40


class _Entry(NamedTuple):
    number: int
    request: int
    is_discarded: bool


def look_for_resent_entries(repost: LoadRequest, output: Output, log: MessageLog) -> None:
    flow, target = repost.plan.flow, repost.target.name
    # A standard store sends a row again only after its before image.
    has_images = getattr(flow.stores.get(repost.source_name), "type", "") == "standard"
    stands_alone = target in flow.destinations and not flow.destinations[target].kind.keeps_rows
    if has_images or stands_alone or repost.settings.repeats == "allow":
        return
    if not (output.files and effect_of(flow, repost.load_name).accumulates):
        return
    oldest = Stack.of(repost).waiting.aggregate(first=Min("request", default=repost.pk))["first"]
    since = from_same_source(repost).filter(pk__gt=oldest, written__gt=0, has_files=True).exclude(mode=REPOST)
    later = list(Records.of(repost, output).booked_by(since, own_load=repost.load_id))
    if not (found := dict(_Search(repost).among(later)) if later else {}):
        return
    cause = f"A later request has brought the same records, and {target} would count them twice"
    examples = [f"entry {entry} came again in request {request}" for entry, request in found.items()]
    advice = "If they are other postings that are only equal, set the repost green."
    remedy = Action("Discard these entries, and repost the rest", "discard_entries", {"entries": list(found)})
    log.report(
        Finding(
            DELIVERED_AGAIN, cause, len(found), "record", tuple(examples[:EXAMPLES]), None, advice, (remedy,)
        )
    )


class _Search:
    """A later record stands for one entry. A discarded entry is served first, as it may be gone for that."""

    def __init__(self, repost: LoadRequest) -> None:
        self._stack, self._fields = Stack.of(repost), _telling_fields(repost)
        self._entries: dict[bytes, list[_Entry]] = defaultdict(list)
        self._cells: dict[Field, list[pa.Array]] = defaultdict(list)
        self._note(StackEntry.objects.filter(is_discarded=True, **self._stack.route.filter("request__")))
        loaded = (place for rows in loaded_rows(repost, [POSITION]) for place in rows[POSITION].to_pylist())
        for entries in by_sequence(repost.load_id, loaded):
            self._note(entries)

    def among(self, later: Sequence[LoadRequest]) -> Iterator[tuple[int, int]]:
        """Each entry's number, with the request that brought it again."""
        for request in sorted(later, key=lambda each: each.pk):
            for digest in self._records_of(request):
                equal = self._entries.get(digest, [])
                if entry := next((each for each in equal if each.request < request.pk), None):
                    equal.remove(entry)
                    if not entry.is_discarded:
                        yield entry.number, request.pk

    def _note(self, entries: QuerySet[StackEntry]) -> None:
        known = entries.values_list("sequence", "pk", "request", "is_discarded")
        by_place = {sequence: _Entry._make(rest) for sequence, *rest in known}
        for rows in self._stack.as_staged(entries, columns_behind(self._fields)):
            for place, digest in zip(rows[POSITION].to_pylist(), self._digests(rows), strict=True):
                self._entries[digest].append(by_place[place])
            for field in self._fields[:_SIEVES]:
                self._cells[field].append(_start(rows, field))

    def _records_of(self, request: LoadRequest) -> Iterator[bytes]:
        """Those that may equal an entry. A field that its source did not have yet is empty."""
        then = earlier_names(request.plan.flow.structure(request.source_name), self._stack.source)
        names = {then[field.name]: field.name for field in self._fields if field.name in then}
        for staged in loaded_rows(request, [POSITION, *columns_behind(()), *names]):
            rows = staged.rename_columns(names)
            for gained in (field for field in self._fields if field.name not in then):
                rows = rows.append_column(gained.name, pa.repeat("", rows.num_rows))
            for field, cells in self._cells.items():
                if rows.num_rows:
                    rows = rows.filter(pc.is_in(_start(rows, field), pa.chunked_array(cells)))
            yield from self._digests(rows) if rows.num_rows else ()

    def _digests(self, rows: pa.Table) -> Iterator[bytes]:
        return (sha256(text.encode()).digest() for text in key_texts(rows, self._fields).to_pylist())


def _telling_fields(repost: LoadRequest) -> list[Field]:
    """A table's row stays the same row whatever its values. Its delta field changes with a correction."""
    flow, name = repost.plan.flow, repost.source_name
    source, spec = flow.structure(name), flow.sources.get(name)
    is_table = spec and spec.kind.reads_table and spec.kind.place(spec).table
    if is_table and source.key and not flow.record_mode_of(name):
        return [source[field] for field in source.key]
    delta = flow.delta_of(name)
    changing = source.find(delta.field) if delta and delta.field else None
    return [field for field in source if field != changing]


def _start(rows: pa.Table, field: Field) -> pa.Array:
    return pc.utf8_slice_codeunits(key_texts(rows, [field]), 0, _SIEVED_CHARACTERS)


def loaded_rows(request: LoadRequest, columns: Sequence[str]) -> Iterator[pa.Table]:
    """Its staged records, without those that it did not load."""
    places = [contiguous(rows[POSITION]) for rows in Rejects(request, with_held=True).tables([POSITION])]
    rejected = pa.chunked_array(places, pa.int64())
    return (
        rows.filter(pc.invert(pc.is_in(rows[POSITION], rejected))) for rows in staged_rows(request, columns)
    )
