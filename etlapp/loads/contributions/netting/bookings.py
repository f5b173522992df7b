"""Before a request is netted, its entries are brought in line with what was booked and removed."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from etlapp.loads.contributions.kept import Kept
from etlapp.loads.contributions.netting.revivals import Revivals, fetched_versions
from etlapp.loads.contributions.others import OtherWrites
from etlapp.loads.contributions.shortcuts import books_as_before
from etlapp.loads.following.changes import store_changes
from etlapp.loads.models.notes import Rework
from etlapp.loads.repairs.history import removals
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.staged import staged_rows
from etlapp.loads.warehouse import storage
from etlcore.fields import POSITION, RECORDMODE
from etlcore.following.affected import select_affected
from etlcore.messages import MessageLog
from etlcore.publishing.contributions.files import SIGN
from etlcore.publishing.contributions.netting import Netting
from etlcore.publishing.contributions.shapes import Shape
from etlcore.publishing.contributions.twins import Twins
from etlcore.publishing.repairs.overlaps import passes
from etlcore.publishing.repairs.removals import parse_selections
from etlcore.stores.selects import select_parts
from etlcore.stores.state import ChangeLog
from etlcore.transform.flags import flag_values
from etlcore.transform.reversals import names_record_mode, perhaps_unsigned, summed_fields


def has_reversals(netting: Netting) -> bool:
    """Of an append store."""
    sql = f"SELECT 1 FROM ({netting.new}) WHERE {SIGN} < 0 LIMIT 1"
    return netting.layout.is_appended and bool(netting.database.execute(sql).fetchall())


def keep_bookings(
    context: RunContext, shape: Shape, kept: Kept, netting: Netting, others: OtherWrites, log: MessageLog
) -> None:
    if removed := others.select_removed(netting.identity):
        netting.note_removals(removed)
    if netting.has_removals and shape.has_states and removals(context).exists():
        revivals = Revivals(context, shape, netting)
        netting.keep_removed_out(revivals.restated())
        revivals.check(log)
    elif netting.has_removals:
        netting.keep_removed_out()
    if shape.layout.is_appended and not kept.relates:
        _by_twins(context, shape, kept, netting)
    if shape.layout.is_appended and netting.has_removals and removals(context).exists():
        Revivals(context, shape, netting).check_appended(log)


def mirrored_amounts(shape: Shape) -> Sequence[str] | None:
    """What a reversal from an append store negates in its twin's rows. None if the rules have to make it."""
    if shape.appends or shape.runs_deletions:
        return shape.amounts if shape.appends else None
    return (
        sorted(summed_fields(shape.flow, shape.chain[-1]))
        if shape.is_keyed
        else shape.layout.target.key_figures
    )


def _by_twins(context: RunContext, shape: Shape, kept: Kept, netting: Netting) -> None:
    rework, twins, is_same = Rework.of(context.notes.rework), Twins(netting), books_as_before(context, kept)
    if is_same and not netting.has_removals:
        return
    if netting.touched and netting.has_removals:
        twins.inherit_removals()
    if netting.touched and not (is_same or rework.reworks_all) and rework.is_by_key:
        changes = store_changes(context.flow, rework.stores, kept.followed_to, rework.followed_to)
        affected = select_affected(netting.database, storage(), kept.lookups, changes)
        twins.keep_rows(_entered(context, netting), affected, _selected(context, shape))
    flow, load = context.flow, context.load_name
    if (amounts := mirrored_amounts(shape)) is not None:
        flags = flag_values(flow, load, context.stores, context.today) if shape.appends else {}
        unsigned = perhaps_unsigned(shape.chain, amounts) if shape.appends else ()
        twins.mirror(amounts, unsigned, flags, only_reversed=names_record_mode(flow, shape.chain))


def _selected(context: RunContext, shape: Shape) -> Iterator[pa.Array]:
    source, selection = shape.layout.source, parse_selections(context.selection)
    for rows in staged_rows(context) if selection else ():
        yield rows[POSITION].filter(passes(rows, source, selection))


def _entered(context: RunContext, netting: Netting) -> str:
    logs = fetched_versions(context).filter(is_edit=True).values_list("changes", flat=True)
    parts = [part for log in logs for part in ChangeLog.model_validate(log).parts]
    rows = select_parts(netting.database, storage(), parts, netting.layout.source)
    return f"FROM ({rows}) WHERE {RECORDMODE} <> 'R'"
