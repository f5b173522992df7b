"""A target whose key is made from more than its source's key keeps a record's old row when that changes.

That may be meant as a history, so the load is held once. What a person chooses goes for its later requests.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import pyarrow as pa

from etlapp.loads.models import LoadRequest, State
from etlapp.loads.models.requests import REPOST
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.outputs import in_target, rows_writer
from etlapp.loads.steps.safeguards.dropped.full_reruns import runs_it_answers_for
from etlapp.loads.steps.safeguards.keys.key_history import KeyHistory
from etlapp.loads.steps.safeguards.moved.made_rows import dropped_states, left_by_full_load, left_rows
from etlapp.loads.steps.safeguards.moved.moving_keys import MovingKey, moving_key
from etlapp.loads.steps.safeguards.moved.spread_records import Spread, spread_of
from etlapp.loads.steps.safeguards.row_choices import MOVED
from etlapp.loads.steps.safeguards.shares.adopted_rows import adopted_by, with_adopted, written_whole
from etlapp.loads.steps.safeguards.shares.regular_loads import KEEPS_MOVED, regular_requests
from etlapp.loads.warehouse import present, storage
from etlcore.messages import Finding, MessageKind, MessageLog
from etlcore.publishing.drift.moved_rows import Moved, find_moved, select_listed, select_moved
from etlcore.publishing.drift.surplus_rows import select_surplus
from etlcore.publishing.keys.ownership import select_owned
from etlcore.publishing.keys.written import Written
from etlcore.publishing.snapshot_deletions import History, deletion_rows
from etlcore.remedies import Setting
from etlcore.sources.files.scope import files_in
from etlcore.stores.activation.results import read_result
from etlcore.stores.layout import REQUEST
from etlcore.stores.state import Output, ResultFile
from etlcore.transform.compiled import compile_load

OLD_ROWS_STAY = MessageKind("W", "WATCH", 13)
OLD_ROWS_REMOVED = MessageKind("I", "WATCH", 14)

_Writer = Callable[[pa.Table], ResultFile]
_REMOVING = MOVED.removing("Remove the old rows, now and in later runs")


def moved_rows(context: RunContext, output: Output, log: MessageLog) -> list[object]:
    """The files that delete such rows, if a person has chosen that."""
    request = context.request
    if request.settings.repeats == "allow" or not (output.files or request.filtered):
        return []
    moving, spread = _moving(request), spread_of(request, output) if output.files else None
    if not (moving or spread):
        return []
    write = rows_writer(context, "moved")
    if not moving or (moving.identity and request.mode != REPOST):
        parts = _by_identity(context, output, moving, spread, write)
    else:  # A repost may bring an older state than the target has.
        parts = list(_by_maker(context, output, moving, write))
    if not parts:
        return []
    moved = " UNION ALL ".join(f"FROM ({part})" for part in parts)
    if _is_init(request):
        moved = f"FROM ({moved}) WHERE {REQUEST} IN {_only_inherited(request)}"
    target = request.plan.flow.structure(request.target.name)
    found = find_moved(storage(), target, moved, write if removes_old_rows(request) else None)
    if found.count:
        log.report(moved_finding(request, found, is_spread=bool(spread)))
    return [file.content() for file in found.deletions]


def _by_maker(context: RunContext, output: Output, moving: MovingKey, write: _Writer) -> Iterator[str]:
    """The SQL for the old rows, as traced to the records that made them."""
    request = context.request
    target = request.plan.flow.structure(request.target.name)
    if request.mode == "full" and not _is_appended(request):
        owned = own_keys(context, output.files)[1]
        for among, may_drop in _by_filter(request):
            unwritten = f"FROM ({owned}) WHERE {REQUEST} < {request.pk} AND {among}"
            if left := left_by_full_load(context, moving.record, unwritten, may_drop):
                yield select_listed(storage(), target, unwritten, write(deletion_rows(left, target)))
    elif left := left_rows(context, moving.record):
        owned = own_keys(context, output.files)[1]
        yield select_listed(storage(), target, owned, write(deletion_rows(left, target)))


def _by_identity(
    context: RunContext, output: Output, moving: MovingKey | None, spread: Spread | None, write: _Writer
) -> list[str]:
    """The SQL for the old rows, as their keys tell whose they are."""
    request = context.request
    identity = moving.identity if moving else spread.identity if spread else []
    has_states = bool(request.source_store_id) or len(files_in(request.bounds)) > 1
    target, groups = request.plan.flow.structure(request.target.name), _by_filter(request)
    has_dropped = moving and any(may_drop for _, may_drop in groups)
    dropped = [write(rows) for _, rows in dropped_states(context)] if has_dropped else []
    states = replace(output, files=[*output.files, *dropped])
    if not states.files or (identity and _are_all_new(request, states, identity, has_states)):
        return []
    own, owned = own_keys(context, output.files)
    if spread and not (spread.is_whole or moving):
        unspread = {each.pk for each in adopted_by(request).inherited if not _has_spread(each)}
        return [select_surplus(storage(), target, identity, own.requests, owned, unspread)]
    return [
        select_moved(storage(), target, identity, f"FROM ({owned}) WHERE {among}", now, has_states)
        for among, may_drop in groups
        if (now := states if may_drop else output).files
    ]


def own_keys(
    context: RunContext, rows: Sequence[ResultFile], deletions: Sequence[ResultFile] = (), since: int = 0
) -> tuple[History, str]:
    """The load's history up to these rows and deletions, and the SQL for the keys that it still owns.

    Both take in the requests that it has adopted.
    """
    request = context.request
    history = KeyHistory(request, with_repairs=request.settings.mode == "delta")
    key = {name: name for name in history.target.key}
    past = [] if history.earlier_places or not history.own else history.own[0].requests
    # Rows from before the key gained a field have a hold of their own.
    written = [each for each in past if each.request >= since and each.names.keys() >= key.keys()]
    own = History(
        since or (written[0].request if written else 0), [*written, Written(request.pk, key, rows, deletions)]
    )
    owned = select_owned(storage(), history.target, [own], history.rivals(context) if written else ())
    adopted, known = adopted_by(request), {each.request for each in written}
    more = written_whole(history, [each for each in adopted.requests if each.pk not in known])
    whole = [*sorted([*written, *more], key=lambda each: each.request), own.requests[-1]]
    return replace(own, requests=whole), with_adopted(context, adopted, owned, own.requests[-1])


def _moving(request: LoadRequest) -> MovingKey | None:
    is_later = request.mode in (REPOST, "full") or (request.mode == "delta" and request.pointer_before)
    is_wanted = is_later or _is_appended(request) or (_is_init(request) and _only_inherited(request))
    return moving_key(request) if is_wanted else None


def _is_init(request: LoadRequest) -> bool:
    """One that looks for all its own keys that are gone. Files and an append store hold several states."""
    has_states = files_in(request.bounds) or _is_appended(request)
    return request.mode == "delta" and not (request.pointer_before or has_states)


def _only_inherited(init: LoadRequest) -> list[int]:
    """The requests whose keys it does not account for as its own."""
    if not (inherited := adopted_by(init).inherited):
        return []
    own = {each.request for history in KeyHistory(init, with_repairs=True).own for each in history.requests}
    return [each.pk for each in inherited if each.pk not in own]


def _has_spread(request: LoadRequest) -> bool:
    chain = compile_load(request.plan.flow, request.load_name)
    return bool(request.added) or any(len(rules.groups) > 1 for rules in chain)


def _is_appended(request: LoadRequest) -> bool:
    return getattr(request.plan.flow.stores.get(request.source_name), "type", "") == "append"


def _by_filter(request: LoadRequest) -> list[tuple[str, bool]]:
    """Conditions that part the earlier rows, each with whether a dropped record is a new state of those.

    Under another filter, a full load's dropped records are just another share of the source.
    """
    if request.mode != "full":
        return [("true", True)]
    same = set(runs_it_answers_for(request).values_list("pk", flat=True))
    others = [each.pk for each in adopted_by(request).requests if each.pk not in same]
    if not (same and others):
        return [("true", bool(same))]
    return [(f"{REQUEST} NOT IN {others}", True), (f"{REQUEST} IN {others}", False)]


def _are_all_new(request: LoadRequest, output: Output, identity: list[str], has_states: bool) -> bool:
    """A store tells that sooner than the load's history does."""
    if (
        request.target.kind != "stores"
        or request.target.received_requests.filter(state=State.LOADED).exists()
    ):
        return False
    keys = pa.concat_tables(read_result(storage(), file).select(identity) for file in output.files)
    if has_states and len(keys.group_by(identity).aggregate([])) < len(keys):
        return False
    return not any(map(len, present()[request.target.name].scan_matching(keys)))


def removes_old_rows(request: LoadRequest) -> bool:
    kind = OLD_ROWS_REMOVED
    own = in_target(request).filter(load=request.load_id) | regular_requests(request, KEEPS_MOVED)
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
