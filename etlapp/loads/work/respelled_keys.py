"""A request that brings keys which its target holds in another spelling, such as 00042 for 42.

It is held. Set green, it first changes the stored keys, so that it writes no second rows.
"""

from collections.abc import Iterator

from etlapp.loads import warehouse
from etlapp.loads.leases import Lease
from etlapp.loads.models import LoadFinding, LoadRequest
from etlapp.loads.work.deliveries import deletion_writer
from etlapp.loads.work.key_changes import (
    CHANGE_ADVICE,
    CHANGE_KEYS,
    KEYS_PADDED,
    KEYS_UNPADDED,
    has_keys,
    in_target,
    select_stored,
)
from etlapp.loads.work.row_choices import RowChoice
from etlapp.loads.work.spelling_signs import signs_of
from etlcore.messages import LOOKUP_MISSED, Finding, Message, MessageKind, MessageLog
from etlcore.settlement.earlier_keys import (
    EarlierKey,
    Found,
    adds_up,
    first_unformatted,
    is_moved,
    select_arriving,
)
from etlcore.settlement.snapshots import deletion_rows
from etlcore.settlement.spellings import SPELLINGS, Spelling, Unfilled, Unformatted, WithoutZeros, WithZeros
from etlcore.sources.respellings import detail_of
from etlcore.stores.database import connect, literal, stream
from etlcore.stores.state import Delivery, ResultFile
from etlcore.transform.compiled import compile_load

KEYS_RESPELLED = MessageKind("W", "SPELLING", 1)
KEYS_CHANGED = MessageKind("I", "SPELLING", 2)
LOOKUP_RESPELLED = MessageKind("W", "SPELLING", 3)


def check_respelled_keys(lease: Lease, now: Delivery, log: MessageLog) -> list[ResultFile]:
    """Sets the request's `key_changes`. Gives the stored keys that it delivers in another spelling."""
    request = lease.job.request
    request.key_changes = None
    _check_lookups(request, log)
    if not (now.files and has_keys(request) and in_target(request).filter(written__gt=0).exists()):
        return []
    if any(kind in log.counts for kind in (KEYS_PADDED, KEYS_UNPADDED)):
        return []  # A request changes its target's keys in one way.
    agreed = _agreed(request)
    candidates = tuple(dict.fromkeys(_candidates(request, agreed)))
    # A cell's format tells more than its zeros do, so they count only if it explains nothing.
    formatted = {each.field for each in candidates if isinstance(each, Unformatted)}
    spare = tuple(each for each in candidates if isinstance(each, WithoutZeros) and each.field in formatted)
    for spellings in filter(None, (tuple(each for each in candidates if each not in spare), spare)):
        files = _compare(lease, now, log, spellings, agreed)
        if request.key_changes:
            return files
    return []


def _compare(
    lease: Lease,
    now: Delivery,
    log: MessageLog,
    spellings: tuple[Spelling, ...],
    agreed: set[tuple[str, str]],
) -> list[ResultFile]:
    request = lease.job.request
    flow = request.plan.flow
    target = flow.structure(request.target.name)
    key = EarlierKey(target, spellings, adds=adds_up(flow, target.name))
    with connect(warehouse.storage()) as database:
        stored = select_stored(database, request, key)
        arriving = select_arriving(warehouse.storage(), target, [now])
        key = key.likely(database, stored, arriving, {name for name, _ in agreed})
        if not (key and (found := key.find(database, stored, arriving)).count):
            return []
        request.key_changes = [each.content() for each in key.spellings]
        log.report(_finding(request, found, agreed))
        if all(each.changes_all for each in key.spellings):
            return []
        write = deletion_writer(lease, "respelled")
        return [write(deletion_rows(keys, target)) for keys in stream(database, key.select_met())]


def _agreed(request: LoadRequest) -> set[tuple[str, str]]:
    """The spellings that earlier requests have changed in its target, each with its field."""
    changes = in_target(request).filter(key_changes__isnull=False).values_list("key_changes", flat=True)
    return {(each["name"], each["field"]) for own in changes for each in own or ()}


