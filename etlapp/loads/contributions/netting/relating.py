"""Whether a routine has related records that a delta from a store has run apart from each other."""

from etlapp.loads.contributions.kept import replaces_states
from etlapp.loads.contributions.netting.nets import relates
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.outputs import results_of
from etlapp.loads.steps.safeguards.groups.delta_groups import check_delta_groups
from etlcore.messages import MessageLog
from etlcore.publishing.contributions.shapes import Shape
from etlcore.stores.state import Output
from etlcore.transform.effect import Effect
from etlcore.transform.writes import written_fields


def must_rework_all(context: RunContext, effect: Effect) -> bool:
    rework = context.notes.rework
    if not (rework and replaces_states(context)) or rework.reworks_all:
        return False
    if Shape(context.flow, context.load_name).only_passes_on:
        return False
    if (found := relates(context)) and (found == "all" or not rework.has_groups):
        return True
    # The packages cannot show it where a record meets the first other one of its group.
    log = MessageLog()
    results = Output(context.number, results_of(context), written_fields(context.flow, context.load_name))
    check_delta_groups(context, effect, results, log)
    return log.has("W")
