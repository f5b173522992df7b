"""A reposted record is out of date if a later record for its key was dropped while it waited.

And one that is dropped itself, once it is corrected, outdates the row that its key had before.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc
from django.db.models import Min, QuerySet

from etlapp.loads.error_stack.entries import Stack
from etlapp.loads.models import LoadRequest, StackEntry
from etlapp.loads.models.requests import REPOST
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.outputs import in_target, output_of
from etlapp.loads.steps.safeguards.appended.inbound_layer import is_row_for_row, onward_flow
from etlapp.loads.steps.safeguards.dropped.dropped_keys import (
    dropped_finding,
    drops_only_by_key,
    select_written,
)
from etlapp.loads.steps.safeguards.dropped.full_reruns import runs_it_answers_for
from etlapp.loads.steps.safeguards.files.late_files import later_files
from etlapp.loads.steps.safeguards.keys.key_history import KeyHistory, as_written, written_by
from etlapp.loads.steps.safeguards.keys.unwritten_keys import record_starts, unwritten_keys
from etlapp.loads.steps.safeguards.row_choices import DROPPED
from etlapp.loads.steps.safeguards.trials import Trials
from etlapp.loads.steps.staged import staged_rows
from etlapp.loads.warehouse import storage
from etlcore.definitions.flow import Flow
from etlcore.fields import FILE, POSITION, RECORDMODE, Structure
from etlcore.messages import MessageLog
from etlcore.publishing.drift.dropped_keys import FILE_START, KEEPS_KEY, find_dropped
from etlcore.publishing.keys.ownership import select_owned
from etlcore.publishing.keys.written import Written, select_keys
from etlcore.publishing.snapshot_deletions import History, Vanished
from etlcore.sources.files.scope import files_in
from etlcore.storage.duckdb_connection import quote_all
from etlcore.stores.activation.results import read_result
from etlcore.stores.layout import REQUEST
from etlcore.stores.selects import same_values
from etlcore.stores.state import Output, ResultFile
from etlcore.transform.effect import effect_of

Write = Callable[[pa.Table], ResultFile]

_POSITIONS = 2**36  # More than a request has, so that one number tells a record's request and its position.


def dropped_entries(context: RunContext, log: MessageLog, write: Write) -> list[object] | None:
    """The files that delete the rows of such records, if that was chosen."""
    repost = context.request
    if repost.settings.dropped_keys == "keep":
        return None
    flow = onward_flow(repost)
    effect, target = effect_of(flow, repost.load_name), flow.structure(repost.target.name)
    if not effect.only_overwrites:
        return None
    firsts = Stack.of(repost).waiting.order_by().values("request").annotate(first=Min("sequence"))
    origins = dict(firsts.values_list("first", "request"))
    since = list(in_target(repost).filter(pk__gte=min(origins.values(), default=repost.pk)))
    reposted = replace(as_written(repost, output_of(repost).files), names=_names(target), origins=origins)
    deletions: list[object] = []
    for find in (_dropped_since, _dropped_now):
        if (found := find(context, target, reposted, since, write)).count:
            log.report(dropped_finding(repost, found))
        deletions += (file.content() for file in found.deletions)
    return deletions or None


def _dropped_since(
    context: RunContext, target: Structure, reposted: Written, since: Sequence[LoadRequest], write: Write
) -> Vanished:
    """The keys that the repost writes, although a later record of theirs was dropped."""
    repost, origins = context.request, reposted.origins
    if repost.source_store_id or not reposted.rows:
        return Vanished()
    deltas = [each for each in since if each.load_id == repost.load_id and _is_comparable(each, target)]
    # Under another filter, a full load has read another share of the source.
    filters = [each.settings.filter for each in deltas if each.pk in origins.values()]
    rereading = (each for each in deltas if each.mode == "delta" or each.settings.filter in filters)
    if not (dropping := list(filter(_may_drop_keys, rereading))):
        return Vanished()
    records = chain(_passed(repost, target, deltas), _unwritten(context, dropping))
    owned = partial(_select_reposted, context, target, reposted, since)
    return find_dropped(storage(), target, records, (), owned, write if _removes(repost, dropping) else None)


def _dropped_now(
    context: RunContext, target: Structure, reposted: Written, since: Sequence[LoadRequest], write: Write
) -> Vanished:
    """The keys whose record the repost drops, unless a record that was read later has written them."""
    repost = context.request
    flow, numbers = onward_flow(repost), set(reposted.origins.values())
    if not _may_drop_keys(repost):
        return Vanished()
    # A snapshot with rejects has been held, and leaves its deletions to the next one.
    modes = ("full", "delta") if is_row_for_row(flow, repost.load_name) else ("full",)
    alike = [each for each in since if each.load_id == repost.load_id and _has_same_key(each, target)]
    if not (origins := [each for each in alike if each.pk in numbers and each.mode in modes]):
        return Vanished()
    reposts = [each for each in alike if each.mode == REPOST]

    def owned(among: str) -> str:
        same_key = same_values((target[name] for name in target.key), "own", among)
        sql = f"""SELECT own.* FROM ({select_written(context, flow, reposted, among)}) AS own
            JOIN {among} ON {same_key} WHERE own.{REQUEST} <= {among}.{FILE_START} // {_POSITIONS}"""
        if repost.settings.mode != "full":
            return sql
        under_same_filter = (
            f"({among}.{FILE_START} // {_POSITIONS} = {each.pk} AND own.{REQUEST} IN "
            f"{[repost.pk, *runs_it_answers_for(each).values_list('pk', flat=True)]})"
            for each in origins
        )
        return f"{sql} AND ({' OR '.join(under_same_filter)})"

    records = chain(
        _passed(repost, target, origins),
        *(_reposted(each, each.taken_entries.filter(load=each.load_id), target) for each in reposts),
        _not_reposted(context, flow, origins),
    )
    return find_dropped(storage(), target, records, (), owned, write if _removes(repost, origins) else None)


