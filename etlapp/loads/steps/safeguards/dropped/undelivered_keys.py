"""A full load deletes nothing, so it tells of the keys that its source has lost."""

from collections.abc import Sequence
from dataclasses import replace

from etlapp.loads.models import LoadRequest
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.safeguards.dropped.full_reruns import runs_with_same_filter
from etlapp.loads.steps.safeguards.keys.key_history import KeyHistory, as_written
from etlapp.loads.steps.safeguards.keys.unwritten_keys import suspect_keys
from etlapp.loads.steps.safeguards.trials import Trials
from etlapp.loads.warehouse import storage
from etlcore.messages import Finding, MessageKind, MessageLog
from etlcore.publishing.keys.ownership import select_owned
from etlcore.publishing.keys.written import IS_THERE, select_keys
from etlcore.publishing.snapshot_deletions import History, first_keys, make_table
from etlcore.storage.duckdb_connection import Database, connect
from etlcore.stores.layout import REQUEST
from etlcore.stores.selects import same_values
from etlcore.stores.state import ResultFile
from etlcore.transform.effect import effect_of

# No SNAPSHOT message, as a full load that has one counts as having accounted for all its keys.
KEYS_UNDELIVERED = MessageKind("I", "DELTA", 19)


def tell_of_undelivered_keys(context: RunContext, deletions: Sequence[object], log: MessageLog) -> None:
    request, flow = context.request, context.request.plan.flow
    if request.mode != "full" or request.reads_files:
        return
    effect, is_told = effect_of(flow, request.load_name), any(kind.id == "SNAPSHOT" for kind in log.counts)
    if is_told or not flow.structure(request.source_name).key or not effect.only_overwrites:
        return
    runs = runs_with_same_filter(request)
    if not (last := runs.last()):
        return
    kind = KEYS_UNDELIVERED
    if not last.message_counts.filter(message_id=kind.id, number=kind.number).exists():
        runs = runs.filter(pk=last.pk)  # It has delivered all that the earlier ones wrote.
    numbers, history = list(runs.values_list("pk", flat=True)), KeyHistory(request)
    if history.earlier_places or not history.own:
        return
    # With the records that are held back, as the source has those too.
    results = request.packages.filter(result__isnull=False).values_list("result", flat=True)
    now = as_written(request, list(map(ResultFile.model_validate, results)))
    now = replace(now, deletions=list(map(ResultFile.model_validate, deletions)))
    target, since = history.target, max(history.own[0].since, numbers[0])
    own = [each for each in history.own[0].requests if each.request >= since]
    same_key = same_values((target[name] for name in target.key), "gone", "other")
    with connect(storage()) as database, Trials.of(context) as trials:
        written = f"({select_keys(storage(), target, own)}) AS gone"
        left = f"ANTI JOIN ({select_keys(storage(), target, [now])}) AS other ON {same_key}"
        is_own = f"gone.{IS_THERE} AND gone.{REQUEST} IN {numbers}"
        if not make_table(database, "suspects", f"FROM {written} {left} WHERE {is_own}"):
            return
        owned = select_owned(storage(), target, [History(since, own)], history.rivals(context), "suspects")
        make_table(database, "gone", owned)
        if count := leave_out_unwritten(database, request, trials):
            cause = "The source no longer delivers keys that this load wrote"
            advice = 'Their rows stay; "mode: snapshot" deletes them.'
            log.report(Finding(kind, cause, count, "key", first_keys(database, "gone", target), None, advice))


def leave_out_unwritten(database: Database, request: LoadRequest, trials: Trials) -> int:
    """Takes the keys of rejected and dropped records out of the table `gone`, and counts the rest."""
    target = request.plan.flow.structure(request.target.name)
    same_key = same_values((target[name] for name in target.key), "gone", "unwritten")
    for keys in suspect_keys(request, request.plan.flow, trials):
        database.register("unwritten", keys)
        database.execute(f"DELETE FROM gone USING unwritten WHERE {same_key}")
    return database.sql("SELECT count(*) FROM gone").fetchall()[0][0]
