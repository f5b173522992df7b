"""Holding a delta that would change the rows of unchanged records, unless its load asks for that."""

from etlapp.loads.contributions.kept import Kept
from etlapp.loads.following.changes import store_changes
from etlapp.loads.models.notes import Rework
from etlapp.loads.outdated.keeping import kept_in_force
from etlapp.loads.steps.context import RunContext
from etlcore.messages import Finding, Message, MessageKind, MessageLog
from etlcore.publishing.contributions.files import ALONG, LOOKED_UP
from etlcore.publishing.contributions.netting import Netting
from etlcore.remedies import Setting

RESTATED = MessageKind("W", "LOOKUP", 3)
HISTORY_LOST = MessageKind("W", "LOOKUP", 4)
REMOVED_ROWS_MERGED = MessageKind("W", "REPAIR", 6)


def check_restatements(
    context: RunContext, kept: Kept, rework: Rework, netting: Netting, relates: str, log: MessageLog
) -> None:
    if netting.has_removals and (relates or kept.relates) and netting.may_have_merged_removed():
        text = (
            f"Rows were removed from {context.target_name}, and a routine has merged their records with "
            "others. This request may bring removed amounts back, or leave new ones out. Set it red and "
            "remove the "
            f"records from {context.source_name} too, or set it green and check those rows."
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
    if rework.reworks_all and (_is_as_loaded(context, kept) or _restates_kept(context, netting, ALONG)):
        text = (
            "A routine relates records to each other, so this request has to rework them all, and "
            "history would not stay as it was loaded. Set the request green to accept that. To keep "
            "history, let each row keep its RECORD, and rebuild the load once."
        )
        log.add(Message(HISTORY_LOST, text))
    elif rework.stores and not rework.is_by_key and _restates_kept(context, netting, LOOKED_UP):
        cause = (
            f"It is not known which records the changes in {', '.join(rework.stores)} concern, and reworking "
            "them all puts the history that was kept under the present rules"
        )
        advice = "Setting the request green accepts that."
        remedy = Setting(
            "Keep history as it was loaded", ("loads", context.load_name, "lookups"), "as_loaded"
        )
        found = netting.restated(LOOKED_UP)
        log.report(
            Finding(HISTORY_LOST, cause, found.count, "record", found.examples, None, advice, (remedy,))
        )


def _is_as_loaded(context: RunContext, kept: Kept) -> bool:
    stores = kept.stores if context.settings.lookups == "as_loaded" else ()
    return bool(store_changes(context.flow, stores, kept.followed_to, context.stores_as_of))


def _restates_kept(context: RunContext, netting: Netting, cause: int) -> bool:
    history = kept_in_force(context.route, has_other_definitions=True)
    return bool(
        history and netting.replaces_rows_up_to(history.last_request) and netting.restated(cause).count
    )
