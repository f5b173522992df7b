"""A table with a key keeps what a deleted request wrote, and the corrected source may not have those keys."""

from collections.abc import Callable
from dataclasses import replace
from itertools import count

import pyarrow as pa
from django.db.models import Max

from etlapp.loads.models import Decision, Light, LoadRequest, State
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.outputs import deletion_writer, output_of, write_rows
from etlapp.loads.steps.safeguards.keys.key_history import KeyHistory
from etlapp.loads.steps.safeguards.pointers.pointer_checks import ROWS_UNDONE
from etlapp.loads.steps.safeguards.row_choices import UNDONE, also_removing_undone
from etlapp.loads.steps.shipping import table_of
from etlapp.loads.warehouse import storage
from etlcore.messages import Finding, MessageLog
from etlcore.publishing.drift.undone_rows import Undone, find_undone
from etlcore.publishing.snapshot_deletions import KEYS_DELETED
from etlcore.remedies import START_ANEW, Action
from etlcore.stores.state import Output, ResultFile

_REMOVING = UNDONE.removing("Remove these rows from the table")
_LOADING = ("full", "delta")  # A snapshot deletes such keys anyway.


def undone_rows(context: RunContext, output: Output, log: MessageLog) -> list[object]:
    """The files that delete such rows, if a person has chosen that."""
    request, numbers = context.request, count(1)
    # An init looks for all the keys that are gone, and a store's delta has its pointer checked.
    is_covered = request.source_store_id or not request.pointer_before
    if request.mode == "delta" and is_covered and not request.reads_files:
        return []

    def write(rows: pa.Table) -> ResultFile:
        return write_rows(context, f"undone-{request.pk}-{next(numbers)}", rows)

    if not (found := _find(context, output, write if UNDONE.removes(request) else None)):
        return []
    _report(request, found, log)
    return [file.content() for file in found.deletions]


def undone_by_init(context: RunContext, log: MessageLog) -> list[ResultFile]:
    """The files that delete such rows, if that was chosen with the reset. The init asks about the others."""
    if context.mode != "delta" or not UNDONE.removes(context):
        return []
    request = context.request  # Nothing has been chosen for a simulation.
    if not (found := _find(context, output_of(request), deletion_writer(context, "undone"))):
        return []
    _report(request, replace(found, changed=0), log)
    return found.deletions


def _find(
    context: RunContext, output: Output, write: Callable[[pa.Table], ResultFile] | None
) -> Undone | None:
    request = context.request
    if not (deleted := _newly_deleted(request)) or not table_of(request).history().has_rows:
        return None
    history = KeyHistory(request)
    if history.earlier_places or not history.own:
        return None
    written = [*history.own[0].requests, *history.rivals(context, and_repairs=True)]
    return find_undone(storage(), history.target, written, deleted, output, write)


def _newly_deleted(request: LoadRequest) -> list[int]:
    """Since the load was last green, so that setting a request green keeps their rows for good."""
    spec = request.plan.flow.destinations.get(request.target.name)
    if not (spec and spec.is_keyed and request.mode in _LOADING):
        return []
    own = LoadRequest.objects.filter(load=request.load, target=request.target_id)
    deletions = Decision.objects.filter(
        action=Decision.Action.DELETE, request__in=own.filter(state=State.DELETED, receipt__isnull=False)
    )
    green = own.filter(state__in=Light.GREEN.states, mode__in=_LOADING)
    if last := green.aggregate(last=Max("ended_at"))["last"]:
        deletions = deletions.filter(made_at__gt=last)
    return list(deletions.values_list("request", flat=True))


def _report(request: LoadRequest, found: Undone, log: MessageLog) -> None:
    keeping = "Setting the request green leaves the table as it is in those keys."
    reading = START_ANEW if request.mode == "delta" else Action("Read the source again", "read_again")
    is_asking_both = found.added and found.changed and not found.deletions
    both = (also_removing_undone(reading),) if is_asking_both else ()
    if found.deletions:
        cause = "Rows that only deleted requests had written are removed, as chosen"
        log.report(Finding(KEYS_DELETED, cause, found.added, "key", found.added_examples))
    elif found.added:
        cause = "The table keeps rows that only deleted requests have written"
        remedies = (*both, _REMOVING)
        log.report(
            Finding(ROWS_UNDONE, cause, found.added, "key", found.added_examples, None, keeping, remedies)
        )
    if found.changed:
        cause = "Deleted requests have overwritten or deleted earlier rows of the table"
        earlier = "files" if request.reads_files else "records"
        advice = f"To bring them back, let this request read the earlier {earlier} too. {keeping}"
        log.report(
            Finding(
                ROWS_UNDONE,
                cause,
                found.changed,
                "key",
                found.changed_examples,
                None,
                advice,
                (*both, reading),
            )
        )
