"""What a worker runs: the jobs of requests, and the function of each kind of background task."""

from collections.abc import Callable
from functools import cache
from typing import TypeVar

from etlapp.access.acting import as_owner
from etlapp.celery import app
from etlapp.loads.jobs import background
from etlapp.loads.jobs.background import Arguments, RunningTask
from etlapp.loads.jobs.tasks import run_job

__all__ = ["run_background_task", "run_job"]

A = TypeVar("A", bound=Arguments)
Work = Callable[[RunningTask], object]


@app.task(name=background.TASK_NAME)
@as_owner()
def run_background_task(task_id: int) -> None:
    background.perform(task_id, lambda run: work_by_kind()[run.task.kind](run))


@cache
def work_by_kind() -> dict[str, Work]:
    # A worker that is started for one request would wait for these imports, and use none of them.
    from etlapp.admin.housekeeping.removing import Housekeeping, run_housekeeping
    from etlapp.admin.isolation_check import check_isolation
    from etlapp.admin.system import CheckIsolation
    from etlapp.loads.contributions.recomputing.unverified import VerifyEarlierLoads
    from etlapp.loads.contributions.recomputing.verifying import verify_earlier_loads
    from etlapp.loads.dryruns.forecast.running import forecast
    from etlapp.loads.dryruns.forecast.starting import MakeForecast
    from etlapp.loads.dryruns.samples.kept import TakeSample
    from etlapp.loads.dryruns.samples.running import rule_values, run_on_sample
    from etlapp.loads.dryruns.samples.starting import RuleValues, RunOnSample
    from etlapp.loads.dryruns.samples.taking import take_sample
    from etlapp.loads.dryruns.simulation.running import simulate
    from etlapp.loads.dryruns.simulation.starting import Simulate
    from etlapp.loads.dryruns.source_check.proposing import propose_source
    from etlapp.loads.dryruns.source_check.running import check_source
    from etlapp.loads.dryruns.source_check.starting import CheckSource, ProposeSource
    from etlapp.loads.dryruns.verification.running import verify
    from etlapp.loads.dryruns.verification.starting import Verify
    from etlapp.loads.repairs.previews import preview
    from etlapp.loads.repairs.starting import Repair

    return {
        **_entry(CheckIsolation, check_isolation),
        **_entry(CheckSource, check_source),
        **_entry(Housekeeping, run_housekeeping),
        **_entry(MakeForecast, forecast),
        **_entry(ProposeSource, propose_source),
        **_entry(Repair, preview),
        **_entry(RuleValues, rule_values),
        **_entry(RunOnSample, run_on_sample),
        **_entry(Simulate, simulate),
        **_entry(TakeSample, take_sample),
        **_entry(Verify, verify),
        **_entry(VerifyEarlierLoads, verify_earlier_loads),
    }


def _entry(arguments: type[A], function: Callable[[RunningTask, A], object]) -> dict[str, Work]:
    return {arguments.kind: lambda run: function(run, arguments.of(run.task))}
