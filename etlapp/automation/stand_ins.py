"""Finding the request that has done a step's work while its run was stopped, so that none is done twice."""

from django.db.models import Max, Q

from etlapp.loads.models import Light, LoadRequest, RunDecision, State, StepRun
from etlapp.loads.models.requests import REPOST

_NOT_DONE = [state for state in Light.RED.states if state != State.UNDONE]


def stand_in_for(step: StepRun) -> LoadRequest | None:
    """A request of the step's load that came before Resume, and after all that the step follows."""
    run = step.run
    resumed = run.decisions.filter(action=RunDecision.Action.RESUME).last()
    if resumed is None:
        return None
    found = LoadRequest.objects.filter(
        load__name=run.spec.steps[step.name].load,
        started_at__range=(run.started_at, resumed.made_at),
        is_without_data=False,
        is_rebuild=False,
    ).exclude(Q(mode=REPOST) | Q(state__in=_NOT_DONE))
    if last_own := step.requests.aggregate(last=Max("pk"))["last"]:
        found = found.filter(pk__gt=last_own)  # It may be that of a step which tries the load again.
    else:
        found = found.exclude(chain_steps__run=run)
    for before in run.steps.filter(name__in=_ancestors(step), request__isnull=False).select_related(
        "request"
    ):
        assert before.request is not None
        found = found.filter(_has_come_after(before.request))
    last = found.order_by("pk").last()
    # A load that fetches request by request is not done if its next request failed.
    is_cut_short = last and LoadRequest.objects.filter(follows=last, state__in=_NOT_DONE).exists()
    return None if is_cut_short else last


def _has_come_after(request: LoadRequest) -> Q:
    ended_at = request.publication_ended_at or request.ended_at or request.started_at
    return Q(started_at__gte=ended_at, stores_as_of__gte=request.activation_id or 0)


def _ancestors(step: StepRun) -> set[str]:
    predecessors, found, unvisited = step.run.spec.predecessors(), set[str](), [step.name]
    while unvisited:
        new = set(predecessors[unvisited.pop()]) - found
        found |= new
        unvisited += new
    return found