def _removes(repost: LoadRequest, dropping: Sequence[LoadRequest]) -> bool:
    """A late file's record may be the older version."""
    is_lasting = repost.settings.dropped_keys == "remove"
    return DROPPED.removes(repost) or (is_lasting and not any(map(_came_late, dropping)))


def _not_reposted(context: RunContext, flow: Flow, origins: Sequence[LoadRequest]) -> Iterator[pa.Table]:
    """The repost's dropped and rejected records, each with the start that it had where it was read."""
    repost, starts = context.request, dict[int, int]()
    for each in origins:
        sequences = dict(Stack.of(repost).waiting.filter(request=each).values_list("position", "sequence"))
        start_of, places = record_starts(each, onward_flow(each)), pa.array(list(sequences), pa.int64())
        for staged in staged_rows(each, [POSITION, FILE, REQUEST]):
            rows = staged.filter(pc.is_in(staged[POSITION], places))
            for place, start in zip(rows[POSITION].to_pylist(), start_of(rows).to_pylist(), strict=True):
                starts[sequences[place]] = each.pk * _POSITIONS + start
    with Trials.of(context) as trials:
        for keys in unwritten_keys(repost, flow, trials):
            at = pa.array(map(starts.get, keys[FILE_START].to_pylist()), pa.int64())
            yield keys.set_column(keys.column_names.index(FILE_START), FILE_START, at).filter(at.is_valid())


def _passed(repost: LoadRequest, target: Structure, deltas: Sequence[LoadRequest]) -> Iterator[pa.Table]:
    yield from _reposted(repost, Stack.of(repost).waiting, target)
    for each in deltas:
        for rows in _rows(output_of(each)):
            yield _passing(rows, target, pc.add(rows[POSITION], each.pk * _POSITIONS))


def _reposted(repost: LoadRequest, entries: QuerySet[StackEntry], target: Structure) -> Iterator[pa.Table]:
    places = entries.values_list("sequence", "request", "position")
    at = {sequence: request * _POSITIONS + position for sequence, request, position in places}
    for rows in _rows(output_of(repost)):
        yield _passing(rows, target, pa.array(map(at.get, rows[POSITION].to_pylist()), pa.int64()))


def _unwritten(context: RunContext, deltas: Sequence[LoadRequest]) -> Iterator[pa.Table]:
    for each in deltas:
        with Trials.of(context, each) as trials:
            for keys in unwritten_keys(each, onward_flow(each), trials):
                starts = pc.add(keys[FILE_START], each.pk * _POSITIONS)
                yield keys.set_column(keys.column_names.index(FILE_START), FILE_START, starts)


def _select_reposted(
    context: RunContext, target: Structure, reposted: Written, since: Sequence[LoadRequest], among: str
) -> str:
    """The repost's keys that nothing has removed or taken over since their records were read."""
    repost, own, others = context.request, list[Written](), list[Written]()
    for each in since:
        if written := written_by(each, _names(target)):
            (own if each.load_id == repost.load_id else others).append(written)
    if others and onward_flow(repost) is repost.plan.flow:
        history = KeyHistory(repost)
        others = history.rivals(context) if history.own else others
    there = select_owned(storage(), target, [History(0, [*own, reposted])], others, among)
    keys = (there, select_keys(storage(), target, [reposted]))
    return " INTERSECT ".join(f"SELECT {quote_all(target.key)} FROM ({each})" for each in keys)


def _names(target: Structure) -> dict[str, str]:
    return {name: name for name in target.key}


def _is_comparable(request: LoadRequest, target: Structure) -> bool:
    return (request.mode == "full" or bool(files_in(request.bounds))) and _has_same_key(request, target)


def _has_same_key(request: LoadRequest, target: Structure) -> bool:
    return request.has_files and onward_flow(request).structure(request.target.name).key == target.key


def _may_drop_keys(request: LoadRequest) -> bool:
    effect = effect_of(onward_flow(request), request.load_name)
    return bool(request.filtered) and not drops_only_by_key(request, effect)


def _came_late(request: LoadRequest) -> bool:
    is_by_name = request.settings.file_order == "name" and not request.file and request.mode == "delta"
    return (
        is_by_name
        and bool(files_in(request.bounds))
        and any(number < request.pk for number in later_files(request))
    )


def _rows(output: Output) -> Iterator[pa.Table]:
    """A before image writes nothing."""
    results = (read_result(storage(), file) for file in output.files)
    return (rows.filter(pc.not_equal(rows[RECORDMODE], "X")) for rows in results)


def _passing(rows: pa.Table, target: Structure, places: pa.Array | pa.ChunkedArray) -> pa.Table:
    """Like a rejected record, one that passes keeps its key against what its own file drops."""
    keys = rows.select(target.key).append_column(FILE_START, places)
    return keys.append_column(KEEPS_KEY, pa.repeat(True, rows.num_rows))
