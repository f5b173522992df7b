"""A routine between a standard store and a target that appends must keep the sign of a reversal's amounts."""

import pyarrow as pa
import pyarrow.compute as pc

from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.safeguards.trials import Trials
from etlapp.loads.steps.staged import staged_rows
from etlapp.loads.warehouse import storage
from etlcore.fields import RECORDMODE
from etlcore.messages import MessageLog
from etlcore.publishing import tracing
from etlcore.publishing.drift.cancelling import differing, uncancelled_when_appended
from etlcore.remedies import Setting
from etlcore.storage.duckdb_connection import connect
from etlcore.stores.activation.fold import replaced
from etlcore.transform.compiled import compile_load, routines_of
from etlcore.transform.reversals import appends, is_reversal, turn_of


def check_lost_signs(context: RunContext, log: MessageLog) -> None:
    """A number that a reversal has unchanged may be a rate, and wrong only in a sum.

    From an append store, the load that sums it finds that out. Who reads a destination is not known, so there
    it counts if it is made from the amounts.
    """
    request, flow = context.request, context.request.plan.flow
    load, name = request.load_name, request.target.name
    if not (appends(flow, name) and routines_of(flow, load)):
        return
    source, target, spec = (
        flow.structure(request.source_name),
        flow.structure(name),
        flow.destinations.get(name),
    )
    turned = turn_of(flow, compile_load(flow, load)).results
    if not (figures := target.key_figures):
        return
    with Trials.of(context) as trials, connect(storage()) as database:
        for staged in staged_rows(request):
            rows = tracing.typed(staged.filter(is_reversal(staged)), source)
            first_read = tracing.with_mode(tracing.negated(rows, source.key_figures), RECORDMODE, "")
            reversals = trials.rows(flow, rows) if rows.num_rows else None
            if not (reversals and (images := trials.rows(flow, first_read))):
                continue
            doubtful = differing(database, target, figures, images, reversals) | turned
            if spec and (others := trials.rows(flow, _with_other_amounts(first_read, source.key_figures))):
                doubtful |= differing(database, target, figures, images, others)
            for field in (field for field in figures if field in doubtful):
                remedies = []
                if spec:
                    value = spec.fields[field].model_copy(update={"key_figure": False})
                    path = ("destinations", name, "fields", field)
                    remedies.append(
                        Setting(
                            f"Nobody sums {field} of {name}", path, value.model_dump(exclude_defaults=True)
                        )
                    )
                for finding in uncancelled_when_appended(
                    database, target, field, images, reversals, remedies
                ):
                    log.report(finding)


def _with_other_amounts(rows: pa.Table, names: list[str]) -> pa.Table:
    """Zero is the one other value that every type holds."""
    for name in names:
        rows = replaced(rows, name, pc.subtract(rows[name], rows[name]).cast(rows[name].type))
    return rows
