"""Before a request is netted, its entries are brought in line with what was booked and removed."""

from etlapp.loads.contributions.kept import Kept
from etlapp.loads.contributions.netting.revivals import Revivals, fetched_versions
from etlapp.loads.contributions.others import OtherWrites
from etlapp.loads.contributions.shortcuts import books_as_before
from etlapp.loads.models.notes import Rework
from etlapp.loads.repairs.history import removals
from etlapp.loads.steps.context import RunContext
from etlapp.loads.warehouse import storage
from etlcore.fields import RECORDMODE
from etlcore.messages import MessageLog
from etlcore.publishing.contributions.files import SIGN
from etlcore.publishing.contributions.netting import Netting
from etlcore.publishing.contributions.shapes import Shape
from etlcore.publishing.contributions.twins import Twins
from etlcore.stores.selects import select_parts
from etlcore.stores.state import ChangeLog
from etlcore.transform.flags import flag_values
from etlcore.transform.reversals import names_record_mode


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


def _by_twins(context: RunContext, shape: Shape, kept: Kept, netting: Netting) -> None:
    rework, twins, is_same = Rework.of(context.notes.rework), Twins(netting), books_as_before(context, kept)
    if is_same and not netting.has_removals:
        return
    is_asked_for = context.is_rebuild or rework.stores
    twins.inherit(None if is_same or is_asked_for else _entered(context, netting))
    flow, load = context.flow, context.load_name
    summed = netting.sets.fields("sum") if shape.is_keyed else netting.target.key_figures
    amounts = shape.amounts if shape.appends else summed
    if amounts is not None and not shape.runs_deletions:
        flags = flag_values(flow, load, context.stores, context.today) if shape.appends else {}
        twins.mirror(amounts, flags, only_reversed=names_record_mode(flow, shape.chain))


def _entered(context: RunContext, netting: Netting) -> str:
    logs = fetched_versions(context).filter(is_edit=True).values_list("changes", flat=True)
    parts = [part for log in logs for part in ChangeLog.model_validate(log).parts]
    rows = select_parts(netting.database, storage(), parts, netting.layout.source)
    return f"FROM ({rows}) WHERE {RECORDMODE} <> 'R'"
