"""Starting, advancing, cancelling and resuming the runs of chains. All their state is in the database."""

from collections.abc import Mapping
from graphlib import TopologicalSorter

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from etlapp.access import audit
from etlapp.automation import steps
from etlapp.loads.locking import exclusive
from etlapp.loads.models import ChainRun, Job, Light, RunDecision, RunState, State, StepRun, StepState
from etlapp.loads.models.chains import OPEN_RUNS, STEPS_UNDER_WAY
from etlapp.modeling import catalog
from etlapp.prepared import prepared
from etlcore.definitions.chains import CONDITIONS, ChainStep
from etlcore.errors import LoadlightError

_ENDED = (StepState.GREEN, StepState.RED, StepState.SKIPPED)


def find_run(number: int) -> ChainRun:
    if run := ChainRun.objects.select_related("chain", "version").filter(pk=number).first():
        return run
    raise LoadlightError(f"There is no run {number} of any chain.")


def latest_run(chain_name: str) -> ChainRun:
    if run := ChainRun.objects.filter(chain__name=chain_name).order_by("pk").last():
        return run
    chain = catalog.find("chains", chain_name)
    raise LoadlightError(f"{chain.name} has not run yet. Start it with: loadlight run {chain.name}")


def start_run(chain_name: str, user: str) -> ChainRun:
    with exclusive():
        chain = catalog.find("chains", chain_name)
        for last in chain.runs.filter(state__in=OPEN_RUNS):
            if (last := advance(last.pk)).is_open:
                remedy = "Wait for it" if last.state == RunState.RUNNING else "Decide its yellow request"
                raise LoadlightError(f"{last} has not ended. {remedy}, or cancel the run.")
        run = ChainRun.objects.create(chain=chain, version_id=chain.active_id or 0, started_by=user)
        StepRun.objects.bulk_create(
            StepRun(run=run, name=name, is_activation=bool(step.activate))
            for name, step in run.spec.steps.items()
        )
        return advance(run.pk)


def is_any_running() -> bool:
    return bool(_running())


@prepared
def _running() -> QuerySet[ChainRun, int]:
    return ChainRun.objects.filter(state=RunState.RUNNING).values_list("pk", flat=True)[:1]


def advance_runs() -> None:
    """Advances the runs in which something has happened. Otherwise it costs one query, and no lock."""
    for number in sorted(set(_runs_with_news())):
        advance(number)


@prepared
def _runs_with_news() -> QuerySet[StepRun, int]:
    activating = Job.objects.filter(request__target=OuterRef("request__target"), kind=Job.Kind.ACTIVATE)
    unchanged = (
        Q(state=StepState.RUNNING, request__state__in=Light.RUNNING.states)
        | Q(state=StepState.YELLOW, request__state__in=Light.YELLOW.states)
        | Q(Exists(activating), is_activation=True)
    )
    moved = StepRun.objects.filter(state__in=STEPS_UNDER_WAY).exclude(unchanged)
    return moved.values_list("run", flat=True)


def advance(number: int) -> ChainRun:
    """Notes what has ended and starts what may follow. Anyone may call it at any time."""
    with exclusive():
        run = find_run(number)
        if not run.is_open:
            return run
        steps.note_deletions(run)
        by_name = {step.name: step for step in run.steps.select_related("request")}
        for name in TopologicalSorter(run.spec.predecessors()).static_order():
            if by_name[name].state == StepState.PENDING:
                _start_or_skip(by_name[name], run.spec.steps[name], by_name)
            elif by_name[name].state in STEPS_UNDER_WAY:
                steps.follow(by_name[name])
            elif _has_more_to_do(by_name[name], by_name):
                steps.start(by_name[name], run.spec.steps[name])
        _become(run, _state_of({step.state for step in by_name.values()}))
    return run


def cancel(number: int, user: str) -> ChainRun:
    with exclusive():
        run = find_run(number)
        if not run.is_open:
            raise LoadlightError(f"{run} is {run.state}, so there is nothing to cancel.")
        run.decisions.create(action=RunDecision.Action.CANCEL, user=user)
        audit.record(audit.Action.DECISION, user, run, "Cancelled")
        for step in run.steps.filter(state__in=STEPS_UNDER_WAY):
            steps.cancel(step, user)
        run.steps.filter(state=StepState.PENDING).update(
            state=StepState.SKIPPED, note="The run was cancelled."
        )
        _become(run, RunState.CANCELLED)
    return run


def resume(number: int, user: str) -> ChainRun:
    """Goes on from the red steps. No data that is in its target is loaded again."""
    with exclusive():
        run = find_run(number)
        if objection := objection_to_resuming(run):
            raise LoadlightError(objection)
        run.decisions.create(action=RunDecision.Action.RESUME, user=user)
        audit.record(audit.Action.DECISION, user, run, "Resumed")
        steps.note_deletions(run)
        for step in run.steps.filter(state__in=(StepState.RED, StepState.SKIPPED)):
            steps.reopen(step)
        _become(run, RunState.RUNNING)
        return advance(run.pk)


def objection_to_resuming(run: ChainRun) -> str:
    is_undone = Q(state=StepState.RED) | Q(is_activation=False, request__state=State.DELETED)
    if run.light != Light.RED and not (run.is_open and run.steps.filter(is_undone).exists()):
        return f"{run} is {run.state}, and has no red step to resume from."
    if later := run.chain.runs.filter(pk__gt=run.pk).order_by("pk").last():
        return f"{run} cannot be resumed: run {later.pk} has started since."
    return "" if run.chain.active_id else f"The chain {run.chain.name} has been deleted."


def _start_or_skip(step: StepRun, spec: ChainStep, by_name: Mapping[str, StepRun]) -> None:
    ended = [(by_name[name], when) for name, when in spec.links if by_name[name].state in _ENDED]
    unmet = [before for before, when in ended if before.state not in CONDITIONS[when]]
    needed = len(spec.links) if spec.wait_for == "all" else min(1, len(spec.links))
    if len(ended) - len(unmet) >= needed:
        steps.start(step, spec)
    elif len(spec.links) - len(unmet) < needed:
        steps.end(step, StepState.SKIPPED, " ".join(f'"{each.name}" was {each.state}.' for each in unmet))


def _has_more_to_do(step: StepRun, by_name: Mapping[str, StepRun]) -> bool:
    """A resumed load may turn green after an activation or a delta behind it, which are safe to repeat."""
    is_safe = step.is_activation or (step.request is not None and step.request.mode == "delta")
    if not (is_safe and step.state == StepState.GREEN and step.started_at):
        return False
    links = step.run.spec.steps[step.name].links
    before = (by_name[name] for name, when in links if "green" in CONDITIONS[when])
    ends = (each.ended_at for each in before if each.state == StepState.GREEN and each.ended_at)
    resumed = step.run.decisions.filter(action=RunDecision.Action.RESUME)
    return any(end > step.started_at for end in ends) and resumed.exists()


def _state_of(step_states: set[str]) -> RunState:
    if StepState.RUNNING in step_states:
        return RunState.RUNNING
    if StepState.YELLOW in step_states:
        return RunState.HELD
    return RunState.FAILED if StepState.RED in step_states else RunState.FINISHED


def _become(run: ChainRun, state: RunState) -> None:
    if run.state != state:
        run.state, run.ended_at = state, None if state in OPEN_RUNS else timezone.now()
        run.save()
