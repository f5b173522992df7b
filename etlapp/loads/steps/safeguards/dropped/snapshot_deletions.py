"""The keys that a snapshot or an init deletes, as its source no longer has them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import ceil
from pathlib import Path

from etlapp.loads.error_stack.rejects import Rejects
from etlapp.loads.models.requests import REPOST
from etlapp.loads.repairs.snapshots import MANY_KEYS_DELETED, NOTHING_DELETED, SOURCE_EMPTY, keys_outside
from etlapp.loads.steps.context import Run, RunContext
from etlapp.loads.steps.outputs import deletion_writer, has_discarded, results_of
from etlapp.loads.steps.safeguards.dropped.dropped_keys import dropped_keys
from etlapp.loads.steps.safeguards.dropped.undone_rows import undone_by_init
from etlapp.loads.steps.safeguards.keys.key_history import KeyHistory
from etlapp.loads.steps.safeguards.keys.unwritten_keys import unwritten_keys
from etlapp.loads.steps.safeguards.reposts.dropped_entries import dropped_entries
from etlapp.loads.steps.safeguards.row_choices import VANISHED
from etlapp.loads.steps.safeguards.trials import Trials
from etlapp.loads.warehouse import StoreReaders, storage
from etlcore.messages import EXAMPLES, Finding, Message, MessageKind, MessageLog
from etlcore.publishing.drift.dropped_keys import KEEPS_KEY
from etlcore.publishing.snapshot_deletions import KEYS_DELETED, Vanished, deletion_rows, find_vanished
from etlcore.remedies import Setting
from etlcore.sources.files.records import fixed_part, matching_files
from etlcore.sources.files.spec import file_source
from etlcore.stores.activation.cube import has_cleared_keys
from etlcore.stores.state import Output, ResultFile
from etlcore.transform.effect import effect_of

KEYS_UNKNOWN = MessageKind("W", "SNAPSHOT", 5)
KEYS_IN_DOUBT = MessageKind("W", "SNAPSHOT", 6)
KEYS_STAY = MessageKind("I", "SNAPSHOT", 7)

_REMOVING = VANISHED.removing("Remove these keys from the target")
_KEEPING = VANISHED.keeping("Keep these keys in the target")


def snapshot_deletions(
    context: RunContext, log: MessageLog, after: Sequence[Output] = (), respelled: Sequence[ResultFile] = ()
) -> list[object] | None:
    """None unless the request accounts for every key that its load has written, or drops records of some."""
    if context.mode == REPOST:
        return dropped_entries(context, log, deletion_writer(context, "deletions"))
    if context.mode == "snapshot" and not context.flow.target(context.target_name).is_keyed:
        return []  # It replaces its load's rows, not keys.
    if context.mode == "snapshot" and (outside := keys_outside(context)):
        return _vanished_keys(context, log, after, [*respelled, *outside])
    return _vanished_keys(context, log, after, respelled)


def _vanished_keys(
    context: RunContext, log: MessageLog, after: Sequence[Output], staying: Sequence[ResultFile]
) -> list[object] | None:
    is_cleared = _misses_cleared_keys(context)
    if not (context.mode == "snapshot" or _is_overwriting_init(context) or is_cleared):
        return dropped_keys(context, log, after, deletion_writer(context, "deletions"))
    history = KeyHistory(context, after, with_repairs=context.mode != "full")
    # A snapshot is declared to delete. An init is not, and nor is a snapshot in a table that is new to it.
    is_partial = leaves_files_out(context)
    asks = context.mode != "snapshot" or bool(history.earlier_places) or is_partial
    has_rejects = bool(Rejects(context, with_held=False, with_discarded=False))
    deletes = not has_rejects and (VANISHED.removes(context) or not asks)
    discarded = [] if has_rejects else _discarded_keys(context, history)
    undone = undone_by_init(context, log)
    vanished = _find(context, history, deletes, [*discarded, *undone, *staying])
    _report_others(history, vanished, log)
    # A discarded record's row stays without being written, so the snapshot cannot account for all its keys.
    if context.mode == "snapshot" and (
        has_rejects or (discarded and _find(context, history, False, staying).count > vanished.count)
    ):
        if has_rejects or vanished.count:
            _warn_of_rejects(context, vanished, log)
        return None
    dropped: list[object] = [file.content() for file in undone]
    if not is_cleared:  # Or the keys of its dropped records would be asked about twice.
        dropped += dropped_keys(context, log, after, deletion_writer(context, "dropped")) or []
    if asks and vanished.count:
        asked = _asked(context, history, vanished, has_rejects, is_partial)
        log.report(_as_cleared(context, asked) if is_cleared and asked.remedies else asked)
        if is_partial and not deletes:
            return None  # The keys stay the load's own, for the next snapshot of all files.
    elif context.mode == "snapshot":
        _report_deletions(context, vanished, log)
    elif not (history.unknown or is_cleared or dropped):
        return None
    return [*(file.content() for file in vanished.deletions), *dropped]


def _is_overwriting_init(run: Run) -> bool:
    """Files are left out: those that were loaded earlier need not be there any more."""
    if run.mode != "delta" or run.pointer_before or run.is_without_data:
        return False
    return not run.reads_files and effect_of(run.flow, run.load_name).overwrites


def _misses_cleared_keys(run: Run) -> bool:
    """A cube does not deliver a total that has become zero, so a full load leaves the old one standing."""
    flow, name = run.flow, run.source_name
    if run.mode != "full" or getattr(flow.stores.get(name), "type", "") != "cube":
        return False
    effect = effect_of(flow, run.load_name)
    if not effect.only_overwrites:
        return False
    cube = StoreReaders(flow, run.stores_as_of)[name]
    return has_cleared_keys(cube.storage, cube.structure, cube.state.parts)


def leaves_files_out(run: Run) -> bool:
    """A file that was uploaded or chosen stands for the one file of the pattern that has its name."""
    source = file_source(run.flow, run.source_name)
    if not (run.file and source) or fixed_part(source) == Path(source.path):
        return False
    names = [path.name for path in matching_files(source)]
    return not source.pick and names not in ([], [Path(run.file).name])


def _discarded_keys(context: RunContext, history: KeyHistory) -> list[ResultFile]:
    """The source still has the records whose entries were discarded, so their rows are not lost."""
    write = deletion_writer(context, "discarded")
    if not has_discarded(context):
        return []
    with Trials.of(context) as trials:
        unwritten = unwritten_keys(context, context.flow, trials)
        keys = (rows.filter(rows[KEEPS_KEY]) for rows in unwritten)
        return [write(deletion_rows(rows, history.target)) for rows in keys if rows.num_rows]


def _find(
    context: RunContext, history: KeyHistory, deletes: bool, kept: Sequence[ResultFile] = ()
) -> Vanished:
    write = deletion_writer(context, "deletions")
    # With the records that are held back, as the source has those too.
    now = Output(context.number, [*results_of(context), *kept], [])
    is_table = context.target_name in context.flow.destinations
    rivals = partial(history.rivals, context)
    return find_vanished(
        storage(), history.target, history.own, now, rivals, write if deletes else None, is_table
    )


def _report_others(history: KeyHistory, vanished: Vanished, log: MessageLog) -> None:
    if history.unknown:
        log.report(_unknown(history.unknown))
    if vanished.taken_over:
        text = "Keys that are gone from the source stay, as another load has delivered them since"
        log.report(Finding(KEYS_STAY, text, vanished.taken_over, "key"))


def _report_deletions(run: Run, vanished: Vanished, log: MessageLog) -> None:
    gone = f"{vanished.count:,} of the {vanished.keys_before:,} keys that this load wrote before are gone"
    limit, effect = run.settings.max_deleted_percent, "Setting the request green deletes them."
    if not run.counts.read and not (run.notes.keeps_others and not vanished.count):
        advice = f"So {gone}. {effect} If the delivery has failed, set it red."
        log.report(_finding(SOURCE_EMPTY, "The source is empty", vanished, advice))
    elif vanished.count * 100 > vanished.keys_before * limit:
        share = ceil(vanished.count * 10 / vanished.keys_before) * 10
        path = ("loads", run.load_name, "max_deleted_percent")
        remedy = Setting(f"Let this load delete up to {share}% of its keys", path, share)
        advice = f"{gone}, more than {limit}%. {effect} If the delivery is incomplete, set it red."
        found = _finding(MANY_KEYS_DELETED, "The source has lost unusually many keys", vanished, advice)
        log.report(replace(found, remedies=(remedy,)))
    elif vanished.count:
        log.add(Message(KEYS_DELETED, f"{gone} from the source, and are deleted."))


def _warn_of_rejects(run: Run, vanished: Vanished, log: MessageLog) -> None:
    cause = "No key is deleted, as a rejected record may be one that the source still has. Not delivered"
    advice = (
        f"Undelivered keys stay in {run.target_name} if you set the request green. "
        "Correct the source: the next snapshot without rejects catches up."
    )
    log.report(_finding(NOTHING_DELETED, cause, vanished, advice))


def _asked(run: Run, history: KeyHistory, vanished: Vanished, has_rejects: bool, is_partial: bool) -> Finding:
    target, cause = run.target_name, "The source no longer delivers keys that this load wrote"
    reason = f"{target} may be the only history of those rows"
    if is_partial:
        cause = f"This snapshot reads only {Path(run.file).name}, which lacks keys that this load wrote"
        reason = "they may be those of the source's other files"
    if history.earlier_places:
        cause += f" to {history.earlier_places[0]}, before {target} named {history.place}"
    if VANISHED.keeps(run):
        return _finding(KEYS_STAY, cause, vanished, "They are kept, as chosen.")
    if VANISHED.removes(run) and not has_rejects:
        return _finding(KEYS_DELETED, cause, vanished, "They are deleted, as chosen.")
    advice = f"Setting the request green keeps them, as {reason}."
    if has_rejects:
        advice += " A rejected record may be one of them, so they cannot be removed now."
    remedies = (_KEEPING,) if has_rejects else (_REMOVING, _KEEPING)
    return replace(_finding(KEYS_IN_DOUBT, cause, vanished, advice), remedies=remedies)


def _as_cleared(run: Run, asked: Finding) -> Finding:
    cause = f"{run.source_name} leaves out totals of zero, so {run.target_name} would keep old amounts"
    remedy = Setting("Always remove the keys that are gone", ("loads", run.load_name, "mode"), "snapshot")
    advice = "Setting the request green keeps them. A snapshot load removes them each time."
    return replace(asked, cause=cause, advice=advice, remedies=(remedy, *asked.remedies))


def _unknown(requests: list[int]) -> Finding:
    cause = "The keys that this load wrote earlier cannot be told under the target's present key"
    advice = (
        "Rows of those requests stay in the target even if the source has lost them. "
        "Set the request green to accept that, and the load knows its keys from then on."
    )
    examples = tuple(f"request {number}" for number in requests[:EXAMPLES])
    return Finding(KEYS_UNKNOWN, cause, len(requests), "request", examples, advice=advice)


def _finding(kind: MessageKind, cause: str, vanished: Vanished, advice: str) -> Finding:
    return Finding(kind, cause, vanished.count, "key", vanished.examples, advice=advice)
