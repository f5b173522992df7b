"""What a delta from a store gives its target: its records' new rows, less what those records gave before."""

from collections.abc import Sequence

from etlapp.loads.contributions.entries import Entries
from etlapp.loads.contributions.keeping import merged, write_contributions, writer
from etlapp.loads.contributions.kept import (
    RELATIONS,
    Kept,
    kept_for,
)
from etlapp.loads.contributions.netting.adding import AddedRows
from etlapp.loads.contributions.netting.bookings import has_reversals, keep_bookings
from etlapp.loads.contributions.netting.keyed import keyed_rows, without_old_rows
from etlapp.loads.contributions.netting.netted import Netted
from etlapp.loads.contributions.netting.restatements import check_restatements
from etlapp.loads.contributions.others import OtherWrites
from etlapp.loads.contributions.reading.reposts import require_entries_for_rejects
from etlapp.loads.contributions.shortcuts import is_uniform, knows_old_keys
from etlapp.loads.error_stack.stacking import HeldBack
from etlapp.loads.models import Contributions
from etlapp.loads.models.notes import Notes, Rework
from etlapp.loads.models.requests import REPOST
from etlapp.loads.steps.context import RunContext, packages_of
from etlapp.loads.warehouse import storage
from etlcore.errors import LoadlightError
from etlcore.messages import MessageLog
from etlcore.publishing.contributions.files import (
    ContributionFile,
)
from etlcore.publishing.contributions.netting import Netting
from etlcore.publishing.contributions.shapes import Shape, keeps_contributions
from etlcore.publishing.write_sets import WriteSets
from etlcore.storage.duckdb_connection import connect
from etlcore.stores.state import Output


def relates(context: RunContext) -> str:
    return max(
        (package.relates for package in packages_of(context, "relates")), key=RELATIONS.index, default=""
    )


def net(context: RunContext, held: HeldBack, results: Output, log: MessageLog) -> Netted:
    flow, load, rework = context.flow, context.load_name, context.notes.rework
    is_init = context.mode == "delta" and not context.pointer_before and not context.is_without_data
    if not (keeps_contributions(flow, load) and (rework or is_init)):
        return Netted()
    shape = Shape(flow, load)
    kept = kept_for(context, shape) if rework else Kept()
    if kept is None:
        raise LoadlightError(
            f"Other requests have changed what {load} has booked since this one began. Restart it on the "
            "current definitions."
        )
    if context.mode == REPOST:
        require_entries_for_rejects(context)
    files, netted = write_contributions(context, shape, held), Netted()
    if rework and files and knows_old_keys(context, shape, kept, Entries(context, shape)):
        netted = without_old_rows(context, shape, files, results, log)
    elif rework and not rework.has_exact_images and (files or context.is_rebuild):
        with connect(storage()) as database:
            sets = WriteSets(shape.layout.target, results.writes)
            write = writer(context.path, shape.layout, sets.listed, f"own-{context.number}")
            netting = Netting(
                database, storage(), shape.layout, sets, kept.segments, files, shape.appends, write
            )
            netted = _netted(context, shape, kept, netting, results, log)
            files = netting.files
    own = _contributions(context, shape, kept, rework, files)
    netted.contributions = own if context.is_dry_run else merged(context, shape.layout, kept, own)
    return netted


def _netted(
    context: RunContext, shape: Shape, kept: Kept, netting: Netting, results: Output, log: MessageLog
) -> Netted:
    rework, others = Rework.of(context.notes.rework), OtherWrites(context, shape)
    replaces = shape.has_states or netting.touched or context.is_whole_rebuild
    if replaces or has_reversals(netting):
        keep_bookings(context, shape, kept, netting, others, log)
    if not (replaces or netting.has_own_rows):
        return Netted()
    check_restatements(context, kept, rework, netting, relates(context), log)
    _supersede_entries(context, shape, netting)
    if shape.is_keyed:
        return keyed_rows(context, shape, kept, netting, others, log)
    return Netted(output=AddedRows(context, shape, kept, netting, results).output(rework))


def _supersede_entries(context: RunContext, shape: Shape, netting: Netting) -> None:
    entries = Entries(context, shape)
    if shape.has_states and context.mode != REPOST and entries.has_waiting:
        read = netting.stream(f"SELECT DISTINCT {shape.layout.key} FROM ({netting.new})")
        cancelled = [each for keys in read for each in entries.waiting_among(keys)]
        context.progress.add_notes(Notes(cancelled=cancelled))


def _contributions(
    context: RunContext, shape: Shape, kept: Kept, rework: Rework | None, files: Sequence[ContributionFile]
) -> Contributions:
    is_whole = rework is None or rework.reworks_all
    is_mended = rework is None or (context.is_whole_rebuild)
    is_related = "all" if rework and rework.was_escalated else "" if is_whole else kept.relates
    return Contributions(
        request_id=context.number,
        since=(shape.appends and context.repeats_id) or context.number if rework else 0,
        files=[file.content() for file in files],
        lookups=[file for package in packages_of(context, "lookups") for file in package.lookups or ()],
        relates=max(relates(context), is_related, key=RELATIONS.index),
        followed_to=rework.followed_to if rework and not is_whole else context.stores_as_of,
        is_uniform=is_whole or is_uniform(context, kept),
        differing_keys=0 if is_mended else kept.rows[-1].differing_keys,
    )
