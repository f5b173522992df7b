"""Holding a delta that would change the rows of unchanged records, unless its load asks for that."""

from etlapp.loads.contributions.kept import Kept
from etlapp.loads.following.changes import store_changes
from etlapp.loads.models.notes import Rework
from etlapp.loads.outdated.keeping import is_kept
from etlapp.loads.steps.context import RunContext
from etlcore.messages import Finding, Message, MessageKind, MessageLog
from etlcore.publishing.contributions.files import LOOKED_UP
from etlcore.publishing.contributions.netting import Netting
from etlcore.remedies import Setting

RESTATED = MessageKind("W", "LOOKUP", 3)
HISTORY_LOST = MessageKind("W", "LOOKUP", 4)
REMOVED_ROWS_MERGED = MessageKind("W", "LOOKUP", 6)


def check_restatements(
    context: RunContext, kept: Kept, rework: Rework, netting: Netting, relates: str, log: MessageLog
) -> None:
    if netting.has_removals and (relates or kept.relates) and netting.may_have_merged_removed():
        text = (
            f"Rows were removed from {context.target_name}, and a routine has merged their records with "
            "others. This request may bring removed amounts back, or leave new ones out. Set it red and "
            "remove the "
            "records from {context.source_name} too, or set it green and check those rows."
        )
        log.add(Message(REMOVED_ROWS_MERGED, text))
    if context.is_rebuild:
        return
    if rework.stores and context.settings.lookups is None and (found := netting.restated(LOOKED_UP)).count:
        path = ("loads", context.load_name, "lookups")
        cause = (
            f"Values that earlier records looked up in {', '.join(rework.stores)} have changed, and "
            f"reworking these records changes {context.target_name}"
        )
        advice = (
            "Say once whether this load follows such changes. Setting the request green follows them "
            "this time."
        )
        remedies = (
            Setting("Follow the lookups: rework such records", path, "follow"),
            Setting("Keep history as it was loaded", path, "as_loaded"),
        )
        log.report(Finding(RESTATED, cause, found.count, "record", found.examples, None, advice, remedies))
    if rework.reworks_all and _keeps_history(context, kept):
        text = (
            "A routine relates records to each other, so this request has to rework them all, and "
            "history would not stay as it was loaded. Set the request green to accept that. To keep "
            "history, let each row keep its RECORD, and rebuild the load once."
        )
        log.add(Message(HISTORY_LOST, text))


def _keeps_history(context: RunContext, kept: Kept) -> bool:
    stores = {file.store for file in kept.lookups} if context.settings.lookups == "as_loaded" else ()
    return is_kept(context.route) or bool(
        store_changes(context.flow, stores, kept.followed_to, context.stores_as_of)
    )
