"""The keys that a request's waiting entries will write once they are reposted."""

from itertools import count

import pyarrow as pa
import pyarrow.compute as pc

from etlapp.loads.error_stack.entries import Stack
from etlapp.loads.models import LoadRequest
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.safeguards.trials import Trials
from etlapp.loads.warehouse import storage
from etlcore.columns import contiguous
from etlcore.fields import POSITION, RECORDMODE
from etlcore.publishing import tracing
from etlcore.stores.activation.fold import replaced
from etlcore.stores.activation.results import write_result
from etlcore.stores.state import ResultFile


def waiting_keys(context: RunContext, other: LoadRequest) -> list[ResultFile]:
    """An entry runs as a deletion, which needs nothing but a sound key.

    One that takes its row back comes out as a before image: it claims no key, and has deleted nothing yet.
    """
    flow, load, target = other.plan.flow, other.load_name, other.target.name
    plan, stack, numbers, files = tracing.key_plan(flow, load), Stack.of(other), count(1), []
    with Trials.of(context, other) as trials:
        for staged in stack.as_staged(stack.waiting.filter(request=other)):
            deletions = tracing.as_deletions(plan, load, staged)
            if deletions.num_rows and (keys := trials.rows(plan, deletions)):
                path = context.path(f"waiting-{other.pk}-{next(numbers)}", ".parquet")
                is_leaving = pc.is_in(keys[POSITION], _leaving(staged, tracing.mode_column(flow, load)))
                rows = replaced(keys, RECORDMODE, pc.if_else(is_leaving, "X", ""))
                files.append(write_result(storage(), path, flow.target(target), flow.structure(target), rows))
    return files


def _leaving(staged: pa.Table, mode: str) -> pa.Array:
    """The positions of the deletions and before images."""
    if mode not in staged.column_names:
        return pa.array([], pa.int64())
    is_leaving = pc.is_in(pc.utf8_trim_whitespace(staged[mode]), pa.array(["D", "R", "X"]))
    return contiguous(staged[POSITION].filter(is_leaving))