def _candidates(request: LoadRequest, agreed: set[tuple[str, str]]) -> Iterator[Spelling]:
    flow, arrived = request.plan.flow, in_target(request).filter(written__gt=0)
    target = flow.structure(request.target.name)
    texts = [name for name in target.key if target[name].type.kind in ("char", "text")]
    wanted = [
        (SPELLINGS[sign.name], name, sign.detail)
        for name, signs in signs_of(request).items()
        for sign in signs
        if name in target.key and arrived.filter(pk__lt=sign.since).exists()
    ]
    is_file = getattr(flow.sources.get(request.source_name), "type", "") == "file"
    if is_file and target.name in flow.stores:  # A table's keys are too far away to look at unprompted.
        wanted += [(kind, name, "") for kind in (WithZeros, WithoutZeros) for name in texts]
    wanted += [(WithoutZeros, name, "") for name in texts if (WithZeros.name, name) in agreed]
    chain = compile_load(flow, request.load_name) if wanted else []
    for kind, name, detail in wanted:
        if kind is Unfilled:
            empty = target[name].type.empty
            detail = "NULL" if empty is None else literal(empty)
        if (kind.fits_any or name in texts) and not _keeps_both(request, kind.name):
            yield kind(name, is_moved(chain, name), detail)


def _keeping(name: str) -> RowChoice:
    return RowChoice(f"spelling_{name}")


def _keeps_both(request: LoadRequest, name: str) -> bool:
    """An answer about zeros holds in both directions."""
    zeros = (Unformatted.name, WithZeros.name, WithoutZeros.name)
    choices = list(map(_keeping, zeros if name in zeros[1:] else (name,)))
    answered = in_target(request).filter(row_choices__has_any_keys=[each.cause for each in choices])
    return any(each.keeps(request) for each in choices) or answered.exists()


def _finding(request: LoadRequest, found: Found, agreed: set[tuple[str, str]]) -> Finding:
    asking = [each for each in found.spellings if not each.asks_once or (each.name, each.field) not in agreed]
    if not asking:
        return Finding(
            KEYS_CHANGED, "Stored keys take their present spelling", found.count, "key", found.examples
        )
    wordings = ", and ".join(dict.fromkeys(each.wording for each in found.spellings))
    advice = [*dict.fromkeys(each.advice for each in asking if each.advice), CHANGE_ADVICE]
    if found.unsplit:
        advice.append(
            f"The sums of {found.unsplit:,} of them belong to several new keys, and stay where they are. "
            "To split those, delete the earlier requests and load their files again."
        )
    keep = _keeping(asking[0].name).keeping("They are different keys: keep both, now and in later runs")
    cause = f"{request.target.name} holds keys {wordings}"
    return Finding(
        KEYS_RESPELLED, cause, found.count, "key", found.examples, None, " ".join(advice), (CHANGE_KEYS, keep)
    )


def _check_lookups(request: LoadRequest, log: MessageLog) -> None:
    """A code that missed its master data, and would have found it as a plain number."""
    sign = Unformatted.sign
    own = LoadFinding.objects.filter(request=request)
    causes = own.filter(message_id=sign.id, number=sign.number).values_list("cause", flat=True)
    if not (codes := set(map(detail_of, causes))):
        return
    misses = own.filter(message_id=LOOKUP_MISSED.id, number=LOOKUP_MISSED.number)
    missed: dict[str, set[str]] = {}
    for cause, examples in misses.values_list("cause", "examples"):
        values = missed.setdefault(cause.split('"')[-2], set())
        values.update(value for example in examples for value in example.split('"')[1::2])
    stores = warehouse.Snapshots(request.plan.flow, request.stores_as_of)
    for name, values in sorted(missed.items()):
        if values and name in stores and (pair := first_unformatted(stores[name], codes, values)):
            text = (
                f'{name} holds "{pair[0]}", which is now read as the workbook shows it, "{pair[1]}", and is '
                f"not found. Load {name} with such keys, or convert the value in the rule, and run this "
                "load again."
            )
            log.add(Message(LOOKUP_RESPELLED, text))
