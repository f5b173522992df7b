"""Following a chain's run from a command."""

import json
import sys
import time
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any, NoReturn

from django.db.models import QuerySet

from etlapp.access.acting import shell_user
from etlapp.automation import chains, reports
from etlapp.loads.jobs import workers
from etlapp.loads.models import ChainRun, Light, LoadRequest, RunState, StepState
from etlapp.modeling.models import Definition
from etlapp.prepared import prepared
from etlapp.terminal.requests import EXIT_STATUS, POLL_SECONDS, worker_on_demand
from etlcore.definitions.flow import RUNNABLE_KINDS
from etlcore.errors import LoadlightError


def is_chain(name: str) -> bool:
    """Also for a misspelt one, so that the refusal can suggest it."""
    kinds = dict(_runnable())
    meant = [name] if name in kinds else get_close_matches(name[:100], kinds, n=1)
    return [kinds[each] for each in meant] == ["chains"]


def run_chain(name: str, options: Mapping[str, Any]) -> NoReturn:
    for option in ("file", "simulate"):
        if options.get(option):
            raise LoadlightError(f'--{option} applies to one load, and "{name}" is a chain. Leave it out.')
    exit_with_result(chains.start_run(name, shell_user()), options["json"])


def exit_with_result(run: ChainRun, as_json: bool) -> NoReturn:
    follow(run)
    print_run(run, as_json)
    sys.exit(EXIT_STATUS[run.light])


def follow(run: ChainRun) -> None:
    """Waits while the run has work, and starts a worker for that long if there is none."""
    told = set(run.steps.filter(state=StepState.GREEN).values_list("name", "state", "request"))
    with worker_on_demand() as ensure_worker:
        while run.state == RunState.RUNNING:
            ensure_worker()
            for step in run.steps.exclude(state=StepState.PENDING).values_list("name", "state", "request"):
                if step not in told:
                    told.add(step)
                    print(f"{step[0]}: {step[1]}", file=sys.stderr)
            _pause(run)
            chains.advance_runs()
            run.refresh_from_db(fields=["state", "ended_at"])


def carry_on_after(request: LoadRequest) -> None:
    """With no server, nothing else would run the steps that a decision on this request sets free."""
    for step in request.chain_steps.filter(is_activation=False, run__ended_at=None):
        run = chains.advance(step.run_id)
        if not workers.alive():
            follow(run)
        print(f"{run}: {run.light}, {run.state}", file=sys.stderr)
    for step in request.chain_steps.filter(
        request=request, state=StepState.RED, request__state__in=Light.GREEN.states
    ):
        if not chains.objection_to_resuming(step.run):
            print(f"{step.run} goes on with: loadlight resume {step.run.chain.name}", file=sys.stderr)


def print_run(run: ChainRun, as_json: bool) -> None:
    print(json.dumps(reports.details(run)) if as_json else reports.as_text(run))


def _pause(run: ChainRun) -> None:
    try:
        time.sleep(POLL_SECONDS)
    except KeyboardInterrupt:
        name = run.chain.name
        going_on = f'{run} goes on under a server, or with "loadlight resume {name}".'
        sys.exit(f"\n{going_on} To stop it: loadlight cancel-chain {name}")


@prepared
def _runnable() -> QuerySet[Definition, tuple[str, str]]:
    return Definition.objects.filter(kind__in=RUNNABLE_KINDS, active__isnull=False).values_list(
        "name", "kind"
    )
