"""What a repair does to its target."""

from etlapp.loads.models.requests import REBUILD, UNDO
from etlapp.loads.repairs.effects import Repaired
from etlapp.loads.repairs.rebuilding.result import rebuilt
from etlapp.loads.repairs.removing import removed
from etlapp.loads.repairs.undoing.result import undone
from etlapp.loads.steps.context import RunContext
from etlcore.messages import MessageLog


def repaired(context: RunContext, log: MessageLog) -> Repaired:
    if context.mode == REBUILD:
        return rebuilt(context, log)
    return undone(context, log) if context.mode == UNDO else removed(context)
