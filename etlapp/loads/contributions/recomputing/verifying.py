"""The background task that verifies the loads of an earlier release, without waiting for their deltas."""

from etlapp.loads import warehouse
from etlapp.loads.contributions.recomputing.recomputation import Recomputation
from etlapp.loads.contributions.recomputing.unverified import VerifyEarlierLoads, unverified_loads
from etlapp.loads.jobs.background import RunningTask
from etlapp.loads.locking import exclusive
from etlapp.loads.models import LoadRequest, PointerMove
from etlapp.loads.models.requests import HAS_ARRIVED
from etlapp.loads.steps.context import RunContext
from etlcore.errors import LoadlightError

_TRIES = 3


def verify_earlier_loads(run: RunningTask, _: VerifyEarlierLoads) -> dict[str, dict[str, str]]:
    failures = {}
    for load in unverified_loads():
        run.report(f"Verifying {load}")
        try:
            if not any(_verify(run, load) for _ in range(_TRIES)):
                failures[load] = "Requests kept changing its target meanwhile."
        except LoadlightError as error:
            failures[load] = str(error)
    return {"failures": failures}


def _verify(run: RunningTask, load: str) -> bool:
    """False if it has to be done again. A delta that starts meanwhile verifies the load itself."""
    with exclusive():
        if load not in unverified_loads():
            return True
        context = RunContext.of_load(run, warehouse.present(), load)
        before = _history(context)
    found = Recomputation(context)
    own = found.contributions()
    with exclusive():
        if load not in unverified_loads():
            return True
        if _history(context) != before:
            return False
        found.save(own)
    return True


def _history(context: RunContext) -> tuple[set[int], int]:
    arrived = LoadRequest.objects.filter(HAS_ARRIVED, target=context.target_id)
    moves = PointerMove.objects.filter(**context.route.filter())
    return set(arrived.values_list("pk", flat=True)), moves.count()
