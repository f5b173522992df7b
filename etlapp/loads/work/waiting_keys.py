"""The keys that a request's waiting entries will write once they are reposted."""

from itertools import count

from etlapp.loads.leases import Lease
from etlapp.loads.models import LoadRequest
from etlapp.loads.stack_entries import Stack
from etlapp.loads.warehouse import storage
from etlapp.loads.work.trials import Trials
from etlcore.fields import RECORDMODE
from etlcore.settlement import tracing
from etlcore.stores.results import write_result
from etlcore.stores.state import ResultFile


def waiting_keys(lease: Lease, other: LoadRequest) -> list[ResultFile]:
    """An entry runs as a deletion, which needs nothing but a sound key."""
    flow, load, target = other.plan.flow, other.load_name, other.target.name
    plan, stack, numbers, files = tracing.key_plan(flow, load), Stack.of(other), count(1), []
    with Trials.of(lease, other) as trials:
        for staged in stack.as_staged(stack.waiting.filter(request=other)):
            deletions = tracing.as_deletions(plan, load, staged)
            if deletions.num_rows and (keys := trials.rows(plan, deletions)):
                path = lease.path(f"waiting-{other.pk}-{next(numbers)}", ".parquet")
                rows = tracing.with_mode(keys, RECORDMODE, "")
                files.append(write_result(storage(), path, flow.target(target), flow.structure(target), rows))
    return files
