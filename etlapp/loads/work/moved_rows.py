"""A target whose key is made from more than its source's key keeps a record's old row when that changes.

That may be meant as a history, so the load is held once. What a person chooses goes for its later requests.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count

import pyarrow as pa

from etlapp.loads.leases import Lease
from etlapp.loads.models import LoadRequest, State
from etlapp.loads.models.requests import REPOST
from etlapp.loads.warehouse import present, storage
from etlapp.loads.work.deliveries import in_target, write_rows
from etlapp.loads.work.full_reruns import runs_with_same_filter
from etlapp.loads.work.key_history import KeyHistory
from etlapp.loads.work.late_files import files_in
from etlapp.loads.work.made_rows import dropped_states, left_by_full_load, left_rows
from etlapp.loads.work.moving_keys import MovingKey, moving_key
from etlapp.loads.work.row_choices import MOVED
from etlapp.loads.work.spread_records import spread_of
from etlcore.messages import Finding, MessageKind, MessageLog
from etlcore.remedies import Setting
from etlcore.settlement.keys import Written
from etlcore.settlement.moved_rows import Moved, find_moved, select_listed, select_moved
from etlcore.settlement.ownership import select_owned
from etlcore.settlement.snapshots import History, deletion_rows
from etlcore.settlement.surplus_rows import select_surplus
from etlcore.stores.layout import REQUEST
from etlcore.stores.results import read_result
from etlcore.stores.state import Delivery, ResultFile

OLD_ROWS_STAY = MessageKind("W", "WATCH", 13)
OLD_ROWS_REMOVED = MessageKind("I", "WATCH", 14)

_REMOVING = MOVED.removing("Remove the old rows, now and in later runs")


def moved_rows(lease: Lease, delivery: Delivery, log: MessageLog) -> list[object]:
    """The files that delete such rows, if a person has chosen that."""
    request = lease.job.request
    if request.settings.repeats == "allow" or not (delivery.files or request.filtered):
        return []
    moving, spread = _moving(request), spread_of(request, delivery) if delivery.files else None
    if not (moving or spread):
        return []
    write = rows_writer(lease, "moved")
    identity = moving.identity if moving else spread.identity if spread else []
    has_states = bool(request.source_store_id) or len(files_in(request.bounds)) > 1
    target = request.plan.flow.structure(request.target.name)
    if moving and not identity and request.mode == "full" and not _is_appended(request):
        own, owned = own_keys(lease, delivery.files)
        unwritten = f"FROM ({owned}) WHERE {REQUEST} < {request.pk}"
        if not (left := left_by_full_load(lease, moving.record, unwritten, _may_drop(request))):
            return []
        moved = select_listed(storage(), target, unwritten, write(deletion_rows(left, target)))
    # A repost may bring an older state than the target has.
    elif moving and (not identity or request.mode == REPOST):
        if not (left := left_rows(lease, moving.record)):
            return []
        own, owned = own_keys(lease, delivery.files)
        moved = select_listed(storage(), target, owned, write(deletion_rows(left, target)))
    else:
        dropped = [write(rows) for _, rows in dropped_states(lease)] if moving and _may_drop(request) else []
        states = replace(delivery, files=[*delivery.files, *dropped])
        if not states.files or (identity and _are_all_new(request, states, identity, has_states)):
            return []
        own, owned = own_keys(lease, delivery.files)
        if spread and not (spread.is_whole or moving):
            moved = select_surplus(storage(), target, identity, own.requests, owned)
        else:
            moved = select_moved(storage(), target, identity, owned, states, has_states)
    found = find_moved(storage(), target, moved, write if removes_old_rows(request) else None)
    if found.count:
        log.report(moved_finding(request, found, is_spread=bool(spread)))
    return [file.content() for file in found.deletions]


def rows_writer(lease: Lease, name: str) -> Callable[[pa.Table], ResultFile]:
    numbers = count(1)
    return lambda rows: write_rows(lease, f"{name}-{lease.job.request.pk}-{next(numbers)}", rows)


def own_keys(
    lease: Lease, rows: Sequence[ResultFile], deletions: Sequence[ResultFile] = (), since: int = 0
) -> tuple[History, str]:
    """The load's history up to these rows and deletions, and the SQL for the keys that it still owns."""
    request = lease.job.request
    # A full load may be the repair itself, and the regular load may keep every state on purpose.
    history = KeyHistory(request, with_repairs=request.settings.mode == "delta")
    key = {name: name for name in history.target.key}
    past = [] if history.earlier_places or not history.own else history.own[0].requests
    # Rows from before the key gained a field have a hold of their own.
    written = [each for each in past if each.request >= since and each.names.keys() >= key.keys()]
    own = History(
        since or (written[0].request if written else 0), [*written, Written(request.pk, key, rows, deletions)]
    )
    return own, select_owned(storage(), history.target, [own], history.rivals(lease) if written else ())


def _moving(request: LoadRequest) -> MovingKey | None:
    """An init looks for all the keys that are gone. An append store's holds several states of a record."""
    is_later = request.mode in (REPOST, "full") or (request.mode == "delta" and request.pointer_before)
    return moving_key(request) if is_later or _is_appended(request) else None


def _is_appended(request: LoadRequest) -> bool:
    return getattr(request.plan.flow.stores.get(request.source_name), "type", "") == "append"


def _may_drop(request: LoadRequest) -> bool:
    """Under a new filter, a full load's dropped records are just another share of the source."""
    return request.mode != "full" or runs_with_same_filter(request).exists()


def _are_all_new(request: LoadRequest, delivery: Delivery, identity: list[str], has_states: bool) -> bool:
    """A store tells that sooner than the load's history does."""
    if (
        request.target.kind != "stores"
        or request.target.received_requests.filter(state=State.LOADED).exists()
    ):
        return False
    keys = pa.concat_tables(read_result(storage(), file).select(identity) for file in delivery.files)
    if has_states and len(keys.group_by(identity).aggregate([])) < len(keys):
        return False
    return not any(map(len, present()[request.target.name].scan_matching(keys)))


def removes_old_rows(request: LoadRequest) -> bool:
    kind = OLD_ROWS_REMOVED
    own = in_target(request).filter(load=request.load_id)
    removing = own.filter(message_counts__message_id=kind.id, message_counts__number=kind.number)
    return MOVED.removes(request) or removing.exists()


def moved_finding(request: LoadRequest, found: Moved, advice: str = "", is_spread: bool = False) -> Finding:
    if found.deletions:
        cause = "The old rows of records that have moved or gone are removed, as chosen"
        return Finding(OLD_ROWS_REMOVED, cause, found.count, "row", found.examples)
    target = request.target.name
    cause = f"Records have moved to another key of {target} or are deleted, and their old rows would stay"
    advice = (
        advice
        or f"The key of {target} is made from more than the key of a record, and that part has changed."
    )
    if is_spread:
        cause = f"Records no longer make all the rows of {target} that they made before, and those would stay"
        advice = (
            "The load makes several rows of one record, and a new state only overwrites those that it makes."
        )
    keeping = Setting("Keep every state of a record", ("loads", request.load_name, "repeats"), "allow")
    return Finding(
        OLD_ROWS_STAY, cause, found.count, "row", found.examples, None, advice, (_REMOVING, keeping)
    )
