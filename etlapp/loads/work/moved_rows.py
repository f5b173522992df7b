"""A target whose key holds its source's key and more keeps a record's old row when the rest changes.

That may be meant as a history, so the load is held once. What a person chooses goes for its later requests.
"""

from itertools import count

import pyarrow as pa

from etlapp.loads.leases import Lease
from etlapp.loads.models import Light, LoadRequest, Plan, State
from etlapp.loads.warehouse import present, storage
from etlapp.loads.work.deliveries import in_target, write_rows
from etlapp.loads.work.key_history import KeyHistory
from etlapp.loads.work.late_files import files_in
from etlapp.loads.work.snapshots import REMOVE
from etlapp.loads.work.spread_records import spread_of
from etlcore.messages import Finding, MessageKind, MessageLog
from etlcore.remedies import Action, Setting
from etlcore.settlement.effect import effect_of
from etlcore.settlement.keys import Written
from etlcore.settlement.moved_rows import Moved, find_moved, select_moved
from etlcore.settlement.ownership import select_owned
from etlcore.settlement.snapshots import History
from etlcore.settlement.surplus_rows import select_surplus
from etlcore.settlement.watch import fixed_by_filter
from etlcore.stores.results import read_result
from etlcore.stores.state import Delivery, ResultFile
from etlcore.transform.compiled import compile_load
from etlcore.transform.keys import copied_fields, fields_behind

OLD_ROWS_STAY = MessageKind("W", "WATCH", 13)
OLD_ROWS_REMOVED = MessageKind("I", "WATCH", 14)

_REMOVING = Action("Remove the old rows, now and in later runs", "choose_vanished_keys", {"choice": REMOVE})


def moved_rows(lease: Lease, delivery: Delivery, log: MessageLog) -> list[object]:
    """The files that delete such rows, if a person has chosen that."""
    request, numbers = lease.job.request, count(1)
    if request.settings.repeats == "allow" or not delivery.files:
        return []
    spread = spread_of(request, delivery)
    identity = spread.identity if spread else _identity(request)
    has_states = bool(request.source_store_id) or len(files_in(request.bounds)) > 1
    if _are_all_new(request, delivery, identity, has_states) if identity else not spread:
        return []

    def write(rows: pa.Table) -> ResultFile:
        return write_rows(lease, f"moved-{request.pk}-{next(numbers)}", rows)

    history = KeyHistory(request)
    key = {name: name for name in history.target.key}
    past = [] if history.earlier_places or not history.own else history.own[0].requests
    # Rows from before the key gained a field have a hold of their own.
    written = [each for each in past if each.names.keys() >= key.keys()]
    own = History(written[0].request if written else 0, [*written, Written(request.pk, key, delivery.files)])
    owned = select_owned(storage(), history.target, [own], history.rivals() if written else ())
    removes = request.vanished_keys == REMOVE or _has_removed(request)
    if spread and not spread.is_whole:
        moved = select_surplus(storage(), history.target, identity, own.requests, owned)
    else:
        moved = select_moved(storage(), history.target, identity, owned, delivery, has_states)
    found = find_moved(storage(), history.target, moved, write if removes else None)
    if found.count:
        log.report(_finding(request, found, is_spread=bool(spread)))
    return [file.content() for file in found.deletions]


def _identity(request: LoadRequest) -> list[str]:
    """The target's key fields that hold the key of a source's record, if there are others beside them."""
    flow, load = request.plan.flow, request.load_name
    if not request.load_id or not (key := _record_key(request)):
        return []
    effect, chain = effect_of(flow, load), compile_load(flow, load)
    copies = copied_fields(chain, chain[-1].target.key)
    identity = [name for name, copied in copies.items() if copied in key]
    if effect.accumulates or not key <= {*copies.values(), *fixed_by_filter(flow, load, chain[0].source)}:
        return []
    # A key with the time of the change, or of the load, is meant to keep every state.
    delta = getattr(flow.sources.get(request.source_name), "delta", None)
    others = [fields_behind(chain, [name]) for name in chain[-1].target.key if name not in identity]
    stamp = chain[0].source.find(getattr(delta, "field", None) or "")
    if stamp and stamp.name not in key and stamp.name in copies.values():
        return []
    return identity if any(each.names - key or not each.is_complete for each in others) else []


def _record_key(request: LoadRequest) -> set[str]:
    """A standard store's delta has before images, and a first load of a table has no earlier rows."""
    flow, name = request.plan.flow, request.source_name
    if name not in flow.stores:
        is_delta = request.mode == "delta" and request.pointer_before
        return (
            set(flow.structure(name).key)
            if is_delta and getattr(flow.sources[name], "delta", None)
            else set()
        )
    if flow.stores[name].type != "append" or not request.source_store_id:
        return set()
    green = LoadRequest.objects.filter(target=request.source_store_id, state__in=Light.GREEN.states)
    keys = set()
    for plan, load in green.filter(mode="delta").order_by().values_list("plan", "load_name").distinct():
        then = Plan.objects.get(pk=plan).flow
        chain = compile_load(then, load)
        holding = {sent: own for own, sent in copied_fields(chain, chain[-1].target.names).items()}
        has_states = (
            chain[0].source.name not in then.stores or then.stores[chain[0].source.name].type == "standard"
        )
        keys.add(frozenset(holding.get(each, "") if has_states else "" for each in chain[0].source.key))
    return set(keys.pop()) if len(keys) == 1 else set()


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


def _has_removed(request: LoadRequest) -> bool:
    kind = OLD_ROWS_REMOVED
    own = in_target(request).filter(load=request.load_id)
    return own.filter(message_counts__message_id=kind.id, message_counts__number=kind.number).exists()


def _finding(request: LoadRequest, found: Moved, is_spread: bool) -> Finding:
    if found.deletions:
        cause = "The old rows of records that have moved or gone are removed, as chosen"
        return Finding(OLD_ROWS_REMOVED, cause, found.count, "row", found.examples)
    target = request.target.name
    cause = f"Records have moved to another key of {target} or are deleted, and their old rows would stay"
    advice = f"The key of {target} holds more than the key of a record, and that part has changed."
    if is_spread:
        cause = f"Records no longer make all the rows of {target} that they made before, and those would stay"
        advice = (
            "The load makes several rows of one record, and a new state only overwrites those that it makes."
        )
    keeping = Setting("Keep every state of a record", ("loads", request.load_name, "repeats"), "allow")
    return Finding(
        OLD_ROWS_STAY, cause, found.count, "row", found.examples, None, advice, (_REMOVING, keeping)
    )
