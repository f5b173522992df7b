"""Which waiting entries a request meets again, and which it makes pointless."""

from collections import defaultdict, deque
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from django.db.models import QuerySet

from etlapp.loads.contributions.kept import replaces_states
from etlapp.loads.error_stack.entries import Stack
from etlapp.loads.error_stack.rejects import Rejects
from etlapp.loads.error_stack.reread_entries import RereadEntries
from etlapp.loads.models import DataPackage, LoadRequest, PointerMove, StackEntry, State
from etlapp.loads.models.requests import REBUILD, REPOST
from etlapp.loads.repairs.covering import entries_inside
from etlapp.loads.steps.context import Run, packages_of, progress_of
from etlapp.loads.steps.outputs import in_target
from etlapp.loads.steps.safeguards.appended.inbound_layer import as_read_onward
from etlapp.loads.steps.safeguards.dropped.snapshot_deletions import leaves_files_out
from etlapp.loads.steps.safeguards.replacing import corrected_entries_of_deleted, inherited_entries
from etlapp.loads.steps.safeguards.row_choices import VANISHED
from etlapp.loads.warehouse import storage
from etlcore.columns import contiguous, counting
from etlcore.fields import DEFECT, LINE, POSITION, RECORD, RECORDMODE, WRITES, Field
from etlcore.messages import EXAMPLES, Finding, MessageKind, MessageLog
from etlcore.publishing.keys.record_keys import replacing_key
from etlcore.publishing.rejects import SourceRecord, identity_of
from etlcore.publishing.tracing import mode_column, plain_modes
from etlcore.remedies import Setting
from etlcore.sources.files.source_file import outer_name
from etlcore.staging.keys import columns_behind, key_texts
from etlcore.transform.compiled import compile_load
from etlcore.transform.effect import Effect, effect_of
from etlcore.transform.writes import group_writes, written_fields

ROW_MAY_HAVE_LEFT = MessageKind("W", "STACK", 13)

Sequences = dict[int | None, set[int]]  # Entries, by their load.

_IMAGES, _DELETIONS = ["", "N"], ["D", "R"]


def met_again(request: LoadRequest, effect: Effect, rejected: Rejects) -> dict[int, int]:
    """By its position, the sequence of the entry that a rejected record has already.

    Equal records of one request are as many entries. Where the target adds, an equal record of another
    request is one more posting, unless a delta reads its own past again or the whole source is the same.
    """
    if not rejected or replaces_states(request):
        return {}
    found = _inherited(request, rejected) or _waiting_again(request, effect, rejected)
    if (entries := corrected_entries_of_deleted(request)).exists():
        rest, taken = (record for record in rejected if record.position not in found), set(found.values())
        found |= _twins(Stack.of(request), entries, rest, lambda record: Path(record.file).name, taken)
    return found


def _inherited(request: LoadRequest, rejected: Rejects) -> dict[int, int]:
    """A corrected file may have a record in another line, and a file may have been renamed."""
    if not (entries := inherited_entries(request)).exists():
        return {}
    stack = Stack.of(request)
    found = _twins(stack, entries, rejected, lambda record: Path(record.file).name)
    rest = (record for record in rejected if record.position not in found)
    return found | _twins(stack, entries, rest, lambda record: None, without=set(found.values()))


def _waiting_again(request: LoadRequest, effect: Effect, rejected: Rejects) -> dict[int, int]:
    stack = Stack.of(request)
    if not _may_read_again(request):
        reread = RereadEntries(request, effect).sequences
        others = set(stack.waiting.values_list("sequence", flat=True)) - reread if reread else ()
        return _twins(stack, stack.waiting, rejected, lambda record: record.file, others) if reread else {}
    if not effect.accumulates:
        return _twins(stack, stack.waiting, rejected, lambda record: None)
    if request.mode == "delta":
        if request.pointer_before and not request.repeats_id:
            return {}
        entries = stack.waiting
        if request.repeats_id or PointerMove.objects.filter(load=request.load_id, request=None).exists():
            # A repeat and a reset first delete the requests that they read again.
            entries |= StackEntry.objects.filter(
                **stack.route.filter("request__"), request__state=State.DELETED
            )
        entries = entries.filter(request__mode="delta", request__gte=request.repeats_id or 0)
        return _twins(stack, entries, rejected, lambda record: [record.file, record.line])
    # Had it rows of its own, it would be held as a repeat, or be meant to add everything again.
    if request.written or request.settings.repeats == "allow":
        return {}
    entries = stack.waiting.filter(request__read=request.read, request__written=0)
    twins = _twins(stack, entries, rejected, lambda record: record.line)
    return twins if len(twins) == len(rejected) else {}


