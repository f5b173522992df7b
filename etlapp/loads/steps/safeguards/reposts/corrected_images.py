"""Where a source brings its own reversals, a correction of an image is needed in its reversal too.

Such a source does not say which numbers it negates, so the two are matched whatever their signs.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from hashlib import sha256
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from django.db.models import Q, QuerySet

from etlapp.loads.error_stack.entries import Stack
from etlapp.loads.models import Light, LoadRequest, StackEntry
from etlapp.loads.models.requests import REPOST
from etlapp.loads.steps.safeguards.reposts.resent_entries import loaded_rows
from etlcore.fields import POSITION, RECORDMODE
from etlcore.messages import EXAMPLES, Finding, MessageKind, MessageLog
from etlcore.publishing import tracing
from etlcore.publishing.rejects import restaged
from etlcore.staging.keys import key_texts
from etlcore.transform.compiled import compile_load
from etlcore.transform.effect import Effect
from etlcore.transform.reversals import brings_reversals, is_reversal

CORRECTED_UNLIKE = MessageKind("W", "STACK", 12)

Values = dict[str, str]


class _Record(NamedTuple):
    place: tuple[int, int]  # Its request and its position there.
    name: str
    is_reversal: bool
    as_read: Values
    booked: Values | None  # None once it is discarded.
    is_new: bool  # The request in question loads it.


def check_corrected_images(request: LoadRequest, effect: Effect, log: MessageLog) -> None:
    flow, source = request.plan.flow, request.source_name
    is_standard = getattr(flow.stores.get(source), "type", "") == "standard"
    if is_standard or not (request.load_id and effect.accumulates and brings_reversals(flow, source)):
        return
    stack = Stack.of(request)
    entries = StackEntry.objects.filter(
        **stack.route.filter("request__"), request__state__in=Light.GREEN.states
    )
    entries = entries.filter(Q(taken_by=None) | Q(taken_by__mode=REPOST))
    if not entries.filter(Q(is_discarded=True) | ~Q(original="")).exists():
        return
    if found := list(_Pairs(request, stack).unlike(entries)):
        cause = "A before or reverse image would not take back what its corrected or discarded record adds"
        advice = (
            "Set the request red. Give both the same values, with the other sign for the amounts, or discard "
            "both. A reversal that is no entry must be corrected in the source, and loaded anew."
        )
        log.report(
            Finding(CORRECTED_UNLIKE, cause, len(found), examples=tuple(found[:EXAMPLES]), advice=advice)
        )


class _Pairs:
    def __init__(self, request: LoadRequest, stack: Stack) -> None:
        flow, load, source = request.plan.flow, request.load_name, stack.source
        self._request, self._stack, self._mode = request, stack, tracing.mode_column(flow, load)
        self._signed, rules = tracing.reversed_fields(flow, load), compile_load(flow, load)[0]
        delta = flow.delta_of(source.name)
        differing = {self._mode, source[delta.field].name if delta and delta.field else ""}
        read = (field for field in source if field.name in source.key or rules.may_read(field.name))
        self._fields = [field for field in read if field.name not in differing]

    def unlike(self, entries: QuerySet[StackEntry]) -> Iterator[str]:
        alike = defaultdict[bytes, list[_Record]](list)
        for record in self._entries(entries) if self._fields else ():
            alike[_identity(record.as_read)].append(record)
        images = [each for records in alike.values() for each in records if not each.is_reversal]
        for record in self._loaded_reversals([each for each in images if each.booked != each.as_read]):
            alike.get(_identity(record.as_read), []).append(record)
        for records in alike.values():
            open_: list[_Record] = []
            for record in sorted(records, key=lambda each: each.place):
                if not record.is_reversal:
                    open_.append(record)
                elif open_ and self._differ(image := open_.pop(), record):
                    yield f"{image.name} and its reversal, {record.name}"

    def _differ(self, image: _Record, reversal: _Record) -> bool:
        if not (image.is_new or reversal.is_new):
            return False
        if image.booked is None or reversal.booked is None:
            return True
        for name, text in image.booked.items():
            other = reversal.booked[name]
            if (text, other) == (image.as_read[name], reversal.as_read[name]):
                continue
            if name not in self._signed or not text.strip("0."):
                if text != other:
                    return True
            elif text == other or text.lstrip("-") != other.lstrip("-"):
                return True
        return False

    def _entries(self, entries: QuerySet[StackEntry]) -> Iterator[_Record]:
        """Those that this request leaves waiting are left out, as a later repost looks at them."""
        is_repost, stack = self._request.mode == REPOST, self._stack
        read = loaded_rows(self._request, [POSITION]) if is_repost else ()
        new = {place for rows in read for place in rows[POSITION].to_pylist()}
        columns = ("sequence", "pk", "request", "position", "is_discarded", "taken_by")
        known = {sequence: rest for sequence, *rest in entries.values_list(*columns)}
        for before, now in zip(stack.records(entries, as_read=True), stack.records(entries), strict=True):
            as_read, booked = (restaged(each, stack.columns) for each in (before, now))
            rows = zip(now, self._values(as_read), self._values(booked), strict=True)
            for record, old, values in rows:
                pk, request, position, is_discarded, taken_by = known[record.position]
                if is_discarded or taken_by or record.position in new:
                    reverses = record.values.get(self._mode, "").strip() in ("X", "R")
                    name, is_new = f"entry {pk}", record.position in new
                    yield _Record(
                        (request, position), name, reverses, old, None if is_discarded else values, is_new
                    )

    def _loaded_reversals(self, images: list[_Record]) -> Iterator[_Record]:
        """Those that may reverse one of these, and have passed the load as they were read."""
        requests: Iterable[LoadRequest] = [self._request] if images else []
        if self._request.mode == REPOST:
            images = [each for each in images if each.is_new]
            green = self._stack.route.requests().filter(state__in=Light.GREEN.states, has_files=True)
            first = min((each.place[0] for each in images), default=self._request.pk)
            requests = green.filter(pk__gte=first).exclude(mode=REPOST)
        wanted = {
            field: pa.array({each.as_read[field.name].replace("-", "") for each in images}, pa.string())
            for field in self._fields
        }
        for request in requests:
            for rows in loaded_rows(request, ()):
                if not {self._mode, *(field.name for field in self._fields)} <= set(rows.column_names):
                    break
                rows = rows.filter(is_reversal(pa.table({RECORDMODE: rows[self._mode]})))
                for field, texts in wanted.items():
                    if rows.num_rows:
                        rows = rows.filter(
                            pc.is_in(pc.replace_substring(key_texts(rows, [field]), "-", ""), texts)
                        )
                for position, values in zip(rows[POSITION].to_pylist(), self._values(rows), strict=True):
                    name, is_new = f"a record of request {request.pk}", request.pk == self._request.pk
                    yield _Record((request.pk, position), name, True, values, values, is_new)

    def _values(self, rows: pa.Table) -> list[Values]:
        if not rows.num_rows:
            return []
        return pa.table(
            {field.name: key_texts(rows, [field]).fill_null("") for field in self._fields}
        ).to_pylist()


def _identity(values: Values) -> bytes:
    return sha256("\x1f".join(values.values()).replace("-", "").encode()).digest()
