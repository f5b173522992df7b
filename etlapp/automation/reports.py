"""A chain's run as the commands print it and the API gives it."""

from typing import Any

from etlapp.automation import chains
from etlapp.loads.models import ChainRun, Light, State, StepRun, StepState


def summary(run: ChainRun) -> dict[str, Any]:
    return {
        "run": run.pk,
        "chain": run.chain.name,
        "light": run.light.value,
        "state": run.state,
        "started_at": run.started_at.isoformat(),
        "seconds": round(run.duration.total_seconds(), 3),
    }


def details(run: ChainRun) -> dict[str, Any]:
    return summary(run) | {
        "version": run.version.number,
        "steps": [
            {
                "step": step.name,
                "load": run.spec.steps[step.name].load or None,
                "activate": run.spec.steps[step.name].activate or None,
                "state": step.state,
                "note": step.note,
                "requests": sorted(request.pk for request in step.requests.all()),
            }
            for step in run.steps.prefetch_related("requests")
        ],
    }


def as_text(run: ChainRun) -> str:
    steps = list(run.steps.select_related("request"))
    width = max(len(step.name) for step in steps)
    lines = [f"{run}: {run.light}, {run.state}, {run.duration.total_seconds():.1f} s"]
    lines += (f"  {step.name:{width}}  {step.state:7}  {_detail(step)}".rstrip() for step in steps)
    if not chains.objection_to_resuming(run):
        lines.append(f"Go on from where it stopped with: loadlight resume {run.chain.name}")
    return "\n".join(lines)


def _detail(step: StepRun) -> str:
    request = step.request
    if request is None or step.is_activation:
        return step.note
    if step.state == StepState.YELLOW and request.light == Light.YELLOW:
        held = request.pk if request.state == State.HELD else request.waits_for_id
        return f'{request}. Decide with: loadlight decide {held} green|red --reason "..."'
    return f"{request}. {step.note}"
