"""What a request does to its load's error stack."""

import heapq
import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from operator import attrgetter
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from etlapp.loads import bulk, stack
from etlapp.loads.journal import storable
from etlapp.loads.leases import Lease
from etlapp.loads.models import DataPackage, LoadRequest, StackEntry
from etlapp.loads.models.requests import REPOST
from etlapp.loads.warehouse import storage
from etlapp.loads.work.deliveries import write_rows
from etlcore.columns import contiguous
from etlcore.extraction.keys import columns_behind, key_texts
from etlcore.fields import LINE, POSITION, RECORD
from etlcore.messages import Message, MessageKind, MessageLog
from etlcore.settlement.effect import Effect
from etlcore.settlement.holding import Blockers, without_records
from etlcore.settlement.rejects import CAUSE, rejects_of, source_records
from etlcore.stores.results import read_result
from etlcore.stores.state import ResultFile

HELD_BACK = MessageKind("E", "STACK", 1)

_READING_THREADS = 2
_CAUSE_FIELDS = ["message_id", "number", "text", "field", "value"]


class _Entry(NamedTuple):
    """A StackEntry's columns. Making the models themselves would take longer than writing them."""

    load_id: int | None
    request_id: int
    position: int
    values: str
    notation: str
    defect: str
    file: str
    line: int | None
    message_id: str
    number: int
    text: str
    field: str
    value: str
    is_discarded: bool = False


@dataclass
class HeldBack:
    by_package: dict[int, dict[str, Any]] = field(default_factory=dict)  # As DataPackage.held_back has it.
    logs: dict[DataPackage, MessageLog] = field(default_factory=dict)


def hold_back(lease: Lease, effect: Effect) -> HeldBack:
    """Done over the whole request, so the outcome depends on neither the cut nor the number of workers."""
    request, held = lease.job.request, HeldBack()
    rejected = [*_waiting_ahead(request), *_rejects(request, with_held=False)] if effect.overwrites else []
    if not rejected or not effect.semantic_key:
        return held
    blockers = Blockers(effect.semantic_key, rejected)
    names = ", ".join(field.name for field in effect.semantic_key)
    text = f"Held back behind a rejected record with the same {names}. Correct or discard that, then repost."

    def behind(package: DataPackage) -> pa.Array:
        return blockers.records_behind(storage().read_arrow(package.staged["path"], blockers.columns))

    packages = list(request.packages.filter(result__isnull=False))
    with ThreadPoolExecutor(_READING_THREADS) as threads:
        for package, records in zip(packages, threads.map(behind, packages), strict=True):
            if len(records):
                _hold_in_package(lease, package, records, text, held)
    return held


def _hold_in_package(lease: Lease, package: DataPackage, behind: pa.Array, text: str, held: HeldBack) -> None:
    result = read_result(storage(), ResultFile.model_validate(package.result))
    rest, records = without_records(result, behind)
    if not records:
        return
    staged = storage().read_arrow(package.staged["path"])
    log = held.logs[package] = MessageLog()
    for record in sorted(records):
        line = staged[LINE][record - 1].as_py() if LINE in staged.column_names else None
        log.add(Message(HELD_BACK, text, record=record, line=line))
    path = lease.path(f"held-{package.number}", ".arrows")
    held.by_package[package.number] = {
        "result": write_rows(lease, f"rest-{package.number}", rest).content() if rest.num_rows else None,
        "rejects": asdict(storage().write_arrow(path, rejects_of(staged, log.rejections))),
        "rows": result.num_rows - rest.num_rows,
    }


def _waiting_ahead(request: LoadRequest) -> Iterator[pa.Table]:
    """A full load supersedes what waits in the stack, and a repost brings it along. Only a delta waits."""
    if request.mode == "delta":
        columns = stack.columns_of(request.plan.flow, request.load_name)
        for rows in stack.as_staged(stack.waiting(request.load), columns):
            yield rows.drop_columns(POSITION).append_column(POSITION, pa.repeat(0, rows.num_rows))


def _rejects(request: LoadRequest, with_held: bool) -> Iterator[pa.Table]:
    for rejects, held_back in list(request.packages.values_list("rejects", "held_back")):
        for file in (rejects, held_back["rejects"] if held_back and with_held else None):
            if file:
                yield storage().read_arrow(file["path"])


class StackUpdate:
    """Prepared from a settled request's files, and then applied in the transaction that turns it green."""

    def __init__(self, request: LoadRequest, effect: Effect) -> None:
        tables = _rejects(request, with_held=True)
        self._entries = list(heapq.merge(*(_entries(request, rows) for rows in tables), key=_position))
        self._taken = (
            _reposted(request, self._entries) if request.mode == REPOST else _superseded(request, effect)
        )

    def apply(self, request: LoadRequest) -> None:
        stack.mark_taken(self._taken, request)
        if request.mode != REPOST:
            bulk.insert(StackEntry, _Entry._fields, self._entries)
            return
        # These stay the entries that they were, with the cause that holds now.
        bulk.update(StackEntry, _CAUSE_FIELDS, map(attrgetter(*_CAUSE_FIELDS, "position"), self._entries))


def _position(entry: _Entry) -> int:
    return entry.position


def _entries(request: LoadRequest, rows: pa.Table) -> Iterator[_Entry]:
    records = source_records(rows, request.plan.flow.structure(request.source_name))
    for record, cause in zip(records, rows[CAUSE].to_pylist(), strict=True):
        yield _Entry(
            load_id=request.load_id,
            request_id=request.pk,
            position=record.position,
            values=json.dumps(record.values),
            notation=record.notation,
            defect=storable(record.defect),
            file=storable(record.file),
            line=record.line,
            message_id=storable(cause["id"]),
            number=cause["number"],
            text=storable(cause["text"]),
            field=storable(cause["field"]),
            value=storable(cause["value"]),
        )


def _reposted(request: LoadRequest, rejected_again: list[_Entry]) -> list[int]:
    staged = (
        storage().read_arrow(file["path"], [POSITION])
        for file in list(request.packages.values_list("staged", flat=True))
    )
    read = {position for rows in staged for position in rows[POSITION].to_pylist()}
    return sorted(read - set(map(_position, rejected_again)))


def _superseded(request: LoadRequest, effect: Effect) -> list[int]:
    """Entries of any load on the same route whose key this request has written anew."""
    key = effect.behind_key or effect.semantic_key
    if request.mode == "delta" or not effect.overwrites or not key:
        return []
    same_route = {"request__source_name": request.source_name, "request__target": request.target_id}
    entries = StackEntry.objects.waiting().filter(**same_route)
    tables = list(stack.as_staged(entries, stack.columns_of(request.plan.flow, request.load_name)))
    if not tables:
        return []
    waiting = pa.concat_tables(tables)
    keys, is_superseded = key_texts(waiting, key), pa.repeat(False, waiting.num_rows)
    for package in list(request.packages.all()):
        if package.delivered:
            records = storage().read_parquet(package.delivered["path"], [RECORD])[RECORD].drop_null()
            staged = storage().read_arrow(package.staged["path"], columns_behind(key))
            written = staged.take(pc.subtract(records, 1))
            is_superseded = pc.or_(is_superseded, pc.is_in(keys, key_texts(written, key)))
    return contiguous(waiting[POSITION]).filter(is_superseded).to_pylist()
