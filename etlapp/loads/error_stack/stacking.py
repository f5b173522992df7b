"""What a request does to its load's error stack."""

import json
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from django.db.models import Max

from etlapp.loads import bulk
from etlapp.loads.error_stack.entries import BEYOND_ENTRIES, Stack, by_sequence
from etlapp.loads.error_stack.places import PLACE, move_entries
from etlapp.loads.error_stack.rejects import Rejects
from etlapp.loads.error_stack.reread_entries import RereadEntries
from etlapp.loads.error_stack.superseding import met_again, reads_anew, superseded
from etlapp.loads.models import DataPackage, LoadRequest, StackEntry
from etlapp.loads.models.requests import REPOST
from etlapp.loads.requests.journal import storable
from etlapp.loads.steps.context import Run, RunContext, packages_of
from etlapp.loads.steps.outputs import write_rows
from etlapp.loads.steps.staged import staged_rows
from etlapp.loads.warehouse import storage
from etlcore.columns import contiguous
from etlcore.fields import LINE, POSITION, RECORD, Field
from etlcore.messages import Message, MessageKind, MessageLog
from etlcore.publishing.held_back import Blockers, columns_to_order, without_records
from etlcore.publishing.keys.record_keys import order_keys
from etlcore.publishing.rejects import rejects_of
from etlcore.storage.batches import in_lists
from etlcore.stores.activation.results import read_result
from etlcore.stores.state import ResultFile
from etlcore.transform.effect import Effect

HELD_BACK = MessageKind("E", "STACK", 1)

_READING_THREADS = 2
_READY_BATCHES = 16
_CAUSE = ["message_id", "number", "text", "field", "value"]


@dataclass
class HeldBack:
    by_package: dict[int, dict[str, Any]] = field(default_factory=dict)  # As DataPackage.held_back has it.
    logs: list[tuple[DataPackage, MessageLog]] = field(default_factory=list)


def hold_back(context: RunContext, effect: Effect) -> HeldBack:
    """Done over the whole request, so the outcome depends on neither the cut nor the number of workers."""
    held = HeldBack()
    keys = order_keys(context.flow, context.load_name, effect)
    columns = columns_to_order(keys)
    own = Rejects(context, with_held=False, with_discarded=False)
    rejected = [*_waiting_ahead(context, effect, columns), *filter(len, own.tables(columns))] if keys else []
    if not rejected:
        return held
    names = " or the same ".join(", ".join(field.name for field in key) for key in keys)
    text = f"Held back behind a rejected record with the same {names}. Correct or discard that, then repost."
    packages = [each for each in packages_of(context) if each.result]
    for package, rows in zip(packages, _behind(packages, keys, rejected), strict=True):
        if rows.num_rows:
            _hold_in_package(context, package, contiguous(rows[RECORD]), text, held)
    return held


def _behind(
    packages: Sequence[DataPackage], keys: Sequence[Sequence[Field]], rejected: Sequence[pa.Table]
) -> list[pa.Table]:
    """Each package's records that wait. One that waits for one key holds up those of its other key too."""

    def in_package(blockers: Blockers, package: DataPackage) -> pa.Table:
        return blockers.rows_behind(storage().read_arrow(package.staged["path"], columns_to_order(keys)))

    found: list[pa.Table] = []
    with ThreadPoolExecutor(_READING_THREADS) as threads:
        while True:
            blockers = Blockers(keys, [*rejected, *(rows for rows in found if rows.num_rows)])
            before, found = sum(map(len, found)), list(threads.map(partial(in_package, blockers), packages))
            if len(keys) == 1 or sum(map(len, found)) == before:
                return found


def _hold_in_package(
    context: RunContext, package: DataPackage, behind: pa.Array, text: str, held: HeldBack
) -> None:
    result = read_result(storage(), ResultFile.model_validate(package.result))
    rest, records = without_records(result, behind)
    if not records:
        return
    staged = storage().read_arrow(package.staged["path"])
    log = MessageLog()
    held.logs.append((package, log))
    for record in sorted(records):
        line = staged[LINE][record - 1].as_py() if LINE in staged.column_names else None
        log.add(Message(HELD_BACK, text, record=record, line=line))
    path = context.path(f"held-{package.number}", ".arrows")
    held.by_package[package.number] = {
        "result": write_rows(context, f"rest-{package.number}", rest).content() if rest.num_rows else None,
        "rejects": asdict(storage().write_arrow(path, rejects_of(staged, log.rejections))),
        "rows": result.num_rows - rest.num_rows,
    }


