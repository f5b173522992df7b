"""A migrated row is no contribution, but it goes like one when its record leaves the load."""

from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from etlapp.loads.models import DataPackage
from etlapp.loads.steps.context import RunContext, packages_of
from etlapp.loads.steps.safeguards.dropped.stale_rows import remove_among
from etlapp.loads.steps.safeguards.keys.key_history import as_written
from etlapp.loads.steps.safeguards.shares.inherited_rows import forerunners, with_inherited
from etlapp.loads.steps.safeguards.trials import Trials
from etlapp.loads.warehouse import storage
from etlcore.columns import contiguous, counting
from etlcore.fields import POSITION, RECORD, RECORDMODE
from etlcore.messages import MessageLog
from etlcore.publishing import tracing
from etlcore.publishing.contributions.files import IS_LATEST
from etlcore.stores.state import Output


def inherited_deletions(
    context: RunContext, outputs: Sequence[Output], log: MessageLog, after: Sequence[Output] = ()
) -> list[object]:
    """`outputs` are all that the request writes and deletes otherwise."""
    if not forerunners(context) or not (keys := list(_keys_without_rows(context))):
        return []
    now = [as_written(context, each.files) for each in outputs]
    inherited = with_inherited(context, "", now, "stale", after)
    return remove_among(context, pa.concat_tables(keys, promote_options="permissive"), inherited, log)[1]


def _keys_without_rows(context: RunContext) -> Iterator[pa.Table]:
    """As a deletion, a record passes the filters outside the key, and so gives the key that it would have."""
    plan, load = tracing.key_plan(context.flow, context.load_name), context.load_name
    source, target = map(context.flow.structure, (context.source_name, context.target_name))
    with Trials.of(context) as trials:
        for package in packages_of(context):
            left = _without_rows(package, keeps_dropped=context.settings.dropped_keys == "keep")
            left = left.select([*source.names, RECORDMODE, POSITION])  # No longer set aside.
            if left and (rows := trials.rows(plan, tracing.as_deletions(plan, load, left))):
                yield rows.select(target.key)


def _without_rows(package: DataPackage, keeps_dropped: bool) -> pa.Table:
    """The last states that are deleted or dropped."""
    staged = storage().read_arrow(package.staged["path"])
    answered = [storage().read_parquet(package.result["path"], [RECORD])] if package.result else []
    answered += [storage().read_arrow(package.rejects["path"], [RECORD])] if package.rejects else []
    records = pa.chunked_array([chunk for each in answered for chunk in each[0].chunks], pa.int64())
    has_left = pc.invert(pc.is_in(counting(staged.num_rows, 1), contiguous(records)))
    if IS_LATEST in staged.column_names:
        has_left = pc.and_(has_left, contiguous(staged[IS_LATEST]))
    rows = staged.filter(has_left)
    return rows.filter(pc.equal(rows[RECORDMODE], "R")) if keeps_dropped else rows
