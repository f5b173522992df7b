"""A request that brings keys which its target holds in another spelling, such as 00042 for 42.

It is held. Set green, it first changes the stored keys, so that it writes no second rows.
"""

from collections.abc import Iterator, Sequence

from etlapp.loads import warehouse
from etlapp.loads.steps.context import Run, RunContext
from etlapp.loads.steps.outputs import deletion_writer
from etlapp.loads.steps.safeguards.keys.code_samples import (
    earlier_read,
    earlier_written,
    read_codes,
    written_codes,
)
from etlapp.loads.steps.safeguards.keys.key_changes import has_keys, in_target, said, select_stored
from etlapp.loads.steps.safeguards.keys.spelling_signs import before_first_unpadding, is_unpadded, signs_of
from etlapp.loads.steps.safeguards.row_choices import RowChoice
from etlcore.messages import Finding, MessageKind, MessageLog
from etlcore.publishing.keys.codes import Sample, filled_length, may_differ
from etlcore.publishing.keys.earlier_keys import (
    EarlierKey,
    Found,
    adds_up,
    is_moved,
    padded_fields,
    select_arriving,
)
from etlcore.publishing.keys.spellings import (
    SPELLINGS,
    Padded,
    Spelling,
    Unfilled,
    Unformatted,
    WithoutZeros,
    WithZeros,
)
from etlcore.publishing.snapshot_deletions import deletion_rows
from etlcore.remedies import Action
from etlcore.storage.duckdb_connection import connect, literal, stream
from etlcore.stores.state import Output, ResultFile
from etlcore.transform.compiled import compile_load
from etlcore.transform.keys import fields_behind

KEYS_RESPELLED = MessageKind("W", "SPELLING", 1)
KEYS_CHANGED = MessageKind("I", "SPELLING", 2)
KEYS_PADDED = MessageKind("W", "PADDING", 2)
KEYS_UNPADDED = MessageKind("I", "PADDING", 3)

CHANGE_KEYS = Action("Change the stored keys and publish", "change_padded_keys")
CHANGE_ADVICE = "Setting the request green first changes the stored keys, so that no second rows are written."

_ZEROS = (Unformatted.name, WithZeros.name, WithoutZeros.name)


def check_respelled_keys(context: RunContext, now: Output, log: MessageLog) -> list[ResultFile]:
    """Sets the request's `key_changes`. Gives the stored keys that it delivers in another spelling."""
    context.progress.key_changes = None
    if not (now.files and has_keys(context) and in_target(context).filter(written__gt=0).exists()):
        return []
    agreed = _agreed(context)
    candidates = tuple(dict.fromkeys(_candidates(context, agreed)))
    # A cell's format tells more than its zeros do, so they count only if it explains nothing.
    formatted = {each.field for each in candidates if isinstance(each, Unformatted)}
    spare = tuple(each for each in candidates if isinstance(each, WithoutZeros) and each.field in formatted)
    ways = _padded(context, agreed), tuple(each for each in candidates if each not in spare), spare
    for spellings in filter(None, ways):
        files = _compare(context, now, log, spellings, agreed)
        if context.key_changes:  # A request changes its target's keys in one way.
            return files
    return []


def _compare(
    context: RunContext,
    now: Output,
    log: MessageLog,
    spellings: tuple[Spelling, ...],
    agreed: set[tuple[str, str]],
) -> list[ResultFile]:
    flow = context.flow
    target = flow.structure(context.target_name)
    key = EarlierKey(target, spellings, adds=adds_up(flow, target.name))
    with connect(warehouse.storage()) as database:
        stored = select_stored(database, context, key)
        arriving = select_arriving(warehouse.storage(), target, [now])
        if not key.is_padding:
            key = key.likely(database, stored, arriving, {name for name, _ in agreed})
        if not (key and (found := key.find(database, stored, arriving)).count):
            return []
        context.progress.key_changes = [each.content() for each in key.spellings]
        log.report((_padding_finding if key.is_padding else _finding)(context, found, agreed))
        if all(each.changes_all for each in key.spellings):
            return []
        write = deletion_writer(context, "respelled")
        return [write(deletion_rows(keys, target)) for keys in stream(database, key.select_met())]


def _agreed(run: Run) -> set[tuple[str, str]]:
    """The spellings that earlier requests have changed in its target, each with its field."""
    changes = in_target(run).filter(key_changes__isnull=False).values_list("key_changes", flat=True)
    return {(each["name"], each["field"]) for own in changes for each in own or ()}


def _padded(run: Run, agreed: set[tuple[str, str]]) -> tuple[Spelling, ...]:
    if run.source_store_id:  # Its source may have passed padding on at any time.
        may_be_padded = said(KEYS_PADDED, KEYS_UNPADDED).exists()
    else:
        earlier = before_first_unpadding(run.number, request__target=run.target_id).values("pk")
        may_be_padded = is_unpadded(run) and in_target(run).filter(pk__in=earlier).exists()
    found = padded_fields(run.flow, run.load_name) if may_be_padded else ()
    return () if all(each.changes_all and (each.name, each.field) in agreed for each in found) else found


