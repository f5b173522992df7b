"""A reposted record is out of date if a later record for its key was dropped while it waited."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc
from django.db.models import Min

from etlapp.loads.leases import Lease
from etlapp.loads.models import LoadRequest
from etlapp.loads.stack_entries import Stack
from etlapp.loads.warehouse import storage
from etlapp.loads.work.deliveries import delivery_of, in_target
from etlapp.loads.work.dropped_keys import dropped_finding, drops_only_by_key, unwritten_keys
from etlapp.loads.work.inbound_layer import as_read_onward
from etlapp.loads.work.key_history import KeyHistory, as_written, written_by
from etlapp.loads.work.late_files import files_in, later_files
from etlapp.loads.work.row_choices import DROPPED
from etlapp.loads.work.trials import Trials
from etlcore.definitions.flow import Flow
from etlcore.fields import POSITION, Structure
from etlcore.messages import MessageLog
from etlcore.settlement.dropped_keys import FILE_START, IS_REJECTED, find_dropped
from etlcore.settlement.effect import effect_of
from etlcore.settlement.keys import Written, select_keys
from etlcore.settlement.ownership import select_owned
from etlcore.settlement.snapshots import History
from etlcore.stores.database import quote_all
from etlcore.stores.results import read_result
from etlcore.stores.state import Delivery, ResultFile

_POSITIONS = 2**36  # More than a request has, so that one number tells a record's request and its position.


def dropped_entries(
    lease: Lease, log: MessageLog, write: Callable[[pa.Table], ResultFile]
) -> list[object] | None:
    """The files that delete the rows of such records, if that was chosen."""
    repost = lease.job.request
    if repost.settings.dropped_keys == "keep" or repost.source_store_id:
        return None
    flow, now = _flow_of(repost), delivery_of(repost)
    effect, target = effect_of(flow, repost.load_name), flow.structure(repost.target.name)
    if not (now.files and effect.overwrites) or effect.accumulates:
        return None
    firsts = Stack.of(repost).waiting.order_by().values("request").annotate(first=Min("sequence"))
    origins = dict(firsts.values_list("first", "request"))
    since = list(in_target(repost).filter(pk__gte=min(origins.values(), default=repost.pk)))
    deltas = [each for each in since if each.load_id == repost.load_id and _is_comparable(each, target)]
    # Under another filter, a full load has read another share of the source.
    filters = [each.settings.filter for each in deltas if each.pk in origins.values()]
    rereading = (each for each in deltas if each.mode == "delta" or each.settings.filter in filters)
    if not (dropping := list(filter(_may_drop_keys, rereading))):
        return None
    reposted = replace(as_written(repost, now.files), names=_names(target), origins=origins)
    records = chain(_passed(repost, target, deltas), _unwritten(lease, dropping))
    owned = partial(_select_reposted, lease, target, reposted, since)
    # A late file's record may be the older version.
    removes = DROPPED.removes(repost) or (
        repost.settings.dropped_keys == "remove" and not any(map(_came_late, dropping))
    )
    found = find_dropped(storage(), target, records, (), owned, write if removes else None)
    if found.count:
        log.report(dropped_finding(repost, found))
    return [file.content() for file in found.deletions] or None


def _passed(repost: LoadRequest, target: Structure, deltas: Sequence[LoadRequest]) -> Iterator[pa.Table]:
    places = Stack.of(repost).waiting.values_list("sequence", "request", "position")
    at = {sequence: request * _POSITIONS + position for sequence, request, position in places}
    for rows in _rows(delivery_of(repost)):
        yield _passing(rows, target, pa.array(map(at.get, rows[POSITION].to_pylist()), pa.int64()))
    for each in deltas:
        for rows in _rows(delivery_of(each)):
            yield _passing(rows, target, pc.add(rows[POSITION], each.pk * _POSITIONS))


def _unwritten(lease: Lease, deltas: Sequence[LoadRequest]) -> Iterator[pa.Table]:
    for each in deltas:
        with Trials.of(lease, each) as trials:
            for keys in unwritten_keys(each, _flow_of(each), trials):
                starts = pc.add(keys[FILE_START], each.pk * _POSITIONS)
                yield keys.set_column(keys.column_names.index(FILE_START), FILE_START, starts)


def _select_reposted(
    lease: Lease, target: Structure, reposted: Written, since: Sequence[LoadRequest], among: str
) -> str:
    """The repost's keys that nothing has removed or taken over since their records were read."""
    repost, own, others = lease.job.request, list[Written](), list[Written]()
    for each in since:
        if written := written_by(each, _names(target)):
            (own if each.load_id == repost.load_id else others).append(written)
    if others and _flow_of(repost) is repost.plan.flow:
        history = KeyHistory(repost)
        others = history.rivals(lease) if history.own else others
    there = select_owned(storage(), target, [History(0, [*own, reposted])], others, among)
    keys = (there, select_keys(storage(), target, [reposted]))
    return " INTERSECT ".join(f"SELECT {quote_all(target.key)} FROM ({each})" for each in keys)


def _flow_of(request: LoadRequest) -> Flow:
    return as_read_onward(request) or request.plan.flow


def _names(target: Structure) -> dict[str, str]:
    return {name: name for name in target.key}


def _is_comparable(request: LoadRequest, target: Structure) -> bool:
    is_kept = request.has_files and (request.mode == "full" or bool(files_in(request.bounds)))
    return is_kept and _flow_of(request).structure(request.target.name).key == target.key


def _may_drop_keys(request: LoadRequest) -> bool:
    effect = effect_of(_flow_of(request), request.load_name)
    return bool(request.filtered) and not drops_only_by_key(request, effect)


def _came_late(request: LoadRequest) -> bool:
    is_by_name = request.settings.file_order == "name" and not request.file and request.mode == "delta"
    return is_by_name and any(number < request.pk for number in later_files(request))


def _rows(delivery: Delivery) -> Iterator[pa.Table]:
    return (read_result(storage(), file) for file in delivery.files)


def _passing(rows: pa.Table, target: Structure, places: pa.Array | pa.ChunkedArray) -> pa.Table:
    """Like a rejected record, one that passes keeps its key against what its own file drops."""
    keys = rows.select(target.key).append_column(FILE_START, places)
    return keys.append_column(IS_REJECTED, pa.repeat(True, rows.num_rows))