def _twins(
    stack: Stack,
    entries: QuerySet[StackEntry],
    rejected: Iterable[SourceRecord],
    place: Callable[[SourceRecord], object],
    without: Container[int] = (),
) -> dict[int, int]:
    def identity(record: SourceRecord) -> bytes:
        return identity_of(record, place(record))

    known: dict[bytes, deque[int]] = defaultdict(deque)
    for records in stack.records(entries, as_read=True):
        for record in records:
            if record.position not in without:
                known[identity(record)].append(record.position)
    twins = ((record.position, known.get(identity(record))) for record in (rejected if known else ()))
    return {position: waiting.popleft() for position, waiting in twins if waiting}


def _may_read_again(run: Run) -> bool:
    """The next delta of a store's change log brings only new records, and that of files knows its files."""
    is_next_delta = run.mode == "delta" and run.pointer_before and not run.repeats_id
    return not is_next_delta or not (run.source_store_id or run.reads_files)


def superseded(run: Run, effect: Effect) -> Sequences:
    """The entries of which nothing would be left in the target once this request has been applied."""
    found: Sequences = defaultdict(set)
    for load_id, sequence in run.notes.cancelled:
        found[load_id].add(sequence)
    if run.mode in (REPOST, REBUILD) or run.load_id is None or replaces_states(run):
        return found
    is_partial = run.mode == "snapshot" and not VANISHED.removes(run) and leaves_files_out(run)
    if run.mode == "snapshot" and not is_partial:
        # It accounts for all of its load's keys, whichever source they came from.
        aside = Stack.of(run).aside.filter(request__target=run.target_id, request__mode="snapshot")
        found[run.load_id].update(aside.values_list("sequence", flat=True))
    for stack in Stack.alike(run, StackEntry.objects.waiting()):
        key = replacing_key(run.flow, run.load_name, effect)
        gone, is_own = found[stack.route.load_id], stack.route.load_id == run.load_id
        if is_own and is_partial:
            files, name = stack.waiting.values_list("sequence", "file"), Path(run.file).name
            gone.update(sequence for sequence, file in files if Path(outer_name(file)).name == name)
        elif is_own and reads_anew(run, effect) and not _keeps_lost_rows(run):
            gone.update(
                entries_inside(run, stack)
                if run.mode == "snapshot"
                else stack.waiting.values_list("sequence", flat=True)
            )
            continue
        reread = RereadEntries(run, effect) if is_own else None
        gone |= reread.outdated() if reread else set()
        if key and _may_read_again(run):
            gone |= _replaced(run, stack, key)
        elif key and reread and reread.sequences - gone:
            gone |= _replaced(run, stack, key) & reread.sequences
        if is_own and stack.source.key and _drops_states(run) and (key := key or _onward_key(run)):
            gone |= _left_out(run, stack, key)
    return found


def _onward_key(run: Run) -> tuple[Field, ...]:
    """A repost into an append store would bring the row back in the target that is overwritten from there."""
    flow = as_read_onward(run) if run.settings.dropped_keys != "keep" else None
    return replacing_key(flow, run.load_name, effect_of(flow, run.load_name)) if flow else ()


def warn_of_rows_left_out(request: LoadRequest, effect: Effect, log: MessageLog) -> None:
    """Without a key of the source, a dropped record may be an entry's new state, or another client's row."""
    spec = request.plan.flow.sources.get(request.source_name)
    if not (spec and spec.delta and _drops_states(request)) or reads_anew(request, effect):
        return
    stack = Stack.of(request)
    if stack.source.key or not stack.waiting.exists():
        return
    key = replacing_key(request.plan.flow, request.load_name, effect)
    if not (found := key and _left_out(request, stack, key) - _replaced(request, stack, key)):
        return
    names, source = [field.name for field in key], request.source_name
    entries = stack.waiting.filter(sequence__in=sorted(found)[:EXAMPLES])
    examples = tuple(f"entry {entry.pk}" for entry in entries)
    cause = f"Records were dropped that have the same {', '.join(names)} as entries of the error stack"
    advice = (
        f"If they are the same rows, a repost would load a state that is past. Give {source} its key, so "
        "that the rows can be told apart. Setting the request green keeps the entries."
    )
    remedy = Setting(f"Make {', '.join(names)} the key of {source}", ("sources", source, "key"), names)
    log.report(Finding(ROW_MAY_HAVE_LEFT, cause, len(found), "record", examples, None, advice, (remedy,)))


def _drops_states(run: Run) -> bool:
    return run.mode == "delta" and bool(run.counts.filtered) and not run.reads_files


def reads_anew(run: Run, effect: Effect) -> bool:
    """Whether it is the whole source, so that all that its load read before is past."""
    if run.mode != "delta" or run.pointer_before or run.is_without_data:
        return run.mode == "snapshot"
    # Files that were loaded need not be there any more, nor the rows of a table that is refilled.
    is_refilled = effect.accumulates and run.settings.repeats == "allow"
    return bool(run.source_store_id) or not (run.reads_files or is_refilled)


def _keeps_lost_rows(run: Run) -> bool:
    """An init was asked about the keys that its source has lost, and deletes none."""
    return run.mode == "delta" and progress_of(run).snapshot_deletions == []