def _waiting_ahead(run: Run, effect: Effect, columns: Sequence[str]) -> Iterator[pa.Table]:
    """What reads the whole source overtakes the stack, and a repost brings it along. Only a delta waits."""
    stack = Stack.of(run)
    if run.mode != "delta" or reads_anew(run, effect) or not stack.waiting.exists():
        return
    # A file's records do not wait behind its own earlier content. What is still bad is rejected again.
    passed = superseded(run, effect)[run.load_id] | RereadEntries(run, effect).sequences
    gone = pa.array(passed, pa.int64())
    for entries in stack.as_staged(stack.waiting, columns):
        if (rows := entries.filter(pc.invert(pc.is_in(entries[POSITION], gone)))).num_rows:
            yield rows.drop_columns(POSITION).append_column(POSITION, pa.repeat(0, rows.num_rows))


def adds_entries(request: LoadRequest, effect: Effect) -> bool:
    """Whether it has rejected a record that does not wait in the stack yet."""
    rejected = Rejects(request, with_held=False)
    return request.mode != REPOST and len(met_again(request, effect, rejected)) < len(rejected)


class StackUpdate:
    """Prepared from a checked request's files, and then applied in the transaction that turns it green."""

    def __init__(self, request: LoadRequest, effect: Effect) -> None:
        self._rejects, self._taken = (
            Rejects(request, with_held=True, with_discarded=False),
            superseded(request, effect),
        )
        positions = sorted(
            place for rows in self._rejects.tables([POSITION]) for place in rows[0].to_pylist()
        )
        self._turns = {position: turn for turn, position in enumerate(positions, 1)}
        if request.mode == REPOST:
            known = {position: position for position in positions}
            self._taken[request.load_id] |= _read_by(request)
        else:
            known = met_again(request, effect, self._rejects)
        self._taken[request.load_id].difference_update(known.values())
        ids = {
            sequence: pk
            for entries in by_sequence(request.load_id, known.values())
            for sequence, pk in entries.values_list("sequence", "pk")
        }
        self._ids = {position: ids.get(sequence) for position, sequence in known.items()}
        # Others wait while it is applied, so as much as memory allows is made ready before.
        batches = in_lists(self._rejected(), _Rejected.size)
        self._batches = chain(list(islice(batches, _READY_BATCHES)), batches)

    def apply(self, request: LoadRequest) -> None:
        for load_id, sequences in self._taken.items():
            for entries in by_sequence(load_id, sequences):
                entries.filter(taken_by=None, is_discarded=False).update(taken_by=request)
        if not self._turns:
            return
        own = StackEntry.objects.filter(load=request.load_id)
        last = own.aggregate(last=Max("sequence", default=0))["last"]
        for rejected in self._batches:
            # An entry stays the one that it was, with its corrections, and gets the cause that holds now.
            known = [each for each in rejected if each.entry_id]
            bulk.update(StackEntry, _CAUSE, ((*each.cause, each.entry_id) for each in known))
            if request.mode != REPOST:
                self._place(request, rejected, last)

    def _place(self, request: LoadRequest, rejected: Sequence["_Rejected"], last: int) -> None:
        placed = [((request.pk, last + self._turns[each.place[0]], *each.place), each) for each in rejected]
        move_entries({each.entry_id: place for place, each in placed if each.entry_id})
        bulk.insert(
            StackEntry,
            ["load_id", *PLACE, "values", "notation", "defect", *_CAUSE, "original", "is_discarded"],
            (
                (request.load_id, *place, *each.record, *each.cause, "", False)
                for place, each in placed
                if not each.entry_id
            ),
        )

    def _rejected(self) -> Iterator["_Rejected"]:
        for record, cause in self._rejects.with_causes():
            entry_id = self._ids.get(record.position)
            yield _Rejected(
                entry_id,
                (record.position, storable(record.file), record.line),
                ("" if entry_id else json.dumps(record.values), record.notation, storable(record.defect)),
                tuple(each if isinstance(each, int) else storable(each) for each in cause.values()),
            )


class _Rejected(NamedTuple):
    """A StackEntry's columns. Making the models themselves would take longer than writing them."""

    entry_id: int | None
    place: tuple[int, str, int | None]
    record: tuple[str, str | None, str]
    cause: tuple[str | int, ...]

    def size(self) -> int:
        return sum(len(each) for each in (*self.record, *self.cause) if isinstance(each, str))


def _read_by(repost: LoadRequest) -> set[int]:
    positions = (rows[0].filter(pc.less(rows[0], BEYOND_ENTRIES)) for rows in staged_rows(repost, [POSITION]))
    return {place for some in positions for place in some.to_pylist()}
