"""A plain file's lines of one key count as kinds. If they are versions, a dropped one leaves a stale row."""

from etlapp.loads.models.requests import REPOST
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.safeguards.appended.inbound_layer import onward_flow
from etlapp.loads.steps.safeguards.dropped.dropped_keys import drops_only_by_key
from etlapp.loads.steps.safeguards.keys.key_history import as_written
from etlapp.loads.steps.safeguards.keys.unwritten_keys import suspect_keys, unwritten_keys
from etlapp.loads.steps.safeguards.repeats.record_versions import has_versions
from etlapp.loads.steps.safeguards.trials import Trials
from etlapp.loads.warehouse import storage
from etlcore.messages import Finding, MessageKind, MessageLog
from etlcore.publishing.drift.dropped_keys import find_dropped
from etlcore.publishing.drift.watch import LOST_AFTER_IMAGE
from etlcore.publishing.keys.written import IS_THERE, select_keys
from etlcore.stores.state import Output
from etlcore.transform.effect import effect_of

LATER_LINE_DROPPED = MessageKind("I", "WATCH", 21)


def tell_of_dropped_lines(context: RunContext, output: Output, log: MessageLog) -> None:
    request = context.request
    source = request.plan.flow.sources.get(request.source_name)
    if not source or not source.kind.reads_files or source.record_mode or request.mode == REPOST:
        return
    is_settled = request.settings.dropped_keys != "hold" or LOST_AFTER_IMAGE in log.counts
    if is_settled or not (request.filtered and output.files):
        return
    flow = onward_flow(request)
    effect, target = effect_of(flow, request.load_name), flow.structure(request.target.name)
    if not effect.only_overwrites:
        return
    if has_versions(request, flow) or drops_only_by_key(request, effect):
        return

    def written(among: str) -> str:
        keys = select_keys(storage(), target, [as_written(request, output.files)], among=among)
        return f"FROM ({keys}) WHERE {IS_THERE}"

    with Trials.of(context) as trials:
        for find_keys in (suspect_keys, unwritten_keys):  # The first is quicker, and finds too many.
            keys = find_keys(request, flow, trials, as_versions=True)
            if not (found := find_dropped(storage(), target, keys, output.files, written, None)).count:
                return
    cause = "The filter or a routine drops a later line of keys that an earlier line has written"
    advice = (
        'Their rows stay. If the later line is the newer version, set "dropped_keys: remove" on the load. '
        'If the lines are of several kinds, "dropped_keys: keep" saves this check.'
    )
    log.report(Finding(LATER_LINE_DROPPED, cause, found.count, "key", found.examples, advice=advice))