def _replaced(run: Run, stack: Stack, key: Sequence[Field]) -> set[int]:
    mode = mode_column(run.flow, run.load_name)
    names = [*stack.source.key, *run.settings.filter]
    same_row = list(dict.fromkeys([*key, *(stack.source[name] for name in names)]))
    waiting = pa.concat_tables(stack.as_staged(stack.waiting, [*columns_behind(same_row), mode]))
    if mode in waiting.column_names and in_target(run).exclude(load=stack.route.load_id).exists():
        # What may be a deletion also takes the fields that other loads wrote.
        waiting = waiting.filter(pc.is_in(waiting[mode], pa.array([*_IMAGES, "X"])))
    if not waiting.num_rows:
        return set()
    packages = packages_of(run, "staged", "result", "rejects")
    found = _with_same(waiting, key, _written(run, packages, [*columns_behind(key), LINE]))
    if stack.source.key and stack.route.load_id == run.load_id:
        # The newer version of a source's row takes the older one's place, unless a filter may part them.
        found |= _with_same(waiting, same_row, _rejected_images(packages, mode))
    return found


def _left_out(run: Run, stack: Stack, key: Sequence[Field]) -> set[int]:
    """The earlier states of rows whose new state a delta has dropped. The watch sees only loaded ones."""
    same_row = list(dict.fromkeys([*key, *(stack.source[name] for name in stack.source.key)]))
    mode = mode_column(run.flow, run.load_name)
    waiting = _images(
        pa.concat_tables(stack.as_staged(stack.waiting, [*columns_behind(same_row), mode])), mode
    )
    dropping = (each for each in packages_of(run) if each.filtered)
    return _with_same(waiting, same_row, _dropped_images(dropping, mode))


def _with_same(waiting: pa.Table, key: Sequence[Field], newer: Iterable[pa.Table]) -> set[int]:
    """The key of a row that could not be split may be a part of another field, so its line must agree too."""
    is_sound = contiguous(waiting[DEFECT]).is_null()
    keys, lines = key_texts(waiting, key), _with_lines(waiting, key)
    found = pa.repeat(False, waiting.num_rows)
    for rows in (rows for rows in newer if rows.num_rows):
        found = pc.or_(found, pc.and_(is_sound, pc.is_in(keys, key_texts(rows, key))))
        if is_sound.false_count:
            found = pc.or_(found, pc.is_in(lines, _with_lines(rows, key)))
    return set(contiguous(waiting[POSITION]).filter(found).to_pylist())


def _with_lines(rows: pa.Table, key: Sequence[Field]) -> pa.Array:
    lines = contiguous(rows[LINE]).cast(pa.string()).fill_null("") if LINE in rows.column_names else ""
    return pc.binary_join_element_wise(key_texts(rows, key), lines, ":")


def _written(run: Run, packages: Sequence[DataPackage], columns: list[str]) -> Iterator[pa.Table]:
    """The staged records that overwrite all of the load's fields. Outside a delta, a deletion does too."""
    flow, load = run.flow, run.load_name
    rules = compile_load(flow, load)[-1]
    whole = [group_writes(flow, rules, group) for group in rules.groups]
    indexes = [index for index, writes in enumerate(written_fields(flow, load)) if writes in whole]
    modes = pa.array(_IMAGES + ([] if run.mode == "delta" else _DELETIONS))
    for package in packages:
        if package.result:
            extras = [WRITES] if package.result.get("writes") else []
            rows = storage().read_parquet(package.result["path"], [RECORD, RECORDMODE, *extras])
            rows = rows.filter(pc.is_in(rows[RECORDMODE], modes))
            if extras:
                rows = rows.filter(pc.is_in(rows[WRITES], pa.array(indexes, rows[WRITES].type)))
            staged = storage().read_arrow(package.staged["path"], columns)
            yield staged.take(pc.subtract(rows[RECORD].drop_null(), 1))


def _rejected_images(packages: Sequence[DataPackage], mode: str) -> Iterator[pa.Table]:
    for package in packages:
        if package.rejects:
            yield _images(storage().read_arrow(package.rejects["path"]), mode)


def _dropped_images(packages: Iterable[DataPackage], mode: str) -> Iterator[pa.Table]:
    for package in packages:
        rows = storage().read_arrow(package.staged["path"])
        kept = [storage().read_parquet(package.result["path"], [RECORD])] if package.result else []
        kept += [storage().read_arrow(package.rejects["path"], [RECORD])] if package.rejects else []
        records = pa.chunked_array([chunk for each in kept for chunk in each[0].chunks], pa.int64())
        is_image = pc.is_in(plain_modes(rows, mode), pa.array(_IMAGES))
        yield rows.filter(pc.and_not(is_image, pc.is_in(counting(rows.num_rows, 1), records)))


def _images(rows: pa.Table, mode: str) -> pa.Table:
    if mode not in rows.column_names:
        return rows
    return rows.filter(pc.is_in(pc.fill_null(rows[mode], ""), pa.array(_IMAGES)))