def _candidates(run: Run, agreed: set[tuple[str, str]]) -> Iterator[Spelling]:
    flow, arrived = run.flow, in_target(run).filter(written__gt=0)
    target = flow.structure(run.target_name)
    texts = [name for name in target.key if target[name].type.kind in ("char", "text")]
    wanted: list[tuple[type[Spelling], str, str]] = [
        (SPELLINGS[sign.name], name, sign.detail)
        for name, signs in signs_of(run).items()
        for sign in signs
        if name in target.key and sign.name != Padded.name and arrived.filter(pk__lt=sign.since).exists()
    ]
    wanted += [(kind, name, "") for name, kind in _by_zeros(run, texts, agreed)]
    chain = compile_load(flow, run.load_name) if wanted else []
    for kind, name, detail in wanted:
        if kind is Unfilled:
            empty = target[name].type.empty
            detail = "NULL" if empty is None else literal(empty)
        if (kind.fits_any or name in texts) and not keeps_both(run, kind.name):
            yield kind(name, is_moved(chain, name), detail)


def _by_zeros(
    run: Run, names: list[str], agreed: set[tuple[str, str]]
) -> Iterator[tuple[str, type[Spelling]]]:
    """No reading tells of lost or gained zeros, so the files' codes must, or a store's own keys.

    A table's keys are too far away to look at unprompted, and a computed key may have zeros of its own.
    """
    flow, kinds = run.flow, (WithZeros, WithoutZeros)
    chain, is_store = (
        compile_load(flow, run.load_name) if names else [],
        run.target_name in flow.stores,
    )
    for name in names:
        has_changed = any((kind.name, name) in agreed for kind in kinds)
        if not is_moved(chain, name):
            behind, own = fields_behind(chain, [name]), read_codes(run)
            read = [each for each in own if each in behind.names or not behind.is_complete]
            earlier = earlier_read(run) if read else {}
            differing = [now for each in read for now in own[each] if _differs(earlier.get(each, ()), now)]
            before = earlier_written(run).get(name, []) if name in written_codes(run) else []
            differing += [now for now in written_codes(run).get(name, ()) if _differs(before, now)]
            yield from ((name, WithZeros if filled_length(now) == 0 else WithoutZeros) for now in differing)
            yield from ((name, kind) for kind in kinds if (kind.name, name) in agreed)
        elif run.reads_files and (is_store or has_changed or _may_be_respelled(run, name)):
            yield from ((name, kind) for kind in kinds)
        elif (WithZeros.name, name) in agreed:
            yield name, WithoutZeros


def _may_be_respelled(run: Run, name: str) -> bool:
    own = written_codes(run).get(name, [])
    earlier = earlier_written(run).get(name, []) if own else []
    return any(not earlier or _differs(earlier, now) for now in own)


def _differs(earlier: Sequence[Sample], now: Sample) -> bool:
    return any(may_differ(before, now) for before in earlier)


def changed_fields(run: Run) -> set[str]:
    """Those of its target's key whose stored values have taken other zeros, or are about to."""
    changes = _agreed(run) | {(each["name"], each["field"]) for each in run.key_changes or ()}
    return {field for name, field in changes if name in _ZEROS}


def keeping(name: str) -> RowChoice:
    return RowChoice(f"spelling_{name}")


def keeps_both(run: Run, name: str) -> bool:
    """An answer about zeros holds in both directions."""
    choices = list(map(keeping, _ZEROS if name in _ZEROS[1:] else (name,)))
    answered = in_target(run).filter(row_choices__has_any_keys=[each.cause for each in choices])
    return any(each.keeps(run) for each in choices) or answered.exists()


def _padding_finding(run: Run, found: Found, agreed: set[tuple[str, str]]) -> Finding:
    """Keeping both is not offered, as the padded key can never arrive again."""
    if any(name == Padded.name for name, _ in agreed):
        return Finding(KEYS_UNPADDED, "Stored keys lose their padding", found.count, "key", found.examples)
    cause = f"{run.target_name} holds keys {Padded.wording}"
    return Finding(
        KEYS_PADDED, cause, found.count, "key", found.examples, None, CHANGE_ADVICE, (CHANGE_KEYS,)
    )


def _finding(run: Run, found: Found, agreed: set[tuple[str, str]]) -> Finding:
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
    keep = keeping(asking[0].name).keeping("They are different keys: keep both, now and in later runs")
    cause = f"{run.target_name} holds keys {wordings}"
    return Finding(
        KEYS_RESPELLED, cause, found.count, "key", found.examples, None, " ".join(advice), (CHANGE_KEYS, keep)
    )
